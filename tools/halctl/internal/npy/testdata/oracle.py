"""NumPy's side of the tests: oracle.py (write | compare) FOLDER."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
SHAPES = [(), (5,), (3, 0), (2, 3), (2, 1, 3, 4)]
VERSIONS = [(1, 0), (2, 0), (3, 0)]
REFUSED = {
    "structured": [("a", "<f4"), ("温度", "<i2", (2,))],
    "Python objects": "O",
    "byte strings": "S3",
    "Unicode strings": "U3",
    "raw records": "V2",
    "datetime64": "M8[s]",
    "timedelta64": "m8[ns]",
    "long doubles": np.longdouble,
}


def save(path: Path, array: np.ndarray, version: tuple[int, int]) -> None:
    with path.open("wb") as file:
        np.lib.format.write_array(file, array, version)


def write(folder: Path) -> None:
    """Saves every kind of array, and prints what each holds."""
    rng = np.random.default_rng(1)
    cases = []
    for code, shape, endian, order, version in itertools.product(TYPES, SHAPES, "<>", "CF", VERSIONS):
        dtype = np.dtype(code)
        size = int(np.prod(shape)) * dtype.itemsize
        data = rng.integers(0, 2 if code == "?" else 256, size, np.uint8).tobytes()
        array = np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder(endian), order=order)
        name = f"{len(cases)}.npy"
        save(folder / name, array, version)
        cases.append({"File": name, "Type": dtype.name, "Shape": shape, "Hex": data.hex()})
    for cause, refused in REFUSED.items():
        name = f"{len(cases)}.npy"
        save(folder / name, np.zeros(2, refused), (3, 0))
        cases.append({"File": name, "Refusal": cause})
    json.dump(cases, sys.stdout)


def compare(folder: Path) -> None:
    """Checks each N.copy against N.npy, and prints how many there were."""
    copies = list(folder.glob("*.copy"))
    for path in copies:
        got, want = np.load(path), np.load(path.with_suffix(".npy"))
        want = want.astype(want.dtype.newbyteorder("<"))
        if (got.dtype, got.shape, got.tobytes()) != (want.dtype, want.shape, want.tobytes()):
            sys.exit(f"{path.name} holds {got!r}, want {want!r}")
    print(len(copies))


{"write": write, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
