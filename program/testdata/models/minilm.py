"""Runs MiniLM in ONNX Runtime on a batch of sentences.

usage: minilm.py MODEL_FOLDER OUT.safetensors SENTENCE...

It writes the model's three inputs under their names, and its output as "want".
"""

import sys

import numpy as np
import onnxruntime
from safetensors.numpy import save_file
from tokenizers import Padding, Tokenizer


def main(folder: str, out: str, *sentences: str) -> None:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.padding = Padding()  # to the longest sentence
    encodings = tokenizer.compile().encode_batch(list(sentences))
    inputs = {
        "input_ids": np.array([e.ids for e in encodings], np.int64),
        "attention_mask": np.array([e.attention_mask for e in encodings], np.int64),
        "token_type_ids": np.array([e.type_ids for e in encodings], np.int64),
    }
    (want,) = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx").run(None, inputs)
    save_file({**inputs, "want": want}, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
