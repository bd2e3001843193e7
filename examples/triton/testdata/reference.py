"""Prints, as JSON, what layer 0 of a Llama makes of some tokens, computed in float64.

Usage: reference.py FOLDER ID...

It follows LlamaDecoderLayer of Hugging Face's transformers.
"""

import json
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401 (it gives NumPy the bfloat16 that safetensors asks for)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Array = NDArray[np.float64]

folder, ids = Path(sys.argv[1]), [int(arg) for arg in sys.argv[2:]]
config = json.loads((folder / "config.json").read_text())
file = safe_open(folder / "model.safetensors", "numpy")
head_dim = config["hidden_size"] // config["num_attention_heads"]


def weight(name: str) -> Array:
    return file.get_tensor(f"model.layers.0.{name}.weight").astype(np.float64)


def rmsnorm(x: Array, name: str) -> Array:
    return weight(name) * x / np.sqrt(np.mean(x**2, axis=-1, keepdims=True) + config["rms_norm_eps"])


def heads(x: Array, name: str) -> Array:
    """Projects x to an array indexed by query head, token and feature."""
    split = (x @ weight(name).T).reshape(len(ids), -1, head_dim).swapaxes(0, 1)
    return split.repeat(config["num_attention_heads"] // len(split), axis=0)


def rope(x: Array) -> Array:
    """Takes the two halves of a head as the real and imaginary parts of numbers to turn."""
    angles = np.outer(np.arange(len(ids)), config["rope_theta"] ** -(np.arange(0, head_dim, 2) / head_dim))
    real, imaginary = np.split(x, 2, axis=-1)
    turned = (real + 1j * imaginary) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], axis=-1)


x = file.get_tensor("model.embed_tokens.weight")[ids].astype(np.float64)

h = rmsnorm(x, "input_layernorm")
q, k, v = (heads(h, f"self_attn.{name}_proj") for name in "qkv")
scores = np.where(np.tri(len(ids)), rope(q) @ rope(k).swapaxes(1, 2) / np.sqrt(head_dim), -np.inf)
odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
attended = odds / odds.sum(axis=-1, keepdims=True) @ v
x += attended.swapaxes(0, 1).reshape(len(ids), -1) @ weight("self_attn.o_proj").T

h = rmsnorm(x, "post_attention_layernorm")
gate, up = h @ weight("mlp.gate_proj").T, h @ weight("mlp.up_proj").T
x += (gate / (1 + np.exp(-gate)) * up) @ weight("mlp.down_proj").T

json.dump(x.ravel().tolist(), sys.stdout)
