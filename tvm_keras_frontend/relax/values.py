"""The tensors that converters, and the `call` methods of Keras layers, compute with."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from .errors import ForeignCallError, UnsupportedError
from .sizes import Dim, from_tvm


def _method(name: str) -> Any:
    def apply(*args: Any, **kwargs: Any) -> Any:
        from .ops import OPERATIONS

        return OPERATIONS[name](*args, **kwargs)

    return apply


def _operator(name: str) -> tuple[Any, Any]:
    apply = _method(name)
    return apply, lambda self, other: apply(other, self)


def _equality(name: str) -> Any:
    apply = _method(name)
    return lambda self, other: (
        NotImplemented if isinstance(other, str | None) else apply(self, other)
    )


class Value:
    """A Relax expression that behaves like a tensor: it has operators and works with `keras.ops`.

    Attributes:
        expr: The Relax variable or constant.
        shape: Ints, and a `Size` for each axis that is free.
        dtype: A string such as "float32".
    """

    __array_ufunc__ = None
    __array_priority__ = 1000

    def __init__(self, expr: Any) -> None:
        self.expr = expr
        self.shape: tuple[Any, ...] = tuple(from_tvm(size) for size in expr.ty.shape.values)
        self.dtype = str(expr.ty.dtype)
        self._keras_mask: Any = None  # where Keras keeps a tensor's mask

    def expire(self) -> None:
        """Make any later use raise: the module that this belongs to is complete."""
        vars(self).pop("expr", None)

    @functools.cached_property
    def expr(self) -> Any:
        raise UnsupportedError("it keeps a tensor from one call to the next")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("subtract")
    __mul__, __rmul__ = _operator("multiply")
    __truediv__, __rtruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide")
    __mod__, __rmod__ = _operator("mod")
    __pow__, __rpow__ = _operator("power")
    __matmul__, __rmatmul__ = _operator("matmul")
    __and__, __rand__ = _operator("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor")
    __lt__, __gt__ = _operator("less")
    __le__, __ge__ = _operator("less_equal")
    __eq__ = _equality("equal")
    __ne__ = _equality("not_equal")
    __neg__ = _method("negative")
    __abs__ = _method("absolute")
    __invert__ = _method("bitwise_invert")
    __getitem__ = _method("get_item")
    __hash__ = object.__hash__
    astype = _method("cast")
    reshape = _method("reshape")
    T = property(_method("transpose"))

    def __len__(self) -> Dim:
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[index] for index in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise UnsupportedError("Python control flow that depends on a tensor or on a free size")

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise ForeignCallError("a tensor is passed to a function from outside `keras.ops`")

    __tf_tensor__ = __array__

    def __repr__(self) -> str:
        return f"<Value shape={self.shape} dtype={self.dtype}>"
