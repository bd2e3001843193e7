"""NumPy's end of an exchange with the Go test that embeds this interpreter."""

import ctypes
import threading
import weakref
from collections.abc import Callable

import numpy as np

api = ctypes.pythonapi
api.PyCapsule_New.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
api.PyCapsule_New.restype = ctypes.py_object
api.PyCapsule_GetPointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
api.PyCapsule_GetPointer.restype = ctypes.c_void_p
api.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]

# A capsule does not copy its name. The keys say whether a tensor is versioned.
FRESH = {True: b"dltensor_versioned", False: b"dltensor"}
USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}

taken: list[np.ndarray] = []
given: Callable[[], np.ndarray | None]


class Producer:
    def __init__(self, address: int, versioned: bool) -> None:
        self.capsule = api.PyCapsule_New(address, FRESH[versioned], None)

    def __dlpack__(self, **_: object) -> object:
        return self.capsule


def take(address: int, versioned: bool = True) -> np.ndarray:
    """Makes an array of a tensor, and keeps it until drop."""
    taken.append(np.from_dlpack(Producer(address, versioned)))
    return taken[-1]


def drop() -> None:
    """Has NumPy call the deleters, on a thread that Go did not start."""
    thread = threading.Thread(target=taken.clear)
    thread.start()
    thread.join()


def give(array: np.ndarray, versioned: bool = True) -> int:
    """Returns a tensor of array, which given returns until the tensor is deleted."""
    global given
    given = weakref.ref(array)
    capsule = array.__dlpack__(max_version=(1, 0) if versioned else None)
    address = api.PyCapsule_GetPointer(capsule, FRESH[versioned])
    api.PyCapsule_SetName(capsule, USED[versioned])
    return address
