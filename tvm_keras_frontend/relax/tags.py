"""Attributes that say what a portable function computes, so that faster code can replace it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from ..cells import Kind, MaskedOutput

ELEMENTWISE = "keras.elementwise"
"""On a TIR function of one tensor: the name of the Relax operator that it is more exact than."""
OPERATION = "keras.operation"
"""On a Relax function of one tensor, which works along its last axis.

"rfft" gives the real parts and then the imaginary ones. "top_k" gives the first positions of a
stable descending sort.
"""
RECURRENCE = "keras.recurrence"
_LOOP = "keras.loop"

ACTIVATIONS = (
    *("linear", "relu", "sigmoid", "tanh", "hard_sigmoid", "hard_sigmoid_keras2"),
    *("elu", "gelu", "selu", "silu", "softplus", "softsign"),
)
"""The activations that a `Recurrence` can name."""


@dataclass(frozen=True)
class Recurrence:
    """What a Relax function computes, stored as its attribute `RECURRENCE`.

    The function runs one cell over `x`, of shape (batch, steps, features), in one or two
    directions. A second direction has weights of the same shapes and reads the steps in the
    opposite order. The function returns a tuple: the directions' outputs side by side, in the
    first direction's order, and then, if `return_states`, each direction's final states.
    """

    kind: Kind
    reset_after: bool
    activation: str
    recurrent_activation: str
    backwards: bool
    masked_output: MaskedOutput
    return_sequences: bool
    return_states: bool
    directions: int
    arguments: tuple[str, ...]
    """The role of each tensor argument: "x", "mask", "state", or a weight of `cells.Cell`.

    Weights and initial states occur once for each direction. A missing one is zero.
    """

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Recurrence:
        fields = json.loads(text)
        return cls(**fields | {"arguments": tuple(fields["arguments"])})


@dataclass(frozen=True)
class Loop:
    """Describes a function `(positions, *carried, *unchanged, sizes) -> (*carried, [collected])`.

    For each position in turn it calls `step`, which has the same parameters but one position. If it
    `collects`, its last result is the first carried tensor after each step, along axis 1.
    """

    step: str
    carried: int
    collects: bool

    def attributes(self) -> dict[str, str]:
        return {_LOOP: json.dumps(asdict(self))}

    @classmethod
    def of(cls, function: Any) -> Loop | None:
        text = function.attrs.get(_LOOP)
        return cls(**json.loads(str(text))) if text else None
