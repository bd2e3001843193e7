"""ml_dtypes' side of the tests: ml_dtypes_oracle.py (write | check) FOLDER."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

NAMES = [
    "bfloat16",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float6_e2m3fn",
    "float6_e3m2fn",
    "float4_e2m1fn",
    "int4",
    "uint4",
]


def every_value(name: str) -> np.ndarray:
    """Returns each bit pattern of a type, and one more, so that a packed array ends within a byte."""
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return (np.arange(2**bits + 1) % 2**bits).astype(f"u{dtype.itemsize}").view(dtype)


def write(folder: Path, name: str) -> None:
    """Saves the values as they are, as their bits, and widened."""
    values = every_value(name)
    np.save(folder / f"{name}.npy", values)
    np.save(folder / f"{name}.view.npy", values.view(f"u{values.itemsize}"))
    np.save(
        folder / f"{name}.wide.npy",
        values.astype(np.int64 if "int" in name else np.float64),
    )


def check(folder: Path, name: str) -> None:
    """Requires that the saved copy has the same bits, and that the printed numbers round to the same values."""
    want = every_value(name)
    saved = np.load(folder / f"{name}.out.npy").view(want.dtype)
    assert (saved.shape, saved.tobytes()) == (want.shape, want.tobytes()), name
    printed = np.array((folder / f"{name}.txt").read_text().split(), np.float64).astype(
        want.dtype
    )
    np.testing.assert_array_equal(
        printed.astype(np.float64), want.astype(np.float64), name
    )


np.seterr(invalid="ignore")
for type_name in NAMES:
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]), type_name)
    print(type_name)
