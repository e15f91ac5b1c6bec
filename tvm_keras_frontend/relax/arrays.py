"""NumPy arrays as arguments of compiled code."""

from __future__ import annotations

from typing import Any

import numpy as np
import tvm_ffi

_ALIGNMENT = 64


def is_foreign(dtype: Any) -> bool:
    """Whether this is bfloat16 or the like, which NumPy does not exchange."""
    return np.dtype(dtype).kind == "V"


def aligned(x: np.ndarray) -> np.ndarray:
    """A copy of an array, at an address that all of TVM's code accepts."""
    memory = np.empty(x.nbytes + _ALIGNMENT, np.uint8)
    skip = -tvm_ffi.from_dlpack(memory).data_ptr() % _ALIGNMENT
    copy = np.ndarray(x.shape, x.dtype, memory, skip)
    copy[...] = x
    return copy


def as_tensor(x: np.ndarray) -> Any:
    """A tensor that shares the memory of an array."""
    if is_foreign(x.dtype):
        return tvm_ffi.from_dlpack(x.view(f"u{x.itemsize}"))._create_view(x.shape, x.dtype.name)
    return tvm_ffi.from_dlpack(x)
