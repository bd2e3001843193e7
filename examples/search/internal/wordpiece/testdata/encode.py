"""Encodes a JSON list of texts with Hugging Face's tokenizers, and prints their ids.

usage: encode.py TOKENIZER.json LIMIT <TEXTS.json
"""

import json
import sys

from tokenizers import Tokenizer, Truncation


def main(path: str, limit: str) -> None:
    tokenizer = Tokenizer.from_file(path)
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=int(limit))
    encodings = tokenizer.compile().encode_batch(json.load(sys.stdin.buffer), encode_special_tokens=True)
    json.dump([encoding.ids for encoding in encodings], sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
