"""Compiles a Triton kernel that prints and asserts.

Usage: triton_debug.py TARGET FOLDER
"""

import shutil
import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

Floats = tl.pointer_type(tl.float32)


@triton.jit
def shows(x: Floats, n: tl.int32) -> None:
    tl.device_print("x", tl.load(x + tl.arange(0, 64)))
    tl.device_assert(n % 2 == 0, "n % 2 is not 0")


def main() -> None:
    target, folder = sys.argv[1:]
    source = ASTSource(shows, {"x": "*fp32", "n": "i32"})
    lanes = 64 if target.startswith("gfx9") else 32
    options = {"debug": True, "num_warps": 64 // lanes}
    compiled = triton.compile(source, target=GPUTarget("hip", target, lanes), options=options)
    for file in compiled.metadata_group.values():
        shutil.copy(file, folder)


if __name__ == "__main__":
    main()
