"""Send the functions of Keras 3's backend to `ops` when their arguments hold Values."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...graph import flatten
from .. import ops
from ..errors import UnsupportedError
from ..ops.control_flow import HIGHER_ORDER
from ..values import Value
from . import tf_graph
from .patching import Patches
from .purity import refuse_random

_FAMILIES = ("core", "numpy", "nn", "math", "linalg", "image", "random")
# These may return their argument itself, and with it the mask that Keras has attached to it.
_KEEP_IDENTITY = ("cast", "convert_to_tensor", *HIGHER_ORDER)


def backend_functions(keras: Any) -> Iterator[tuple[str, str, Callable[..., Any]]]:
    """The family, name and function of each operation of Keras's backend."""
    for module_name, module in _backend_modules(keras).items():
        family = module_name.rpartition(".")[2]
        for name, function in inspect.getmembers(module, inspect.isfunction):
            origin = function.__module__ or ""  # a decorator of JAX's may have replaced it
            is_imported = origin.startswith("keras.") and origin != module_name
            if family in _FAMILIES and not (is_imported or name.startswith(("_", "seed_dtype"))):
                yield family, name, function


def _backend_modules(keras: Any) -> dict[str, Any]:
    home = f"keras.src.backend.{keras.backend.backend()}"
    return {name: module for name, module in sys.modules.copy().items() if name.startswith(home)}


def redirect_backend(patches: Patches, keras: Any) -> None:
    """Keras offers no way to add a backend to a running process, so its own is wrapped."""
    handlers = {
        id(function): refuse_random if family == "random" else functools.partial(_dispatch, name)
        for family, name, function in backend_functions(keras)
    }
    # The classes of some operations keep their backend function as an attribute.
    owners = [sys.modules["keras.src.backend"], *_backend_modules(keras).values()]
    owners += _subclasses(keras.Operation)
    for owner in owners:
        for name, member in vars(owner).copy().items():
            key = id(member.__func__ if isinstance(member, staticmethod) else member)
            if key in handlers:
                patches.wrap(owner, name, handlers[key])

    for tensor_class in {keras.Variable, type(keras.ops.zeros(1))} - {np.ndarray}:
        patches.wrap(tensor_class, "__getitem__", functools.partial(_dispatch, "get_item"))


def _subclasses(cls: Any) -> set[type]:
    return {x for child in cls.__subclasses__() for x in (child, *_subclasses(child))}


def _dispatch(name: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not ops.is_symbolic((args, kwargs)) and (name not in HIGHER_ORDER or tf_graph.is_tracing()):
        return original(*args, **kwargs)
    if name not in ops.OPERATIONS:
        raise UnsupportedError(f"the operation `{name}` has no conversion")
    result = ops.OPERATIONS[name](*args, **kwargs)
    is_argument = isinstance(result, Value) and any(result is x for x in flatten((args, kwargs)))
    return Value(result.expr) if is_argument and name not in _KEEP_IDENTITY else result
