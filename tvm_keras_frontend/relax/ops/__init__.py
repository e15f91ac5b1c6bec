"""`keras.ops` on Values: the same names and arguments, with Relax operators as the result.

`ops.add` is `OPERATIONS["add"]`. Any argument that Keras takes as a tensor may also be a constant.
"""

from typing import Any

from . import (  # noqa: F401  (each module adds to OPERATIONS)
    activations,
    control_flow,
    convolution,
    creation,
    elementwise,
    hashing,
    image,
    indexing,
    linear,
    pooling,
    reductions,
    scatters,
    shapes,
    signal,
    statistics,
    warps,
)
from .base import OPERATIONS, is_symbolic, tensor, to_numpy

__all__ = ["OPERATIONS", "is_symbolic", "tensor", "to_numpy"]


def __getattr__(name: str) -> Any:
    if name not in OPERATIONS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return OPERATIONS[name]
