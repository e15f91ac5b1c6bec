"""Keep the memory of a module with symbolic shapes bounded."""

from __future__ import annotations

from typing import Any

import tvm
from tvm import relax

from .indices import bit_length, index
from .shapes import is_static


@relax.expr_functor.mutator
class _RoundUp(relax.PyExprMutator):
    def visit_call_(self, call: Any) -> Any:
        if getattr(call.op, "name", "") != "relax.memory.alloc_storage":
            return call
        size, *rest = call.args
        if not isinstance(size, relax.ShapeExpr) or is_static(*size.values):
            return call
        rounded = relax.ShapeExpr([index(1) << bit_length(value - 1) for value in size.values])
        return relax.Call(call.op, [rounded, *rest], call.attrs, call.ty_args)


def round_up_allocations(mod: tvm.IRModule) -> tvm.IRModule:
    """Round symbolic allocations up to powers of two. Pages that are never touched cost nothing.

    The virtual machine keeps each block that it frees, for requests of exactly that size. Without
    this, it would keep a set of blocks for every batch size and length that it has seen.
    """
    mod = mod.clone()
    for name, function in mod.functions_items():
        if isinstance(function, relax.Function):
            mod[name] = _RoundUp(mod).visit_expr(function)
    return mod
