"""Kernels as plain functions of pointers and sizes, which TIR can call without any checks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import relax, s_tir, tirx

from .builder import SCHEDULED, Kernel
from .indices import Expr, Index, index
from .shapes import Shape

_INTERNAL = "keras.subroutine"


def _is_buffer(parameter: Any) -> bool:
    return isinstance(parameter.ty, tirx.BufferType)


def _sizes(function: Any) -> dict[Expr, tuple[int, int | None]]:
    """For each size of a kernel, the argument that gives it, and the axis if that is a tensor."""
    found: dict[Expr, tuple[int, int | None]] = {}
    for i, parameter in enumerate(function.params):
        dims = enumerate(parameter.shape) if _is_buffer(parameter) else [(None, parameter)]
        for axis, dim in dims:
            if isinstance(dim, tvm.ir.Var):
                found.setdefault(dim, (i, axis))
    return found


class Subroutines:
    """Adds the plain form of a kernel to a module when it is first called."""

    def __init__(self, mod: tvm.IRModule, builder: relax.BlockBuilder) -> None:
        self._mod, self._builder = mod, builder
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
            name = f"{kernel.name_hint}_direct"
            self._names[kernel] = self._builder.add_func(self._define(kernel), name)
        arguments = [tirx.reinterpret("handle", p) for p in pointers] + [*map(index, sizes)]
        status = tirx.Var("status", "int32")
        k.emit(tirx.Bind(status, tvm.ir.Call(self._names[kernel], arguments, ret_ty=status.ty)))
        with k.when(status != 0):
            k.emit(tirx.Evaluate(tirx.tvm_throw_last_error()))

    def _define(self, kernel: Any) -> Any:
        function, k = self._mod[kernel], Kernel()
        pointers = {buffer: tirx.Var("data", "handle") for buffer in function.params}
        pointers = {buffer: pointer for buffer, pointer in pointers.items() if _is_buffer(buffer)}
        for buffer, pointer in pointers.items():
            k.emit(tirx.DeclBuffer(buffer, data=tirx.reinterpret(buffer.data.ty, pointer)))
        # This keeps LLVM from inlining the body, and tells it that the tensors do not overlap.
        with k.attribute("compute_scope", tvm.ir.StringImm(f"{kernel.name_hint}_compute")):
            k.emit(function.body)
        k.emit(tirx.Return(tirx.const(0, "int32")))
        parameters, status = [*pointers.values(), *_sizes(function)], tvm.ir.PrimType("int32")
        plain = tirx.PrimFunc(parameters, k.body(), status, function.attrs)
        return s_tir.renew_defs(plain.with_attr(_INTERNAL, True))


def hide_subroutines(mod: tvm.IRModule) -> tvm.IRModule:
    """Take back the symbols that `AttachGlobalSymbol` gave them, which would make them packed."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if function.attrs.get(_INTERNAL):
            mod[name] = function.without_attr("global_symbol")
    return mod
