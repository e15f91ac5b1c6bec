"""The schedule for TIR functions that have no kernel: threads outside, vectors inside."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, s_tir, tirx

from .builder import Kernel, scalar_type
from .fused import MEMORY_COST, by_width, vector_start
from .indices import (
    Expr,
    Index,
    ceildiv,
    index,
    is_one,
    plain,
    product,
    substitute,
    symbols,
    unravel,
)
from .machine import Machine
from .subroutines import SCHEDULED


@dataclass(frozen=True)
class _Nest:
    """Plain loops around one block, as TVM's tensor expressions produce them."""

    spatial: dict[Expr, Index]
    reduced: dict[Expr, Index]
    init: Any
    body: Any


def _contains(node: Any, kind: type | tuple[type, ...]) -> list[Any]:
    found: list[Any] = []
    tvm_ffi.structural_walk(node, (kind, found.append))
    return found


def _read_nest(statement: Any) -> _Nest | None:
    extents = {}
    while isinstance(statement, tirx.For):
        if statement.kind != tirx.ForKind.SERIAL or not tvm_ffi.structural_equal(
            plain(statement.min), 0
        ):
            return None
        extents[statement.loop_var] = plain(statement.extent)
        statement = statement.body
    if not isinstance(statement, s_tir.SBlockRealize) or not extents:
        return None
    block = statement.block
    if (
        block.alloc_buffers
        or block.match_buffers
        or not isinstance(statement.predicate, tirx.IntImm)
    ):
        return None
    if _contains(block.body, s_tir.SBlock) or _contains(block.body, tirx.For):
        return None
    loops: dict[int, dict[Expr, Index]] = {tirx.IterVar.DataPar: {}, tirx.IterVar.CommReduce: {}}
    for axis, value in zip(block.iter_vars, statement.iter_values, strict=True):
        if value in extents and axis.iter_type in loops and str(value.ty.dtype) == "int64":
            loops[axis.iter_type][value] = extents.pop(value)
        elif not isinstance(value, tirx.IntImm):
            return None
    spatial, reduced = loops.values()
    # A reduction without an initial value is not idempotent, and vectors may overlap.
    if extents or (reduced and block.init is None):
        return None
    values = {a.var: v for a, v in zip(block.iter_vars, statement.iter_values, strict=True)}
    init = None if block.init is None else substitute(block.init, values)
    body = _keeping_nan(substitute(block.body, values))
    written = {store.buffer for store in _contains(body, tirx.BufferStore)}
    if init is None and any(load.source in written for load in _contains(body, tvm.ir.TensorLoad)):
        return None
    return _Nest(spatial, reduced, init, body)


def _keeping_nan(statement: Any) -> Any:
    """Replace TIR's maximum and minimum of floats, which drop a NaN."""

    def replace(e: Expr) -> Expr:
        return tirx.Select(tirx.isnan(e.a), e.a, e) if scalar_type(e).startswith("float") else e

    return tvm_ffi.structural_map(statement, ((tirx.Max, tirx.Min), replace))


def _conditions(body: Any) -> list[Expr]:
    """The conditions of branches, and the comparisons of indices."""
    calls = [c for c in _contains(body, tvm.ir.Call) if "if_then_else" in getattr(c.op, "name", "")]
    branches = [c.args[0] for c in calls] + [s.condition for s in _contains(body, tirx.IfThenElse)]
    comparisons = _contains(body, (tirx.EQ, tirx.NE, tirx.LT, tirx.LE, tirx.GT, tirx.GE))
    return branches + [test for test in comparisons if not _contains(test, tvm.ir.TensorLoad)]


def _vectorises(body: Any, var: Expr) -> bool:
    """Whether accesses advance evenly with `var`, and no condition depends on it.

    Other loops are left to LLVM's vectoriser, as are those that call a function: TVM can lower
    only some of its intrinsics for vectors.
    """
    names = {
        getattr(call.op, "name", "").rpartition(".")[2] for call in _contains(body, tvm.ir.Call)
    }
    if names - {"if_then_else", "isnan"}:
        return False
    accesses = _contains(body, tvm.ir.TensorLoad) + _contains(body, tirx.BufferStore)
    for at in (at for access in accesses for at in access.indices):
        if var in set(symbols(at)) and not tvm.sym.detect_linear_equation(at, [var]):
            return False
    return var not in set(symbols(_conditions(body)))


def _emit(k: Kernel, nest: _Nest, machine: Machine) -> None:
    outer = {var: extent for var, extent in nest.spatial.items() if not is_one(extent)}
    values = {var: index(0) for var in nest.spatial}
    inner, size = outer.popitem() if outer else (tirx.Var("unused", "int64"), 1)
    vectorises = _vectorises(nest.body, inner)

    def statements(start: Index, lanes: int) -> None:
        def vectorised(statement: Any) -> None:
            with k.loop(lanes, tirx.ForKind.VECTORIZED) as lane:
                k.emit(substitute(statement, {**values, inner: index(start + lane)}))

        if nest.init is not None:
            vectorised(nest.init)
        with k.grid(list(nest.reduced.values())) as position:
            values.update(zip(nest.reduced, map(index, position), strict=True))
            vectorised(nest.body)

    def line(lanes: int) -> None:
        with k.loop(ceildiv(size, lanes)) as i:
            statements(vector_start(i, lanes, size), lanes)

    # The innermost of the outer loops stays a loop, which saves a division for each short line.
    middle = dict([outer.popitem()]) if len(outer) > 2 else {}

    def task(number: Index) -> None:
        position = [k.let(at) for at in unravel(number, list(outer.values()))]
        with k.grid(list(middle.values())) as rest:
            values.update(zip([*outer, *middle], map(index, position + rest), strict=True))
            if vectorises:
                by_width(k, machine, size, line)
            else:
                line(1)

    work = product([*nest.spatial.values(), *nest.reduced.values(), MEMORY_COST])
    k.parallel(product(list(outer.values())), task, work=work)


def _schedule(k: Kernel, function: Any, machine: Machine) -> Any:
    root = function.body
    if function.attrs.get(SCHEDULED):
        return function
    if not isinstance(root, s_tir.SBlockRealize):
        return _quiet(function)
    nests = [_read_nest(statement) for statement in tirx.stmt_list(root.block.body)]
    if root.block.iter_vars or root.block.match_buffers or None in nests:
        return _quiet(function)
    for buffer in root.block.alloc_buffers:
        k.emit(tirx.AllocBuffer(buffer))
    for nest in filter(None, nests):
        _emit(k, nest, machine)
    return function.with_body(k.body()).with_attr(SCHEDULED, True)


def _quiet(function: Any) -> Any:
    """Without the mark that TVM puts in a scatter, and then warns that it does not know."""

    def unmark(statement: Any) -> Any:
        return statement.body if statement.attr_key == "pragma_scope" else statement

    return function.with_body(tvm_ffi.structural_map(function.body, (tirx.AttrStmt, unmark)))


def schedule_the_rest(mod: tvm.IRModule, machine: Machine) -> tvm.IRModule:
    """Schedule each TIR function that is made of plain loop nests."""
    builder = relax.BlockBuilder(mod)
    for name, function in mod.functions_items():
        if isinstance(function, tirx.PrimFunc):
            builder.update_func(name, _schedule(Kernel(builder), function, machine))
    return tirx.transform.ConvertSSA()(builder.get())
