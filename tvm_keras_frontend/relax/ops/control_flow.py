"""Branches, and loops whose length is known at import, which are unrolled."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

from ...graph import flatten, map_structure
from ..builder import current
from ..errors import UnsupportedError
from ..values import Value
from .base import Operation, as_size, is_symbolic, operation, ops, same_size, tensor, to_numpy

LONGEST_LOOP = 256

# Their functions can read Values that are not among the arguments.
HIGHER_ORDER = (
    *("cond", "switch", "fori_loop", "while_loop", "scan", "associative_scan"),
    *("map", "vectorized_map", "remat", "custom_gradient"),
)


def _steps(count: Any) -> range:
    if int(count) > LONGEST_LOOP:
        raise UnsupportedError(f"a `keras.ops` loop of more than {LONGEST_LOOP} steps")
    return range(count)


def _zip_map(function: Operation, structures: list[Any]) -> Any:
    rows = zip(*map(flatten, structures), strict=True)
    return map_structure(lambda _: function(next(rows)), structures[0])


@operation("cond")
def cond(pred: Any, true_fn: Operation, false_fn: Operation) -> Any:
    if not is_symbolic(pred):
        return true_fn() if to_numpy(pred) else false_fn()

    def choose(pair: Any) -> Any:
        first, second = map(tensor, pair)
        pairs = zip(first.shape, second.shape)
        if first.ndim != second.ndim or any(a != b and not is_symbolic((a, b)) for a, b in pairs):
            raise UnsupportedError("`cond` whose branches differ in shape")
        for axis in range(first.ndim):
            first, second = same_size([first, second], axis)
        return ops.where(pred, first, second)

    taken = ops.reshape(tensor(pred, "bool"), [])
    return _zip_map(choose, [_branch(true_fn, ~taken), _branch(false_fn, taken)])


def _branch(function: Operation, skipped: Value) -> Any:
    """Both branches run, but the checks of values count only in the one that is taken."""
    builder = current()
    states = lambda: [state.value.expr for state in builder.states.values()]
    before, start = states(), len(builder.value_checks)
    result = function()
    if list(map(id, states())) != list(map(id, before)):
        raise UnsupportedError("a stateful layer inside `cond`")
    checks = builder.value_checks
    checks[start:] = [((Value(passed) | skipped).expr, text) for passed, text in checks[start:]]
    return result


@operation("switch")
def switch(index: Any, branches: Any, *operands: Any) -> Any:
    first, *rest = (functools.partial(branch, *operands) for branch in branches)
    return cond(index <= 0, first, lambda: switch(index - 1, rest)) if rest else first()


@operation("fori_loop")
def fori_loop(lower: Any, upper: Any, body_fun: Operation, init_val: Any) -> Any:
    for step in _steps(as_size(upper) - as_size(lower)):
        init_val = body_fun(lower + step, init_val)
    return init_val


@operation("while_loop")
def while_loop(
    cond: Operation, body: Operation, loop_vars: Any, maximum_iterations: Any = None
) -> Any:
    several = isinstance(loop_vars, (list, tuple))
    state = tuple(loop_vars) if several else (loop_vars,)
    for step in itertools.count():
        if step == maximum_iterations or not cond(*state):
            break
        _steps(step + 1)
        result = body(*state)
        state = tuple(result) if isinstance(result, (list, tuple)) else (result,)
    return state if several else state[0]


@operation("scan")
def scan(
    f: Operation,
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: Any = 1,
) -> Any:
    steps = _steps(length if xs is None else flatten(xs)[0].shape[0])
    results = {}
    for step in reversed(steps) if reverse else steps:
        item = None if xs is None else map_structure(operator.itemgetter(step), xs)
        init, results[step] = f(init, item)
    stack = lambda items: None if items[0] is None else ops.stack(list(items))
    return init, _zip_map(stack, [results[step] for step in steps])


@operation("associative_scan")
def associative_scan(f: Operation, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Each round doubles the span that every position has combined."""
    turned = lambda x: ops.flip(x, axis) if reverse else tensor(x)

    def part(items: Any, *span: int | None) -> Any:
        return map_structure(lambda x: x[(slice(None),) * (axis % x.ndim) + (slice(*span),)], items)

    elems = map_structure(turned, elems)
    for power in range((int(flatten(elems)[0].shape[axis]) - 1).bit_length()):
        span = 2**power
        head, earlier, later = part(elems, span), part(elems, -span), part(elems, span, None)
        elems = _zip_map(lambda pair: ops.concatenate(pair, axis), [head, f(earlier, later)])
    return map_structure(turned, elems)


@operation("map", "vectorized_map")
def map_over(function: Operation, elements: Any) -> Any:
    return scan(lambda _, item: (None, function(item)), None, elements)[1]


# These change only how gradients are computed.
operation("remat")(lambda f: f)
operation("custom_gradient")(lambda fun: lambda *args, **kwargs: fun(*args, **kwargs)[0])
