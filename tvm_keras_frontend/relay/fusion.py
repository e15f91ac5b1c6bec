"""Keep a reshape out of the kernel of the convolution or matrix product before it.

FuseOps means to do so itself. But where a tensor feeds two branches that meet again, it first joins
everything between, reshapes included, and then adds the product that one branch also reads. The
schedules then fail on a result of another rank.
"""

from __future__ import annotations

import enum
from typing import Any

import tvm
from tvm import relay
from tvm.relay.expr_functor import ExprMutator
from tvm.relay.op import OpPattern

# These become element-wise arithmetic before operators are fused.
_SIMPLIFIED = frozenset(["nn.batch_norm", "nn.dropout"])


class _Origin(enum.IntEnum):
    """What lies behind a value, through element-wise operators only."""

    OTHER = 0
    PRODUCT = 1
    PRODUCT_AND_BRANCH = 2


class _Separator(ExprMutator):
    def __init__(self) -> None:
        super().__init__()
        self._origins: dict[Any, _Origin] = {}

    def _origin(self, expr: Any) -> _Origin:
        source = expr.tuple_value if isinstance(expr, relay.TupleGetItem) else expr
        return self._origins.get(source, _Origin.OTHER)

    def _stopped(self, expr: Any) -> Any:
        exposed = self._origin(expr) == _Origin.PRODUCT_AND_BRANCH
        return relay.annotation.stop_fusion(self.visit(expr)) if exposed else self.visit(expr)

    def visit_function(self, function: Any) -> Any:
        return function

    def visit_call(self, call: Any) -> Any:
        if isinstance(call.op, tvm.ir.Op):
            name, pattern = call.op.name, call.op.get_attr("TOpPattern")
            if pattern == OpPattern.INJECTIVE or name == "expand_dims":
                return relay.Call(call.op, [*map(self._stopped, call.args)], call.attrs)
            if pattern == OpPattern.OUT_ELEMWISE_FUSABLE and name not in _SIMPLIFIED:
                self._origins[call] = _Origin.PRODUCT
            elif name in _SIMPLIFIED or pattern in (OpPattern.ELEMWISE, OpPattern.BROADCAST):
                origin = max(map(self._origin, call.args), default=_Origin.OTHER)
                computed = [x for x in call.args if isinstance(x, (relay.Call, relay.TupleGetItem))]
                self._origins[call] = (
                    _Origin.PRODUCT_AND_BRANCH if origin and len(computed) > 1 else origin
                )
        return super().visit_call(call)


def separate_reshapes(expr: relay.Expr) -> relay.Expr:
    """Stop fusion before each change of shape that FuseOps could put into a product's kernel."""
    separator = _Separator()
    relay.analysis.post_order_visit(expr, separator.visit)  # in this order nothing recurses
    return separator.visit(expr)
