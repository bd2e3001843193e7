"""Compiles the Triton kernels that the tests launch. It needs Triton 3.9 or later, and no GPU.

Usage: triton_kernels.py FOLDER

It writes FOLDER/CHIP/NAME.* for each kernel, and leaves Triton's own files in its cache.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

# Line tables would hold this machine's paths.
os.environ["TRITON_DISABLE_LINE_INFO"] = "1"

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

TARGETS = {
    "gfx942": GPUTarget("hip", "gfx942", 64),
    "gfx1100": GPUTarget("hip", "gfx1100", 32),
    "sm_90": GPUTarget("cuda", 90, 32),
}


@triton.jit
def total(y: tl.tensor, x: tl.tensor, n: tl.tensor, scale: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Sums the first BLOCK of n numbers. The warps add up their parts in shared memory."""
    i = tl.arange(0, BLOCK)
    tl.store(y, scale * tl.sum(tl.load(x + i, mask=i < n, other=0.0).to(tl.float32)))


@triton.jit
def tile(y: tl.tensor, x: tl.tensor, rows: tl.tensor) -> None:
    """Sums 16 rows of 64 in each program. On sm_90 its descriptor is made in scratch memory."""
    descriptor = tl.make_tensor_descriptor(x, [rows, 64], [64, 1], [16, 64])
    tl.store(y + tl.program_id(0), tl.sum(descriptor.load([16 * tl.program_id(0), 0])))


@triton.jit
def passed(y: tl.tensor, x: tl.tensor) -> None:
    """Is tile, with a descriptor from the host."""
    tl.store(y + tl.program_id(0), tl.sum(x.load([16 * tl.program_id(0), 0])))


# No Python asks for scratch memory on every chip. Each program of this IR writes the
# last word of its own, and reports where that starts.
SCRATCH = """
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, "ttg.threads-per-warp" = WARP : i32,
                   ttg.target = "TARGET"} {
  tt.func public @scratch(%y: !tt.ptr<i64>) {
    %own = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 384 : i32} : !tt.ptr<i32>
    %id = tt.get_program_id x : i32
    %last = arith.constant 95 : i32
    %end = tt.addptr %own, %last : !tt.ptr<i32>, i32
    tt.store %end, %id : !tt.ptr<i32>
    %address = tt.ptr_to_int %own : !tt.ptr<i32> -> i64
    %result = tt.addptr %y, %id : !tt.ptr<i64>, i32
    tt.store %result, %address : !tt.ptr<i64>
    tt.return
  }
}
"""


def compile_all(target: GPUTarget) -> dict[str, CompiledKernel]:
    def build(source: ASTSource | str, warps: int = 4) -> CompiledKernel:
        return triton.compile(source, target=target, options={"num_warps": warps})

    signature = {"y": "*fp32", "x": "*bf16", "n": "i32", "scale": "fp32", "BLOCK": "constexpr"}
    assumed = {(1,): [["tt.divisibility", 16], ["tt.pointer_range", 32]], (2,): [["tt.divisibility", 16]]}
    kernels = {
        "narrow/total": build(ASTSource(total, signature, {"BLOCK": 256}), warps=2),
        "wide/total": build(ASTSource(total, signature, {"BLOCK": 2048}, assumed), warps=8),
        "tile": build(ASTSource(tile, {"y": "*fp32", "x": "*fp32", "rows": "i32"})),
        "passed": build(ASTSource(passed, {"y": "*fp32", "x": "tensordesc<fp32[16, 64]>"})),
    }
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder, "scratch.ttgir")
        ir.write_text(SCRATCH.replace("WARP", str(target.warp_size)).replace("TARGET", f"{target.backend}:{target.arch}"))
        kernels["scratch"] = build(str(ir), warps=1)
    return kernels


def save(kernel: CompiledKernel, stem: Path) -> None:
    """Copies a kernel's files, without the paths in them."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for source in map(Path, kernel.metadata_group.values()):
        target = stem.with_suffix(source.suffix)
        if source.suffix == ".json":
            target.write_text(json.dumps(json.loads(source.read_text()) | {"extern_libs": []}))
        elif source.suffix == ".ttir":
            target.write_text(re.sub(r'"/[^"]*/', '"', source.read_text()))
        elif source.suffix in (".hsaco", ".cubin"):
            target.write_bytes(source.read_bytes())


if __name__ == "__main__":
    for chip, gpu in TARGETS.items():
        for name, compiled in compile_all(gpu).items():
            save(compiled, Path(sys.argv[1], chip, name))
