"""Plain functions of pointers and sizes, which TIR can call without any checks.

A module holds equal subroutines once, so code that several places need is compiled once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import s_tir, tirx

from .indices import Expr, index, symbols

SCHEDULED = "tirx.is_scheduled"
_INTERNAL = "keras.subroutine"


def is_buffer(parameter: Any) -> bool:
    return isinstance(parameter.ty, tirx.BufferType)


def prefetch(address: Expr, locality: int = 3) -> Any:
    """A statement that asks for a cache line, in L1 (3) or L2 (2). Any address will do."""
    flags = [tirx.const(flag, "int32") for flag in (0, locality, 1)]
    return tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", address, *flags))


def free_variables(body: Any) -> list[Expr]:
    """The parameters that a statement needs to become a subroutine."""
    used = tirx.analysis.undefined_vars(body)
    return list(dict.fromkeys([*used, *symbols([x.shape for x in used if is_buffer(x)])]))


def define(name: str, body: Any, parameters: Sequence[Expr]) -> tirx.PrimFunc:
    """A function of scalars, and of pointers to buffers that do not overlap."""
    pointers = {x: tirx.Var("data", "handle") for x in parameters if is_buffer(x)}
    # LLVM would move a load at a fixed offset into the caller, with TVM's claim that it aliases no
    # other buffer, and so lose the caller's store. Any other use of the pointer prevents that.
    body = tirx.SeqStmt([*(prefetch(x.data) for x in pointers), body]) if pointers else body
    statements = [
        *(tirx.DeclBuffer(x, data=tirx.reinterpret(x.data.ty, p)) for x, p in pointers.items()),
        # This keeps LLVM from inlining the body, and tells it that the buffers do not overlap.
        tirx.AttrStmt(index(0), "compute_scope", tvm.ir.StringImm(f"{name}_compute"), body),
        tirx.Return(tirx.const(0, "int32")),
    ]
    flags = dict.fromkeys(("tirx.noalias", SCHEDULED, _INTERNAL), True)
    function = tirx.PrimFunc(
        [pointers.get(x, x) for x in parameters],
        tirx.SeqStmt(statements),
        tvm.ir.PrimType("int32"),
        tvm.ir.make_node("ir.DictAttrs", **flags),
    )
    return s_tir.renew_defs(function)


def hide_subroutines(mod: tvm.IRModule) -> tvm.IRModule:
    """Take back the symbols that `AttachGlobalSymbol` gave them, which would make them packed."""
    mod = mod.clone()
    for name, function in mod.functions_items():
        if function.attrs.get(_INTERNAL):
            mod[name] = function.without_attr("global_symbol")
    return mod
