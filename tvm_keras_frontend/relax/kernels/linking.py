"""Give the virtual machine one call for each run of kernels, and one for each loop over them.

It takes about a microsecond to allocate a kernel's result, check its arguments and call it, which
is more than the kernel takes in a small model or a step of a recurrent cell.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax, tirx

from ..tags import Loop
from .builder import Kernel, Writable
from .calls import (
    LARGE_WEIGHT,
    as_callee,
    bind_call,
    bindings_of,
    is_weight,
    rewrite_sequences,
    sequence_of,
    tensor_type,
)
from .direct_calls import DirectCalls
from .indices import Expr, Index, ceildiv, index, larger, smaller
from .machine import LINE
from .program import Memory, Program, memory_like
from .samples import Run
from .shapes import quotient, same_shape
from .threads import thread_count


def link(mod: tvm.IRModule) -> tvm.IRModule:
    """Join the calls of scheduled kernels, in a module without dataflow blocks."""
    linker = _Linker(mod)
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function):
            loop = Loop.of(function)
            linked = linker.loop(function, mod[loop.step], loop) if loop else None
            linker.builder.update_func(name, linked or rewrite_sequences(function, linker.sequence))
    return relax.transform.DeadCodeElimination()(relax.transform.Normalize()(linker.builder.get()))


def _declare(k: Kernel, memories: Sequence[Memory]) -> dict[Memory, Writable]:
    return {memory: k.param("x", memory.shape, memory.dtype) for memory in memories}


def _addresses(arrays: dict[Memory, Writable]) -> dict[Memory, Expr]:
    return {memory: array.address(0) for memory, array in arrays.items()}


def _declare_inputs(k: Kernel, inputs: dict[Any, Memory]) -> tuple[list[Any], dict[Memory, Expr]]:
    """The arguments to pass for some tensors, and the address of each tensor.

    Small weights go as one argument, since each argument's checks take time to compile and to run.
    """
    small = {
        memory: np.from_dlpack(x.value).ravel()
        for x, memory in inputs.items()
        if is_weight(x) and memory.size < LARGE_WEIGHT
    }
    others = {x: memory for x, memory in inputs.items() if memory not in small}
    addresses = _addresses(_declare(k, list(others.values())))
    if not small:
        return list(others), addresses
    parts = [np.pad(values, (0, -values.size % LINE)) for values in small.values()]
    *starts, size = itertools.accumulate(map(len, parts), initial=0)
    bundle = k.param("weights", [size])
    addresses |= zip(small, map(bundle.address, starts), strict=True)
    return [*others, relax.const(np.concatenate(parts))], addresses


def _copy(k: Kernel, target: Expr, source: Expr, size: Index) -> None:
    k.emit(tirx.Evaluate(tirx.call_extern("handle", "memcpy", target, source, index(size))))


def in_turns(
    builder: relax.BlockBuilder,
    bindings: Sequence[Any],
    run: Run,
    taken: Expr,
    inputs: dict[Any, Any],
    outputs: dict[Any, Any],
) -> tuple[list[Any], list[Any]]:
    """Call kernels for `taken` samples until a batch is done. Returns bindings and their results.

    `inputs` has the whole tensor for each variable that the kernels read, and `outputs` the type of
    the whole for each that they are to fill.
    """
    k, program = Kernel(builder), Program(DirectCalls(builder.get()))
    if not all(map(program.add, bindings)):
        raise ValueError("Only kernels can take a batch in turns")
    types = [*outputs.values(), *(whole.ty for whole in inputs.values())]
    parts = [program.memory(var) for var in (*outputs, *inputs)]
    arrays = [k.param("x", ty.shape.values, str(ty.dtype)) for ty in types]
    shared = {x: memory for x, memory in program.inputs.items() if x not in inputs}
    weights, addresses = _declare_inputs(k, shared)
    threads = thread_count(k, run.count > max(int(run.fitting), 1))
    most = k.let(larger(threads * round(run.fitting * 64) // 64, 1))
    with k.loop(ceildiv(run.count, most)) as turn:
        first = k.let(turn * most)
        k.emit(tirx.Bind(taken, k.let(smaller(most, run.count - first))))
        for part, array in zip(parts, arrays, strict=True):
            addresses[part] = array.address(first * quotient(part.size, taken))
        program.emit(k, addresses | program.allocate(k, addresses))
    function, sizes = as_callee(k, len(outputs), [run.count])
    arguments = [*inputs.values(), *weights, *sizes]
    return bind_call(builder.add_func(function, "in_turns"), arguments, list(outputs.values()))


class _Linker:
    def __init__(self, mod: tvm.IRModule) -> None:
        self.builder = relax.BlockBuilder(mod)
        self._direct = DirectCalls(mod)

    def _call(
        self, k: Kernel, program: Program, inputs: Sequence[Any], outputs: Sequence[Memory]
    ) -> tuple[list[Any], list[Any]]:
        function, sizes = as_callee(k, len(outputs), program.dimensions())
        name = self.builder.add_func(function, "linked")
        types = [tensor_type(memory.shape, memory.dtype) for memory in outputs]
        return bind_call(name, [*inputs, *sizes], types)

    def sequence(self, bindings: list[Any], result: Any) -> list[Any]:
        values = [*(binding.value for binding in bindings), result]
        last_use = {var: i for i, x in enumerate(values) for var in relax.analysis.free_vars(x)}
        linked: list[Any] = []
        program = Program(self._direct)
        for i, binding in enumerate([*bindings, None]):
            if not program.add(binding):
                needed = [var for var in program.bound if last_use.get(var, -1) >= i]
                linked += [*self._run(program, needed), binding]
                program = Program(self._direct)
        return linked[:-1]

    def _run(self, program: Program, needed: Sequence[Any]) -> list[Any]:
        """Bindings for the variables of a program that are `needed` after it."""
        owners = {memory: expr for expr, memory in program.inputs.items()}
        wanted = (memory for var in needed for memory in program.memories(var))
        outputs = [memory for memory in dict.fromkeys(wanted) if memory not in owners]
        bindings: list[Any] = []
        if outputs:
            k = Kernel(self.builder)
            addresses = _addresses(_declare(k, outputs))
            inputs, given = _declare_inputs(k, program.inputs)
            addresses |= given
            program.emit(k, addresses | program.allocate(k, addresses))
            bindings, results = self._call(k, program, inputs, outputs)
            owners |= zip(outputs, results, strict=True)

        def view(memory: Memory, ty: Any) -> Any:
            if same_shape(memory.shape, ty.shape.values):
                return owners[memory]
            return relax.op.reshape(owners[memory], ty.shape)

        for var in needed:
            views = list(map(view, program.memories(var), getattr(var.ty, "fields", [var.ty])))
            is_tuple = isinstance(var.ty, relax.TupleType)
            bindings.append(relax.VarBinding(var, relax.Tuple(views) if is_tuple else views[0]))
        return bindings

    def loop(self, function: Any, step: Any, loop: Loop) -> Any:
        """`function` as a TIR loop, if kernels compute all the results of its `step`."""
        program, result = Program(self._direct), relax.Var("result", step.ret_ty)
        bindings = [*bindings_of(step.body), relax.VarBinding(result, step.body.body)]
        tensors = step.params[:-1]
        if not all(map(program.add, bindings)) or not all(memory_like(x.ty) for x in tensors):
            return None
        position, *given = map(program.memory, tensors)
        initial, after = given[: loop.carried], program.memories(result)
        if set(after) & set(program.inputs.values()):
            return None

        k, positions = Kernel(self.builder), function.params[0]
        (count,) = positions.ty.shape.values
        steps = Memory((count,), position.dtype)
        finals = [Memory(memory.shape, memory.dtype) for memory in initial]
        batch, *item = initial[0].shape
        collected = [Memory((batch, count, *item), initial[0].dtype)] if loop.collects else []
        inputs = {positions: steps} | {x: m for x, m in program.inputs.items() if m is not position}
        arrays = _declare(k, [*finals, *collected, *inputs.values()])
        addresses = _addresses(arrays)

        k.require(count > 0, "A recurrent layer needs at least one step")
        addresses |= program.allocate(k, [position, *arrays], kept=after)
        for old, final in zip(initial, finals, strict=True):
            _copy(k, addresses[final], addresses[old], old.bytes)
            addresses[old] = addresses[final]
        with k.loop(count) as t:
            program.emit(k, addresses | {position: arrays[steps].address(t)})
            for new, final in zip(after, finals, strict=False):
                _copy(k, addresses[final], addresses[new], final.bytes)
            for memory in collected:
                size, row_bytes = (quotient(n, batch) for n in (finals[0].size, finals[0].bytes))
                with k.loop(batch) as row:
                    target = arrays[memory].address((row * count + t) * size)
                    _copy(k, target, arrays[finals[0]].address(row * size), row_bytes)

        bindings, results = self._call(k, program, list(inputs), [*finals, *collected])
        body = sequence_of(bindings, relax.Tuple(results))
        returned = relax.TupleType([x.ty for x in results])
        linked = relax.Function([positions, *step.params[1:]], body, returned, attrs=function.attrs)
        return relax.utils.copy_with_new_vars(linked)
