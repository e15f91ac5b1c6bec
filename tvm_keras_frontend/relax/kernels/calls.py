"""The Relax side of a kernel: tensor types, signatures, and the bindings that calls go into."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tvm
from tvm import relax, s_tir

from .builder import Kernel
from .indices import Expr, Index, index, plain, symbols
from .shapes import Shape

Rewrite = Callable[[list[Any], Any], list[Any]]
"""From a sequence's bindings and its result, to new bindings."""
LARGE_WEIGHT = 1 << 16
"""Elements from which a weight is worth an array of its own."""


def is_weight(expr: Any) -> bool:
    """Whether an expression is a constant float32 tensor."""
    is_tensor = isinstance(expr, tvm.ir.GenericConst) and isinstance(expr.ty, relax.TensorType)
    return is_tensor and str(expr.ty.dtype) == "float32"


def tensor_of(ty: Any) -> tuple[Shape, str] | None:
    """The shape and dtype of a tensor, unless either is unknown or it is known to be empty."""
    if not isinstance(ty, relax.TensorType) or not isinstance(ty.shape, relax.ShapeExpr):
        return None
    shape = tuple(map(plain, ty.shape.values))
    if any(isinstance(dim, int) and dim <= 0 for dim in shape):
        return None
    return shape, str(ty.dtype)


def tensor_type(shape: Shape, dtype: str) -> Any:
    return relax.TensorType([index(dim) for dim in shape], dtype)


def as_callee(k: Kernel, outputs: int, dims: Sequence[Index]) -> tuple[Any, list[Expr]]:
    """Finish a kernel whose first parameters are its outputs, in the form that `call_tir` needs.

    Also returns the variables in `dims` that no tensor shows. They are passed after the inputs.
    """
    shown = {dim for buffer in k.params for dim in buffer.shape}
    dims = [*dims, *(dim for buffer in k.params for dim in buffer.shape)]
    sizes = [var for var in symbols([index(dim) for dim in dims]) if var not in shown]
    k.params = [*k.params[outputs:], *sizes, *k.params[:outputs]]
    return s_tir.renew_defs(k.finish()), sizes


def bind_call(
    function: Any, arguments: Sequence[Any], types: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """The bindings of a `call_tir`, and a variable for each of its results."""
    call, results = relax.call_tir(function, arguments, types), [relax.Var("lv", t) for t in types]
    if len(results) == 1:
        return [relax.VarBinding(results[0], call)], results
    whole = relax.Var("lv", relax.TupleType(types))
    items = [relax.VarBinding(x, relax.TupleGetItem(whole, i)) for i, x in enumerate(results)]
    return [relax.VarBinding(whole, call), *items], results


def bindings_of(sequence: Any) -> list[Any]:
    return [binding for block in sequence.blocks for binding in block.bindings]


def sequence_of(bindings: Sequence[Any], result: Any) -> Any:
    return relax.SeqExpr([relax.BindingBlock(bindings)], result)


def rewrite_sequences(function: Any, rewrite: Rewrite) -> Any:
    """Rewrite the body of a function, and those of its branches and inner functions."""

    def inside(binding: Any) -> Any:
        value = binding.value
        if isinstance(value, relax.If):
            branches = map(sequence, (value.true_branch, value.false_branch))
            return relax.VarBinding(binding.var, relax.If(value.cond, *branches))
        if isinstance(value, relax.Function):
            return relax.VarBinding(binding.var, rewrite_sequences(value, rewrite))
        return binding

    def sequence(old: Any) -> Any:
        return sequence_of(rewrite([*map(inside, bindings_of(old))], old.body), old.body)

    body = sequence(function.body)
    return relax.Function(function.params, body, function.ret_ty, function.is_pure, function.attrs)
