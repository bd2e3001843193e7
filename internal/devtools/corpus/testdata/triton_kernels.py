"""Compiles four Triton kernels for an AMD GPU, which need not be present.

Usage: triton_kernels.py TARGET TILE FOLDER [--aligned]

It copies each kernel's files from Triton's cache to FOLDER.
"""

import argparse
import shutil
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

Halves = tl.pointer_type(tl.float16)
Floats = tl.pointer_type(tl.float32)


@triton.jit
def softmax(y: Floats, x: Floats, columns: tl.int32, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + at, weights / tl.sum(weights, axis=0), mask=column < columns)


@triton.jit
def layer_norm(
    y: Floats, x: Floats, gain: Floats, bias: Floats, columns: tl.int32, epsilon: tl.float32, BLOCK: tl.constexpr
) -> None:
    column = tl.arange(0, BLOCK)
    inside = column < columns
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=inside, other=0.0)
    centred = tl.where(inside, row - tl.sum(row, axis=0) / columns, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred, axis=0) / columns + epsilon)
    tl.store(y + at, normal * tl.load(gain + column, mask=inside) + tl.load(bias + column, mask=inside), mask=inside)


@triton.jit
def matmul(c: Floats, a: Halves, b: Halves, m: tl.int32, n: tl.int32, k: tl.int32, BLOCK: tl.constexpr) -> None:
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def attention(
    out: Floats, q: Halves, k: Halves, v: Halves, tokens: tl.int32, scale: tl.float32, BLOCK: tl.constexpr
) -> None:
    """Causal attention of one head with 32 features, with a running softmax."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    features = tl.arange(0, 32)[None, :]
    queries = tl.load(q + rows * 32 + features, mask=rows < tokens, other=0.0)
    peak = tl.full((BLOCK,), -float("inf"), dtype=tl.float32)
    norm = tl.zeros((BLOCK,), dtype=tl.float32)
    total = tl.zeros((BLOCK, 32), dtype=tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, 32):
        seen = start + tl.arange(0, 32)
        keys = tl.load(k + seen[:, None] * 32 + features, mask=seen[:, None] < tokens, other=0.0)
        values = tl.load(v + seen[:, None] * 32 + features, mask=seen[:, None] < tokens, other=0.0)
        scores = tl.where(seen[None, :] <= rows, tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp(scores - higher[:, None])
        decay = tl.exp(peak - higher)
        norm = norm * decay + tl.sum(weights, axis=1)
        total = tl.dot(weights.to(tl.float16), values, total * decay[:, None])
        peak = higher
    tl.store(out + rows * 32 + features, total / norm[:, None], mask=rows < tokens)


def build(kernel: triton.JITFunction, block: int, target: str, folder: Path, aligned: bool) -> None:
    signature = {p.name: "constexpr" if p.is_constexpr else p.annotation for p in kernel.params}
    attrs: dict[tuple[int], list[list[str | int]]] = {}
    if aligned:
        # What Triton's launcher adds for small tensors whose sizes are multiples of 16.
        for index, kind in enumerate(signature.values()):
            if kind.startswith("*"):
                attrs[(index,)] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
            elif kind == "i32":
                attrs[(index,)] = [["tt.divisibility", 16]]
    wavefront = 64 if target.startswith("gfx9") else 32
    source = ASTSource(kernel, signature, {"BLOCK": block}, attrs)
    compiled = triton.compile(source, target=GPUTarget("hip", target, wavefront))
    for file in compiled.metadata_group.values():
        shutil.copy(file, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("tile", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--aligned", action="store_true", help="assume that pointers and sizes are multiples of 16")
    args = parser.parse_args()
    for kernel, block in (softmax, 1024), (layer_norm, 1024), (matmul, args.tile), (attention, args.tile):
        build(kernel, block, args.target, args.folder, args.aligned)


if __name__ == "__main__":
    main()
