"""The kernels of a Llama decoder layer, and their compilation, which needs no GPU.

Matrices are dense and row-major. Those of activations have a row for each token.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

# Triton reads these annotations. mypy takes a variable as a type only if it is Any.
BF16: Any = tl.pointer_type(tl.bfloat16)
F32: Any = tl.pointer_type(tl.float32)

BLOCK = tl.constexpr(256)  # how much of a row is read at once
TILE = tl.constexpr(32)  # the side of the squares that tl.dot multiplies


@triton.jit
def rmsnorm(y: BF16, x: BF16, gain: BF16, width: tl.int32, epsilon: tl.float32) -> None:
    """Divides a row by its root mean square, and multiplies it by gain. The grid is the tokens."""
    row = tl.program_id(0) * width
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        part = tl.load(x + row + i, i < width, 0.0).to(tl.float32)
        squares += part * part
    scale = 1 / tl.sqrt_rn(tl.sum(squares) / width + epsilon)
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        tl.store(y + row + i, tl.load(x + row + i, i < width) * scale * tl.load(gain + i, i < width), i < width)


@triton.jit
def linear(y: BF16, x: BF16, w: BF16, tokens: tl.int32, inputs: tl.int32, outputs: tl.int32, residual: BF16) -> None:
    """Multiplies x by the transpose of w, and adds the residual unless it is None. The grid is the tiles of y."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, inputs, TILE):
        i = start + tl.arange(0, TILE)
        left = tl.load(x + rows * inputs + i[None, :], (rows < tokens) & (i[None, :] < inputs), 0.0)
        right = tl.load(w + columns * inputs + i[:, None], (columns < outputs) & (i[:, None] < inputs), 0.0)
        total = tl.dot(left, right, total)
    inside = (rows < tokens) & (columns < outputs)
    if residual is not None:
        total += tl.load(residual + rows * outputs + columns, inside)
    tl.store(y + rows * outputs + columns, total, inside)


@triton.jit
def rope(y: BF16, x: BF16, cos: F32, sin: F32, width: tl.int32, head_dim: tl.int32) -> None:
    """Rotates each feature in the first half of a head with its partner in the second. The grid is the tokens."""
    token, half = tl.program_id(0), head_dim // 2
    for start in range(0, width // 2, BLOCK):
        pair = start + tl.arange(0, BLOCK)
        inside = pair < width // 2
        angle = token * half + pair % half
        first = token * width + pair // half * head_dim + pair % half
        c, s = tl.load(cos + angle, inside), tl.load(sin + angle, inside)
        a, b = tl.load(x + first, inside), tl.load(x + first + half, inside)
        tl.store(y + first, a * c - b * s, inside)
        tl.store(y + first + half, b * c + a * s, inside)


@triton.jit
def attention(
    y: BF16, q: BF16, k: BF16, v: BF16, tokens: tl.int32, heads: tl.int32, kv_heads: tl.int32, HEAD_DIM: tl.constexpr
) -> None:
    """Causal attention with a running softmax. The grid is the tiles of tokens by the heads."""
    first, head = tl.program_id(0) * TILE, tl.program_id(1)
    kv_head = head // (heads // kv_heads)
    rows, features = first + tl.arange(0, TILE)[:, None], tl.arange(0, HEAD_DIM)[None, :]
    own = (rows * heads + head) * HEAD_DIM + features
    queries = tl.load(q + own, rows < tokens, 0.0)
    peak = tl.full((TILE,), -float("inf"), tl.float32)
    norm = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, HEAD_DIM), tl.float32)
    for start in range(0, first + TILE, TILE):
        seen = start + tl.arange(0, TILE)
        shared = (seen[:, None] * kv_heads + kv_head) * HEAD_DIM + features
        keys = tl.load(k + shared, seen[:, None] < tokens, 0.0)
        values = tl.load(v + shared, seen[:, None] < tokens, 0.0)
        scores = tl.where(seen[None, :] <= rows, tl.dot(queries, keys.T) * HEAD_DIM**-0.5, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, axis=1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        norm = norm * decay + tl.sum(weights, axis=1)
        total = tl.dot(weights.to(tl.bfloat16), values, total * decay[:, None])
        peak = higher
    tl.store(y + own, total * (1 / norm[:, None]), rows < tokens)


@triton.jit
def swiglu(y: BF16, gate: BF16, up: BF16, width: tl.int32) -> None:
    """Multiplies a row of up by the SiLU of gate's. The grid is the tokens."""
    row = tl.program_id(0) * width
    for start in range(0, width, BLOCK):
        i = start + tl.arange(0, BLOCK)
        g = tl.load(gate + row + i, i < width).to(tl.float32)
        tl.store(y + row + i, g / (1 + tl.exp(-g)) * tl.load(up + row + i, i < width), i < width)


Constants = dict[str, int | None]

# Each variant's files have its name, and Go asks for it by that name.
VARIANTS: dict[str, tuple[triton.JITFunction, Constants]] = {
    "rmsnorm": (rmsnorm, {}),
    "linear": (linear, {"residual": None}),
    "linear_residual": (linear, {}),
    "rope": (rope, {}),
    "attention_64": (attention, {"HEAD_DIM": 64}),
    "attention_128": (attention, {"HEAD_DIM": 128}),
    "swiglu": (swiglu, {}),
}

MULTIPLES_OF_16 = {"width", "inputs", "outputs", "head_dim"}


def target(chip: str) -> GPUTarget:
    if chip.startswith("sm_"):
        return GPUTarget("cuda", int(chip.removeprefix("sm_")), 32)
    return GPUTarget("hip", chip, 64 if chip.startswith("gfx9") else 32)


def build(kernel: triton.JITFunction, constants: Constants, chip: str) -> CompiledKernel:
    """Compiles a kernel with promises about its arguments, which gohal checks at each launch."""
    signature = {p.name: "constexpr" if p.name in constants else p.annotation for p in kernel.params}
    promises = {}
    for index, (name, kind) in enumerate(signature.items()):
        if kind.startswith("*"):  # aligned to 16 bytes, and under 2 GiB
            promises[(index,)] = [("tt.divisibility", 16), ("tt.pointer_range", 32)]
        elif name in MULTIPLES_OF_16:
            promises[(index,)] = [("tt.divisibility", 16)]
    return triton.compile(ASTSource(kernel, signature, constants, promises), target(chip))


def save(compiled: CompiledKernel, stem: Path) -> None:
    """Copies a kernel's files from Triton's cache, without what depends on this machine's paths."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for cached in map(Path, compiled.metadata_group.values()):
        copy = stem.with_suffix(cached.suffix)
        match cached.suffix:
            case ".hsaco" | ".cubin":
                copy.write_bytes(cached.read_bytes())
            case ".json":
                metadata = json.loads(cached.read_text())
                del metadata["extern_libs"], metadata["hash"]
                copy.write_text(json.dumps(metadata) + "\n")
            case ".ttir":
                copy.write_text(re.sub(r"#loc\d* = .*\n| loc\(([^()]|\([^()]*\))*\)", "", cached.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write CHIP/NAME.*")
    parser.add_argument("chips", nargs="*", default=["gfx90a", "gfx942", "gfx1100", "sm_80", "sm_90"])
    args = parser.parse_args()
    triton.knobs.compilation.disable_line_info = True
    for chip in args.chips:
        for name, (kernel, constants) in VARIANTS.items():
            save(build(kernel, constants, chip), args.folder / chip / name)
    # A grid depends on this, and Triton's JSON leaves constants out.
    (args.folder / "constants.json").write_text(json.dumps({"tile": TILE.value}) + "\n")


if __name__ == "__main__":
    main()
