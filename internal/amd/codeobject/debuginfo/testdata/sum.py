"""Writes a code object of Triton's, with inlined calls from several files, to standard output."""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def row(x):
    return tl.load(x + tl.arange(0, 256))


@triton.jit
def total(x, y):
    tl.store(y, tl.sum(row(x)))


source = ASTSource(total, {"x": "*fp32", "y": "*fp32"})
sys.stdout.buffer.write(triton.compile(source, target=GPUTarget("hip", "gfx942", 64)).asm["hsaco"])
