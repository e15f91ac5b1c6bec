"""Replace the operators of a Relax module with calls to fused kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax, tirx

from ..tags import ELEMENTWISE, OPERATION
from . import (
    channelwise,
    convolution,
    fourier,
    gemm,
    movement,
    nodes,
    operators,
    reduction,
    scans,
    sorting,
)
from .builder import Kernel
from .calls import as_callee, bind_call, rewrite_sequences, sequence_of, tensor_of, tensor_type
from .functions import FLOAT, STORABLE
from .fused import Fused
from .fusion import Group, fuse
from .linking import in_turns
from .machine import Machine
from .nodes import Node
from .samples import Run, with_runs
from .shapes import Shape

_GENERATORS: dict[str, Callable[[Fused, Node], None]] = {
    "apply": lambda f, _: f.elementwise(),
    "concat": movement.generate_concat,
    "convolution": convolution.generate_convolution,
    "depthwise": channelwise.generate,
    "fourier": fourier.generate,
    "gather": movement.generate_gather,
    "matmul": gemm.generate_matmul,
    "normalize": reduction.generate_normalize,
    "pad": movement.generate_pad,
    "permute": movement.generate_permute,
    "pool": channelwise.generate,
    "reduce": reduction.generate_reduce,
    "scan": scans.generate,
    "softmax": reduction.generate_softmax,
    "sort": sorting.generate,
    "top": sorting.generate_top,
    "transposed": convolution.generate_transposed,
}
_OPERATIONS: dict[str, Callable[[Node, Shape, str], Node | None]] = {
    "rfft": fourier.transform,
    "top_k": sorting.top,
}


def _type(node: Node) -> Any:
    return tensor_type(node.shape, node.dtype)


class _Bindings:
    """Lowers a run of bindings. Those without a kernel are kept, as opaque nodes."""

    def __init__(self, lowering: _Lowering) -> None:
        self._lowering = lowering
        self._nodes: dict[Any, Node] = {}
        self._roots: list[Node] = []
        self._values: dict[Node, Any] = {}
        self._bound: set[Any] = set()
        self._result: list[Any] = []

    def _argument(self, expr: Any, dtypes: set[str]) -> Any:
        """A node for a tensor and a list for a tuple. Anything else stays as it is."""
        if isinstance(expr, relax.Tuple):
            return [self._argument(field, dtypes) for field in expr.fields]
        if not isinstance(expr.ty, relax.TensorType):
            return expr
        shape, dtype = tensor_of(expr.ty) or ((), "unknown")
        dtypes.add(dtype)
        if expr not in self._nodes:
            if isinstance(expr, tvm.ir.GenericConst):
                if dtype not in STORABLE:
                    return expr
                self._nodes[expr] = nodes.constant(np.from_dlpack(expr.value), dtype)
            else:
                self._nodes[expr] = Node("opaque", [], shape, dtype)
            self._values[self._nodes[expr]] = expr
        return self._nodes[expr]

    def _read(self, binding: Any) -> Node | None:
        value, tensor = binding.value, tensor_of(binding.var.ty)
        if not isinstance(binding, relax.VarBinding) or tensor is None:
            return None
        dtypes = {tensor[1]}
        if isinstance(value, relax.Var | tvm.ir.GenericConst):
            node = self._argument(value, dtypes)
            return node if dtypes <= STORABLE else None
        if not isinstance(value, relax.Call):
            return None
        if operation := self._lowering.tag(value.op, OPERATION):
            x = self._argument(value.args[0], dtypes)
            return _OPERATIONS[operation](x, *tensor) if dtypes <= STORABLE else None
        if not isinstance(value.op, tvm.ir.Op):
            return None
        if (function := self._lowering.elementwise(value)) and dtypes <= FLOAT:
            x = self._argument(value.args[1].fields[0], dtypes)
            return nodes.apply(function, x) if dtypes <= FLOAT else None
        if operators.reader(value.op.name, dtypes) is None:
            return None
        arguments = [self._argument(argument, dtypes) for argument in value.args]
        read = operators.reader(value.op.name, dtypes)
        return read(*tensor, value.attrs, *arguments) if read else None

    def _keep(self, used: Sequence[Any], binding: Any = None) -> None:
        """Add an opaque node that needs the variables `used`."""
        needs = {var: self._nodes[var] for var in used if var in self._nodes}
        needs = {
            var: node for var, node in needs.items() if not var.same_as(self._values.get(node))
        }
        node = Node("opaque", list(needs.values()), (), attrs={"needs": needs, "binding": binding})
        self._roots.append(node)

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            if node.is_constant:
                self._values[node] = relax.const(
                    np.require(node.value, requirements="C"), node.dtype
                )
            else:
                view = relax.op.reshape(self._value(node.base), _type(node).shape)
                self._values[node] = relax.Var("lv", _type(node))
                self._result.append(relax.VarBinding(self._values[node], view))
        return self._values[node]

    def _call(self, group: Group) -> None:
        function, inputs, sizes = self._lowering.kernel(group)
        types = [_type(node) for node in group.outputs]
        bindings, results = bind_call(function, [*map(self._value, inputs), *sizes], types)
        self._result += bindings
        self._values.update(zip(group.outputs, results, strict=True))

    def _call_in_turns(self, run: Run) -> None:
        taken, inner = tirx.Var("taken", "int64"), _Bindings(self._lowering)
        inputs, outputs = run.for_samples(taken)
        inner._values = {node: relax.Var("sample", _type(node)) for node in inputs.values()}
        for step in fuse([Node("opaque", outputs, ())]):
            if isinstance(step, Group):
                inner._call(step)
        bindings, results = in_turns(
            self._lowering.builder,
            inner._result,
            run,
            taken,
            {inner._value(part): self._value(whole) for whole, part in inputs.items()},
            {inner._value(part): _type(x) for x, part in zip(run.outputs, outputs, strict=True)},
        )
        self._result += bindings
        self._values.update(zip(run.outputs, results, strict=True))

    def lower(self, bindings: Sequence[Any], used_later: Sequence[Any]) -> list[Any]:
        for binding in bindings:
            if (node := self._read(binding)) is not None:
                self._nodes[binding.var] = node
            else:
                self._keep(relax.analysis.free_vars(binding.value), binding)
        self._keep(used_later)
        for step in with_runs(list(fuse(self._roots)), self._lowering.machine):
            if isinstance(step, Run):
                self._call_in_turns(step)
                continue
            if isinstance(step, Group):
                self._call(step)
                continue
            for var, node in step.attrs.get("needs", {}).items():
                if var not in self._bound:
                    self._bound.add(var)
                    self._result.append(relax.VarBinding(var, self._value(node)))
            if (binding := step.attrs.get("binding")) is not None:
                self._result.append(binding)
        return self._result


def _is_in_place(binding: Any) -> bool:
    value = binding.value
    return isinstance(value, relax.Call) and "inplace" in getattr(value.op, "name", "")


class _Lowering:
    def __init__(self, mod: tvm.IRModule, machine: Machine) -> None:
        self.builder, self._mod, self.machine = relax.BlockBuilder(mod), mod, machine

    def elementwise(self, call: Any) -> str | None:
        """The function that a call computes, if it is of TIR that is tagged with one."""
        return self.tag(call.args[0], ELEMENTWISE) if call.op.name == "relax.call_tir" else None

    def tag(self, callee: Any, key: str) -> str | None:
        """An attribute of the function that `callee` names, if it names one."""
        value = self._mod[callee].attrs.get(key) if isinstance(callee, tvm.ir.GlobalVar) else None
        return str(value) if value else None

    def kernel(self, group: Group) -> tuple[Any, list[Node], list[Any]]:
        """A group's function, the tensors that it reads, and the sizes that it must be told."""
        main = group.members[0]
        real = main.dtype if main.dtype in FLOAT else "float32"
        f = Fused(Kernel(self.builder, real), group, self.machine.for_dtype(real))
        _GENERATORS[main.op](f, main)
        involved = [*(x for node in group.members for x in (node, *node.inputs)), *f.inputs]
        function, sizes = as_callee(
            f.k, len(group.outputs), [d for x in involved for d in (*x.shape, x.start, *x.strides)]
        )
        name = "_".join(
            str(node.attrs.get("function", node.op)).removeprefix("nn.")
            for node in group.members[:4]
        )
        return self.builder.add_func(function, f"fused_{name}"), list(f.inputs), sizes

    def sequence(self, bindings: list[Any], result: Any) -> list[Any]:
        # Fusion delays reads, which must not pass a call that overwrites its argument.
        stops = [i + 1 for i, binding in enumerate(bindings) if _is_in_place(binding)]
        lowered = []
        for start, stop in zip([0, *stops], [*stops, len(bindings)], strict=True):
            later = relax.analysis.free_vars(sequence_of(bindings[stop:], result))
            lowered += _Bindings(self).lower(bindings[start:stop], later)
        return lowered


def use_kernels(mod: tvm.IRModule, machine: Machine) -> tvm.IRModule:
    """Lower every operator that has a kernel, in a module without dataflow blocks."""
    # Callers go first, since a kernel may take the place of all the calls of a function.
    for tagged in False, True:
        functions = {
            name: function
            for name, function in mod.functions_items()
            if isinstance(function, relax.Function) and (OPERATION in function.attrs) == tagged
        }
        if not functions:
            continue
        lowering = _Lowering(mod, machine)
        for name, function in functions.items():
            lowering.builder.update_func(name, rewrite_sequences(function, lowering.sequence))
        mod = relax.transform.Normalize()(lowering.builder.get())
        mod = relax.transform.DeadCodeElimination()(mod)
    return mod
