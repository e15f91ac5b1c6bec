"""Turn a traced module into the final one: with its run-time checks, and without dead code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tvm
from tvm import relax

from .builder import Builder


def finish(module: tvm.IRModule, builder: Builder) -> tvm.IRModule:
    """Put the checks of sizes before the body of `main`, and those of values after it."""
    main = module["main"]
    before, after = _block(builder.size_checks.values()), _block(builder.value_checks)
    body = relax.SeqExpr([before, *main.body.blocks, after], main.body.body)
    is_pure = not before.bindings and not after.bindings
    body = relax.BlockBuilder().normalize(body)
    main = relax.Function(main.params, body, main.ret_ty, is_pure, main.attrs)
    if builder.keep_params:
        weights = [tvm.runtime.tensor(array) for _, array in builder.weights.values()]
        main = main.with_attr({"num_input": len(main.params) - len(weights), "params": weights})
    module["main"] = main
    return relax.transform.DeadCodeElimination()(module)


def _block(checks: Iterable[tuple[Any, str]]) -> relax.BindingBlock:
    calls = [relax.BlockBuilder().normalize(_check(*check)) for check in checks]
    return relax.BindingBlock([relax.VarBinding(relax.Var("checked", x.ty), x) for x in calls])


def _check(condition: Any, message: str) -> Any:
    """Raise unless `condition` holds. assert_op calls into Python, so it runs only on failure."""
    text = message.replace("{", "{{").replace("}", "}}")
    failure = relax.op.assert_op(relax.const(False, "bool"), format=text)
    return relax.If(condition, relax.Tuple([]), failure)
