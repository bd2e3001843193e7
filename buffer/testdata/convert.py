"""Converts floating-point numbers with ml_dtypes, and NumPy for its own types.

A request on stdin is a line "SOURCE TARGET COUNT", then that many elements. The
answer on stdout is the elements as TARGET. Those of under 8 bits are packed.
"""

import sys

import ml_dtypes
import numpy as np


def read(dtype: np.dtype, count: int) -> np.ndarray:
    width = ml_dtypes.finfo(dtype).bits
    data = np.frombuffer(sys.stdin.buffer.read((count * width + 7) // 8), np.uint8)
    if width < 8:
        bits = np.unpackbits(data, count=count * width, bitorder="little")
        data = np.packbits(bits.reshape(count, width), axis=1, bitorder="little")
    return data.ravel().view(dtype)


def write(values: np.ndarray) -> None:
    width = ml_dtypes.finfo(values.dtype).bits
    data = values.view(np.uint8)
    if width < 8:
        bits = np.unpackbits(data[:, None], axis=1, count=width, bitorder="little")
        data = np.packbits(bits, bitorder="little")
    sys.stdout.buffer.write(data.tobytes())
    sys.stdout.buffer.flush()


np.seterr(all="ignore")
for line in sys.stdin.buffer:
    source, target, count = line.decode().split()
    write(read(np.dtype(source), int(count)).astype(target))
