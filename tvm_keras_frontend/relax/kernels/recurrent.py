"""Replace the portable loop of each LSTM, GRU and SimpleRNN with one kernel."""

from __future__ import annotations

import math

import numpy as np
import tvm
from tvm import relax, tirx

from ...cells import Cell
from ..tags import RECURRENCE, Recurrence
from .builder import Kernel
from .indices import Index, plain
from .machine import Machine
from .recurrent_loop import Layer
from .recurrent_product import Layout


def use_recurrent_kernels(mod: tvm.IRModule, machine: Machine) -> tvm.IRModule:
    """Swap each call of a function that is tagged as a `Recurrence` for a kernel."""
    specs = {
        name: Recurrence.loads(str(function.attrs[RECURRENCE]))
        for name, function in mod.functions_items()
        if function.attrs and RECURRENCE in function.attrs
    }
    if not specs:
        return mod
    swapper = _Swapper(mod, specs, machine)
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function) and name not in specs:
            swapper.builder_.update_func(name, swapper.visit_expr(function))
    return relax.transform.DeadCodeElimination()(swapper.builder_.get())


@relax.expr_functor.mutator
class _Swapper(relax.PyExprMutator):
    def __init__(
        self, mod: tvm.IRModule, specs: dict[relax.GlobalVar, Recurrence], machine: Machine
    ) -> None:
        super().__init__(mod)
        self.specs, self.machine = specs, machine

    def visit_call_(self, call: relax.Call) -> relax.Expr:
        call = self.visit_expr_post_order(call)
        if not isinstance(call.op, relax.GlobalVar) or call.op not in self.specs:
            return call
        spec = self.specs[call.op]
        given: dict[str, list[relax.Expr]] = {"mask": [], "state": []}
        for role, argument in zip(spec.arguments, call.args[:-1], strict=True):
            given.setdefault(role, []).append(argument)

        cell = _outline(spec, given["kernel"][0], given["recurrent_kernel"][0])
        batch, steps, _ = _shape(given["x"][0])
        sizes = _own(batch, "batch"), _own(steps, "steps")
        dtype = str(given["x"][0].ty.dtype)
        k, machine = Kernel(self.builder_, dtype), self.machine.for_dtype(dtype)
        layer = Layer(k, spec, cell, machine, *sizes)
        packed = [
            self._pack(given[role], layout, cell.columns(matrix.gates))
            for matrix in layer.matrices
            for role, layout in matrix.parts()
        ]
        kernel = self.builder_.add_func(layer.build(), spec.kind)
        arguments = [*given["x"], *given["mask"], *given["state"], *packed]
        results = self.builder_.emit(relax.call_tir(kernel, arguments, list(call.ty.fields)))
        return results if len(call.ty.fields) > 1 else relax.Tuple([results])

    def _pack(self, weights: list[relax.Expr], layout: Layout, columns: slice) -> relax.Expr:
        """Pack one weight of each direction: now, or on each call if the weights are inputs."""

        def pack(arrays: np.ndarray) -> np.ndarray:
            return np.stack([layout.pack(array[..., columns]) for array in arrays])

        dtype = str(weights[0].ty.dtype)
        if all(isinstance(weight, tvm.ir.GenericConst) for weight in weights):
            return relax.const(pack(np.stack([weight.value.numpy() for weight in weights])), dtype)
        shape = (len(weights), *_shape(weights[0]))
        sources = pack(np.arange(1, math.prod(shape) + 1, dtype="int32").reshape(shape))
        zero = relax.const(np.zeros(1, dtype), dtype)
        flat = relax.op.concat([zero, *map(relax.op.flatten, weights)])
        return self.builder_.emit(relax.op.take(flat, relax.const(sources), 0, "clip"))


def _outline(spec: Recurrence, *weights: relax.Expr) -> Cell:
    """A cell with the right shapes and options, whose weights are placeholders."""
    kernel, recurrent_kernel = (np.broadcast_to(0.0, _shape(weight)) for weight in weights)
    activations = spec.activation, spec.recurrent_activation
    return Cell(spec.kind, kernel, recurrent_kernel, None, None, *activations, spec.reset_after)


def _shape(tensor: relax.Expr) -> list[Index]:
    return [plain(size) for size in tensor.ty.shape]


def _own(size: Index, name: str) -> Index:
    """A variable of the kernel's own for a symbolic size, which may be any expression."""
    return size if isinstance(size, int) else tirx.Var(name, "int64")
