"""Calls from one TIR function to the kernels of a module, which become subroutines for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import tirx

from . import subroutines
from .builder import Kernel
from .indices import Expr, Index
from .shapes import Shape
from .subroutines import SCHEDULED, is_buffer


def _sizes(function: Any) -> dict[Expr, tuple[int, int | None]]:
    """For each size of a kernel, the argument that gives it, and the axis if that is a tensor."""
    found: dict[Expr, tuple[int, int | None]] = {}
    for i, parameter in enumerate(function.params):
        dims = enumerate(parameter.shape) if is_buffer(parameter) else [(None, parameter)]
        for axis, dim in dims:
            if isinstance(dim, tvm.ir.Var):
                found.setdefault(dim, (i, axis))
    return found


class DirectCalls:
    """Adds the plain form of a kernel to a module when it is first called."""

    def __init__(self, mod: tvm.IRModule) -> None:
        self._mod = mod
        self._names: dict[Any, Any] = {}

    def can_call(self, kernel: Any) -> bool:
        function = self._mod[kernel] if isinstance(kernel, tvm.ir.GlobalVar) else None
        return isinstance(function, tirx.PrimFunc) and bool(function.attrs.get(SCHEDULED))

    def sizes(self, kernel: Any, arguments: Sequence[Shape | Index]) -> list[Index]:
        """The sizes to pass, from the shape of each tensor argument and the value of each other."""
        places = _sizes(self._mod[kernel]).values()
        return [arguments[i] if axis is None else arguments[i][axis] for i, axis in places]

    def call(
        self, k: Kernel, kernel: Any, pointers: Sequence[Expr], sizes: Sequence[Index]
    ) -> None:
        """Call a kernel, and pass on any error that it raises."""
        if kernel not in self._names:
            function, name = self._mod[kernel], kernel.name_hint
            parameters = [*filter(is_buffer, function.params), *_sizes(function)]
            plain = subroutines.define(name, function.body, parameters)
            self._names[kernel] = k.module.add_func(plain, f"{name}_direct")
        k.call(self._names[kernel], [*pointers, *sizes])
