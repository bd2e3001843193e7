"""Writes weights with the safetensors package and IREE's, into the folder given.

It prints what they hold as JSON. With a file in place of the folder, it prints what
the safetensors package reads there.
"""

import hashlib
import json
import sys
from pathlib import Path

import iree.runtime as iree
import ml_dtypes
import numpy as np
import safetensors
from numpy.typing import NDArray

NUMPY = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64", "complex64"]
NARROW = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]


def describe(dtype: str, shape: list[int], data: bytes) -> dict[str, object]:
    return {"dtype": dtype, "shape": shape, "sha256": hashlib.sha256(data).hexdigest()}


def read(path: Path) -> dict[str, dict[str, object]]:
    tensors = safetensors.deserialize(path.read_bytes())
    return {name: describe(t["dtype"], t["shape"], t["data"]) for name, t in tensors}


def save(path: Path, arrays: dict[str, NDArray[np.generic]]) -> None:
    """Saves each array as the type that its name starts with."""
    specs = {
        name: safetensors.TensorSpec(dtype=name.split(".")[0], shape=a.shape, data_ptr=a.ctypes.data, data_len=a.nbytes)
        for name, a in arrays.items()
    }
    safetensors.serialize_file(specs, path, metadata={"format": "np"})


def write(folder: Path) -> None:
    random = np.random.default_rng(1)

    def noise(dtype: np.dtype[np.generic], *shape: int) -> NDArray[np.generic]:
        return np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)

    arrays = {name: noise(np.dtype(name), 3, 5) for name in NUMPY}
    arrays["float32.scalar"] = noise(np.dtype("float32"))
    arrays["int16.large"] = noise(np.dtype("int16"), 301, 203)

    archive = iree.ParameterIndex()
    for name, array in arrays.items():
        iree.parameter_index_add_numpy_ndarray(archive, name, array)
    archive.create_archive_file(str(folder / "described.irpa"))

    arrays |= {name: noise(np.dtype(getattr(ml_dtypes, name)), 3, 5) for name in NARROW}
    arrays["float4_e2m1fn_x2"] = noise(np.dtype("uint8"), 3, 5)
    arrays["float32.empty"] = noise(np.dtype("float32"), 0, 4)
    save(folder / "whole.safetensors", arrays)

    shards = {name: f"model-0000{i % 3 + 1}-of-00003.safetensors" for i, name in enumerate(arrays)}
    for shard in set(shards.values()):
        save(folder / shard, {name: a for name, a in arrays.items() if shards[name] == shard})
    index = {"metadata": {"total_size": sum(a.nbytes for a in arrays.values())}, "weight_map": shards}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    if target.is_dir():
        write(target)
        target /= "whole.safetensors"
    print(json.dumps(read(target)))
