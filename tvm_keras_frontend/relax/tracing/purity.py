"""Refuse code whose results depend on more than its inputs and weights.

Tracing would freeze a random number or a counter as a constant. So a model with code of its own is
traced twice, as if for two calls in a row, and the second trace must repeat the first.
"""

from __future__ import annotations

import collections
import contextlib
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ...graph import flatten, is_keras_3
from ..builder import Builder, current
from ..errors import ForeignCallError, UnsupportedError
from ..registry import REGISTERED
from ..values import Value
from . import tf_graph
from .patching import Patches
from .python_state import PythonState

UNREPEATABLE = "it computes something else on each call"
_RANDOM = "it draws random numbers"


@dataclass
class Observation:
    """One call of a layer that has code of its own."""

    layer: Any
    name: str
    before: PythonState
    after: PythonState
    constants: list[int] = field(default_factory=list)


def guard(patches: Patches, model: Any) -> None:
    """Catch the effects that a second trace may not show, and clean up after the traces."""
    # An unseeded generator can give the same toss of a coin twice.
    patches.wrap(random, "_urandom", _refuse_entropy)
    if is_keras_3(model):
        metrics = {id(variable) for variable in model.metrics_variables}
        variable_class = sys.modules["keras"].Variable
        patches.wrap(variable_class, "assign", lambda _, x, new: _assign(metrics, x, new))
        if seeds := sys.modules.get("tensorflow.python.framework.random_seed"):
            patches.wrap(seeds, "get_seed", _refuse_eager_seed)
    for layer in model._flatten_layers():
        patches.callback(_restore_tensors, vars(layer), dict(vars(layer)))


def refuse_random(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    raise UnsupportedError(f"{_RANDOM} (`{original.__name__}`) at inference")


def _refuse_entropy(original: Callable[..., Any], count: int) -> bytes:
    raise UnsupportedError(f"{_RANDOM} (from an unseeded generator) at inference")


def _refuse_eager_seed(original: Callable[..., Any], seed: Any) -> Any:
    if tf_graph.is_tracing():  # the graph shows whether the results need the numbers
        return original(seed)
    raise ForeignCallError(f"{_RANDOM} (`tf.random`) at inference")


def _assign(metrics: set[int], variable: Any, value: Any) -> Any:
    if id(variable) not in metrics:
        raise UnsupportedError(f"it changes the variable '{variable.name}' at inference")
    return value


def _restore_tensors(attributes: dict[str, Any], before: dict[str, Any]) -> None:
    """Undo assignments such as `self.last_scores = scores`, which mean nothing after an import."""
    for name, item in list(attributes.items()):
        if item is not before.get(name) and any(map(_is_traced, flatten(item))):
            attributes[name] = before.get(name)


def _is_traced(x: Any) -> bool:
    return isinstance(x, Value) or type(x).__name__ == "SymbolicTensor"


@contextlib.contextmanager
def observing(layer: Any, name: str) -> Iterator[None]:
    """Note what a layer's own code changes, and which constants it puts into the module."""
    builder, before = current(), PythonState(layer)
    if not before.has_code and not isinstance(layer, tuple(REGISTERED)):
        yield
        return
    observation, outer = Observation(layer, name, before, before), builder.checksums
    builder.observations.append(observation)
    builder.checksums = observation.constants
    try:
        yield
    finally:
        builder.checksums = outer
        observation.after = PythonState(layer)


def expire_kept_values(builder: Builder) -> None:
    """Make the Values that layers hold on to raise if a later trace uses them."""
    for observation in builder.observations:
        for value in observation.after.values:
            value.expire()


def differences(first: Builder, second: Builder) -> Iterator[tuple[Any, str, str]]:
    """The layers that did not repeat themselves, each with its name and the reason."""
    earlier = collections.defaultdict(list)
    for observation in first.observations:
        earlier[id(observation.layer)].append(observation)
    for observation in second.observations:
        calls = earlier[id(observation.layer)]
        if calls and (reason := _difference(calls.pop(0), observation)):
            yield observation.layer, observation.name, reason


def _difference(first: Observation, second: Observation) -> str | None:
    before, after = second.before.contents, second.after.contents
    for path in before | after:
        # A cache changes only once, and an attribute that is overwritten ends the same each time.
        if after.get(path) not in (before.get(path), first.after.contents.get(path)):
            if path in second.after.generators:
                return f"{_RANDOM} (`{path}`) at inference"
            return f"it changes `{path}` on each call"
    return UNREPEATABLE if first.constants != second.constants else None
