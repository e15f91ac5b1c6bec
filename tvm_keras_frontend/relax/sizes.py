"""Sizes that are known only when the model runs, such as a free batch or sequence length."""

from __future__ import annotations

import contextvars
import numbers
import operator
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias

import tvm
from tvm import tirx

from .errors import FreeSizeError

LARGEST = 2**31 - 1

# The code of Keras that last compared two sizes which may differ, and those sizes.
_last_comparison: contextvars.ContextVar[Any] = contextvars.ContextVar("comparison", default=None)


def _arithmetic(function: Callable[[Any, Any], Any], name: str) -> tuple[Any, Any]:
    """An operator and its reflection. With an integer it gives a size, otherwise a tensor."""

    def apply(left: Any, right: Any) -> Any:
        if is_size(left) and is_size(right) and name not in ("divide", "power"):
            return from_tvm(function(to_tvm(left), to_tvm(right)))
        if isinstance(left, (list, tuple)) or isinstance(right, (list, tuple)):
            raise FreeSizeError("repeating a list")
        from .ops import OPERATIONS

        return OPERATIONS[name](left, right)

    return lambda self, other: apply(self, other), lambda self, other: apply(other, self)


def _comparison(function: Callable[[Any, Any], Any], name: str) -> Any:
    def apply(self: Size, other: Any) -> Any:
        if is_size(other):
            condition = function(self.expr, to_tvm(other))
            if can_prove(condition) or can_prove(tirx.Not(condition)):
                return can_prove(condition)
        from .ops import OPERATIONS

        return OPERATIONS[name](self, other)

    return apply


class Size:
    """An integer expression in the model's free sizes, each of which is at least 1.

    It stands in shapes wherever an int would. Python cannot branch on it: a comparison that
    depends on the size gives a tensor, as it does while TensorFlow traces a function.
    """

    __array_ufunc__ = None
    shape, ndim, dtype = (), 0, "int32"

    def __init__(self, expr: Any) -> None:
        self.expr = expr

    @classmethod
    def free(cls, name: str) -> Size:
        return cls(tirx.Var(name, "int64"))

    __add__, __radd__ = _arithmetic(operator.add, "add")
    __sub__, __rsub__ = _arithmetic(operator.sub, "subtract")
    __mul__, __rmul__ = _arithmetic(operator.mul, "multiply")
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "floor_divide")
    __mod__, __rmod__ = _arithmetic(operator.mod, "mod")
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, "divide")
    __pow__, __rpow__ = _arithmetic(operator.pow, "power")
    __lt__ = _comparison(operator.lt, "less")
    __le__ = _comparison(operator.le, "less_equal")
    __gt__ = _comparison(operator.gt, "greater")
    __ge__ = _comparison(operator.ge, "greater_equal")

    def __neg__(self) -> Size:
        return 0 - self

    def __eq__(self, other: object) -> bool:
        return self._equals(other)

    def __ne__(self, other: object) -> bool:
        return not self._equals(other)

    def _equals(self, other: Any) -> bool:
        if not is_size(other):
            return False
        if same(self, other):
            return True
        # Keras and this package compare sizes to check them or to take a short cut, so "not known
        # to be equal" serves. A user's layer may compute something else when they are equal.
        frame = sys._getframe(2)
        caller = frame.f_globals.get("__name__", "").partition(".")[0]
        if caller == "keras":
            _last_comparison.set((frame.f_code, self, other))
        if caller in ("keras", "tvm_keras_frontend") or can_prove(self.expr != to_tvm(other)):
            return False
        raise FreeSizeError(f"deciding whether {self} equals {other}")

    def __hash__(self) -> int:
        return hash(str(self.expr))

    def __bool__(self) -> bool:
        return bool(self > 0)

    def __index__(self) -> int:
        raise FreeSizeError(f"using {self} as a Python number")

    def __repr__(self) -> str:
        return str(self.expr).replace("T.int64", "")


Dim: TypeAlias = "int | Size"


def rejected_sizes(error: Exception) -> tuple[Dim, Dim] | None:
    """Two sizes that a function of Keras found not to be equal, if it then raised `error`."""
    code, first, second = _last_comparison.get() or (None, 0, 0)
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return (first, second) if frame.f_code is code else None


def is_size(x: Any) -> bool:
    return isinstance(x, (Size, numbers.Integral))


def to_tvm(size: Any) -> Any:
    """An int or a Size as an int64 expression."""
    return size.expr if isinstance(size, Size) else tirx.IntImm("int64", int(size))


def from_tvm(expr: Any) -> Dim:
    """A TVM expression as an int if it is constant, and as a Size otherwise."""
    if not isinstance(expr, (tirx.IntImm, tirx.Var)):
        expr = _analyzer(expr).simplify(expr)
    return int(expr.value) if isinstance(expr, tirx.IntImm) else Size(expr)


def can_prove(condition: Any) -> bool:
    condition = condition.asobject() if hasattr(condition, "asobject") else condition
    return bool(_analyzer(condition).can_prove(condition))


def same(a: Dim, b: Dim) -> bool:
    """Whether two sizes are equal for every input."""
    if not isinstance(a, Size) and not isinstance(b, Size):
        return a == b
    left, right = to_tvm(a), to_tvm(b)
    return left.same_as(right) or can_prove(tirx.EQ(left, right))


def larger(a: Dim, b: Dim) -> Dim:
    return from_tvm(tirx.max(to_tvm(a), to_tvm(b)))


def smaller(a: Dim, b: Dim) -> Dim:
    return from_tvm(tirx.min(to_tvm(a), to_tvm(b)))


def _analyzer(expr: Any) -> Any:
    analyzer = tvm.sym.Analyzer()
    for variable in tirx.analysis.undefined_vars(expr):
        analyzer.update(variable, tvm.sym.ConstIntBound(1, LARGEST))
    return analyzer
