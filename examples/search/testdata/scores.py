"""Scores each line of a file against a query with ONNX Runtime, and prints a JSON list.

usage: scores.py MODEL_FOLDER QUERY FILE

Each line runs alone, so there is no padding.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation


def main(folder: str, query: str, path: str) -> None:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=256)
    encode = tokenizer.compile().encode
    session = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx")

    def embed(text: str) -> np.ndarray:
        ids = np.array([encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    target = embed(query)
    json.dump([float(embed(line) @ target) for line in Path(path).read_text("utf-8").splitlines()], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
