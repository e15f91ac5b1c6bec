"""Loops in Relax, which has no statement for them.

A loop is a function that runs the first half of its steps and then the second, each by calling
itself. Its size does not depend on the number of steps, and its depth only on their logarithm.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm import relax, tirx

from .builder import current, emit, parameter, shape_expr
from .sizes import Dim, Size, from_tvm, to_tvm
from .tags import Loop
from .values import Value

Body = Callable[[list[Value]], Sequence[Value] | Value]
Step = Callable[[list[Value], list[Value], list[Value]], Sequence[Value]]


def call_as_function(
    name: str,
    body: Body,
    arguments: Sequence[Value],
    attributes: dict[str, str],
) -> list[Value]:
    """Compute `body(arguments)` in a function of its own, which a pass can recognise.

    The function's last parameter is a shape that defines its free sizes.
    """
    sizes = _free_sizes(arguments)
    function = _define(name, body, arguments, sizes, attributes)
    return _call(function, [*(x.expr for x in arguments), shape_expr(sizes)])


def scan(
    step: Step,
    sequences: Sequence[Value],
    carried: Sequence[Value],
    weights: Sequence[Value],
    *,
    backwards: bool,
    collect: bool,
) -> list[Value]:
    """Run `carried = step(items, carried, weights)` along axis 1 of the sequences.

    `step` may use no other Values than those it is given. Returns the last `carried`; with
    `collect`, its first entry is that of every step, along axis 1 in the order of computation.
    """
    varying = [weight for weight in weights if not isinstance(weight.expr, tvm.ir.GenericConst)]
    unchanged = [*sequences, *varying]
    sizes = _free_sizes([*carried, *unchanged])

    def one_step(values: list[Value]) -> list[Value]:
        rest = iter(values)
        position = emit(relax.op.reshape(next(rest).expr, []))
        before = [next(rest) for _ in carried]
        items = [emit(relax.op.take(next(rest).expr, position.expr, 1, "clip")) for _ in sequences]
        inside = [w if isinstance(w.expr, tvm.ir.GenericConst) else next(rest) for w in weights]
        after = list(step(items, before, inside))
        return after + ([emit(relax.op.expand_dims(after[0].expr, 1))] if collect else [])

    single = Value(parameter("position", [1], "int64"))
    loop = _define_loop(
        _define("step", one_step, [single, *carried, *unchanged], sizes, {}),
        carried,
        unchanged,
        sizes,
        collect,
    )
    steps = sequences[0].shape[1]
    positions = emit(relax.op.arange(to_tvm(0), to_tvm(steps), dtype="int64"))
    if backwards:
        positions = emit(relax.op.flip(positions.expr, 0))
    arguments = [x.expr for x in (positions, *carried, *unchanged)]
    results = _call(loop, [*arguments, shape_expr(sizes)])
    return [results[-1], *results[1:-1]] if collect else results


def _define_loop(
    step: Any, carried: Sequence[Value], unchanged: Sequence[Value], sizes: list[Dim], collect: bool
) -> Any:
    """Define `loop(positions, *carried, *unchanged, sizes) -> (*carried, [collected])`."""
    blocks = current().blocks
    count = Size.free("count")
    positions = parameter("positions", [count], "int64")
    parameters = [positions, *_parameters([*carried, *unchanged], sizes)]
    before, rest = parameters[1 : 1 + len(carried)], parameters[1 + len(carried) :]
    types = [x.expr.ty for x in carried]
    if collect:
        batch, *item = carried[0].shape
        types.append(parameter("collected", [batch, count, *item], carried[0].dtype).ty)
    result = relax.TupleType(types)
    loop = blocks.add_func(relax.Function.create_empty(parameters, result), "loop")

    def one() -> list[Value]:
        # An empty sequence fails this cast.
        position = blocks.match_cast(positions, relax.TensorType([1], "int64"))
        return _call(step, [position, *before, *rest])

    def run(start: Dim, length: Dim, state: Sequence[Any]) -> list[Value]:
        bounds = [to_tvm(start)], [to_tvm(start + length)]
        part = blocks.emit(relax.op.strided_slice(positions, [0], *bounds, assume_inbound=True))
        return _call(loop, [part, *state, *rest])

    def halves() -> list[Value]:
        first = run(0, count // 2, before)
        second = run(count // 2, count - count // 2, [x.expr for x in first[: len(before)]])
        if collect:
            second[-1] = emit(relax.op.concat([first[-1].expr, second[-1].expr], 1))
        return second

    def sequence(body: Callable[[], Any]) -> Any:
        blocks._begin_binding_block()
        value = body()
        return relax.SeqExpr([blocks._end_block()], value)

    def branch(body: Callable[[], list[Value]]) -> Any:
        return sequence(lambda: blocks.match_cast(relax.Tuple([x.expr for x in body()]), result))

    blocks.begin_scope(parameters)
    branches = branch(one), branch(halves)
    body = sequence(lambda: blocks.emit(relax.If(tirx.LE(count.expr, to_tvm(1)), *branches)))
    blocks.end_scope()
    description = Loop(step.name_hint, len(carried), collect)
    function = relax.Function(parameters, body, result).with_attrs(description.attributes())
    blocks.update_func(loop, relax.utils.copy_with_new_vars(function))
    return loop


def _define(
    name: str,
    body: Body,
    like: Sequence[Value],
    sizes: list[Dim],
    attributes: dict[str, str],
) -> Any:
    blocks = current().blocks
    parameters = _parameters(like, sizes)
    with blocks.function(name, parameters, attributes, private=True):
        with blocks.dataflow():
            results = body([Value(variable) for variable in parameters[:-1]])
            output = blocks.emit_output(
                results.expr
                if isinstance(results, Value)
                else relax.Tuple([x.expr for x in results])
            )
        function = blocks.emit_func_output(output)
    # Functions may not share the variables of their sizes.
    blocks.update_func(function, relax.utils.copy_with_new_vars(blocks.get()[function]))
    return function


def _parameters(like: Sequence[Value], sizes: list[Dim]) -> list[Any]:
    tensors = [parameter(f"x{i}", x.shape, x.dtype) for i, x in enumerate(like)]
    return [*tensors, relax.Var("sizes", shape_expr(sizes).ty)]


def _free_sizes(values: Sequence[Value]) -> list[Dim]:
    sizes = [size.expr for x in values for size in x.shape if isinstance(size, Size)]
    variables = dict.fromkeys(v for size in sizes for v in tirx.analysis.undefined_vars(size))
    return [from_tvm(variable) for variable in variables]


def _call(function: Any, arguments: list[Any]) -> list[Value]:
    results = current().blocks.emit(relax.Call(function, arguments))
    if isinstance(results.ty, relax.TensorType):
        return [Value(results)]
    return [emit(relax.TupleGetItem(results, i)) for i in range(len(results.ty.fields))]
