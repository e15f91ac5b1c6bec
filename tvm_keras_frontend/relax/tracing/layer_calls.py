"""What happens when a layer is called during an import."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tvm import relax

from ...graph import (
    dtype_name,
    flatten,
    map_structure,
    overridden_methods,
)
from .. import ops
from ..builder import backend_name, building, current, emit, parameter
from ..errors import ForeignCallError, ShapeError, UnsupportedError
from ..registry import BUILT_IN, REGISTERED, Converter
from ..sizes import Size, rejected_sizes
from ..values import Value
from . import purity, tf_graph
from .backend import redirect_backend
from .patching import Patches

_one_import_at_a_time = threading.RLock()


class _Abandoned(BaseException):
    """A layer was refused and the shapes of its outputs are unknown, so its caller cannot go on."""


@contextlib.contextmanager
def tracing(keras: Any, model: Any) -> Iterator[None]:
    """Prepare a Keras package to run on Values in this thread; other threads see no change."""
    importlib.import_module("..layers", __package__)
    with _one_import_at_a_time, Patches() as patches:
        _keep_error_texts(patches, keras)
        purity.guard(patches, model)
        if _is_keras_3(keras):
            redirect_backend(patches, keras)
            patches.wrap(keras.layers.Layer, "_maybe_build", _build_layer)
            patches.wrap(keras.layers.Layer, "_assert_input_compatibility", _check_inputs)
        patches.wrap(keras.layers.Layer, "__call__", _call_layer)
        for name in ("add_loss", "add_metric"):
            patches.wrap(keras.layers.Layer, name, lambda *args, **kwargs: None)
        for name, function in BUILT_IN.items():
            if hasattr(keras.layers, name):
                handler = functools.partial(_built_in, function)
                patches.wrap(getattr(keras.layers, name), "call", handler)
        for layer_class, function in REGISTERED.items():
            patches.wrap(layer_class, "call", functools.partial(_registered, function))
        yield


def _keep_error_texts(patches: Patches, keras: Any) -> None:
    """Stop Keras from rewriting the exceptions that pass through a layer."""
    if not _is_keras_3(keras):
        utilities = importlib.import_module(f"{keras.__name__}.src.utils.traceback_utils")
        patches.wrap(utilities, "inject_argument_info_in_traceback", lambda _, call, **__: call)
    elif keras.config.is_traceback_filtering_enabled():
        keras.config.disable_traceback_filtering()
        patches.callback(keras.config.enable_traceback_filtering)


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a layer, an activation or any other function of the model's Keras on Values."""
    builder = current()
    if not _is_keras_3(builder.keras):
        return tf_graph.trace(function, args, kwargs)
    restore = builder.checkpoint()
    try:
        return function(*args, **kwargs)
    except ShapeError:
        raise
    except Exception as error:
        if sizes := rejected_sizes(error):
            builder.unify(*sizes)
        is_final = isinstance(error, UnsupportedError) and not isinstance(error, ForeignCallError)
        if is_final or backend_name() != "tensorflow":
            raise
    # Perhaps it calls TensorFlow itself.
    restore()
    return tf_graph.trace(function, args, kwargs)


def attempt(
    layer: Any, name: str, convert: Callable[[], Any], substitute: Callable[[], Any]
) -> Any:
    """Convert a layer. If that fails, note why and go on with the result of `substitute`."""
    builder = current()
    builder.layers.append((layer, name))
    try:
        with purity.observing(layer, name):
            return convert()
    except _Abandoned:
        pass
    except ShapeError:
        if not builder.refusals:  # otherwise the guessed shape of a substitute may be at fault
            raise
    except Exception as error:
        reason = str(error)
        if not isinstance(error, UnsupportedError):
            first_line = reason.strip().partition("\n")[0]
            reason = f"it cannot run on symbolic tensors ({type(error).__name__}: {first_line})"
        builder.refuse(layer, name, reason, error)
    finally:
        builder.layers.pop()
    return substitute()


def stand_in(tensor: Any, inputs: Sequence[Any] = ()) -> Value:
    """A Value shaped like a symbolic tensor of Keras, in a module that will not be finished."""
    batches = [x.shape[0] for x in inputs if isinstance(x, Value) and x.ndim]
    shape: list[Any] = [
        n if isinstance(n, int) else Size.free("unknown") for n in tensor.shape or ()
    ]
    if batches and shape and isinstance(shape[0], Size):
        shape[0] = batches[0]
    dtype = dtype_name(tensor.dtype)
    numeric = dtype.startswith(("bool", "int", "uint", "float", "bfloat"))
    value = Value(parameter("refused", shape, dtype if numeric else "uint8"))
    value.dtype = dtype
    return value


def _call_layer(original: Callable[..., Any], layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if tf_graph.is_tracing():
        return tf_graph.call_on_values(
            functools.partial(_call_layer, original, layer), args, kwargs
        )
    builder = current()
    values = [x for x in flatten((args, kwargs)) if isinstance(x, Value)]

    def convert() -> Any:
        if any(x.dtype == "string" for x in values):
            raise UnsupportedError("it works on strings")
        return run(functools.partial(original, layer), *args, **kwargs)

    def substitute() -> Any:
        try:
            with building(None):
                symbols = _symbols(builder.keras, (args, kwargs))
                outputs = layer(*symbols[0], **symbols[1])
            return map_structure(lambda x: stand_in(x, values), outputs)
        except Exception:
            raise _Abandoned from None

    # The graph's own calls come with their names; the model's name is left out of all names.
    outer, name = builder.layers[-1]
    if outer is not layer:
        name = f"{name}/{layer.name}" if len(builder.layers) > 1 else layer.name
    return attempt(layer, name, convert, substitute)


def _build_layer(original: Callable[..., Any], layer: Any, call_spec: Any) -> None:
    """A layer that has not been called yet makes its weights from shapes with None for a Size."""
    if not layer.built:
        keras, call_spec = current().keras, copy.copy(call_spec)
        with building(None):
            for name in ("tensor_arguments_dict", "arguments_dict", "first_arg"):
                setattr(call_spec, name, _symbols(keras, getattr(call_spec, name)))
            original(layer, call_spec)


def _check_inputs(original: Callable[..., Any], layer: Any, inputs: Any) -> None:
    try:
        original(layer, _symbols(current().keras, inputs) if layer.input_spec else inputs)
    except ValueError as error:
        raise ShapeError(str(error)) from None


def _symbols(keras: Any, structure: Any) -> Any:
    """Keras's own symbolic tensors in the place of Values."""

    def symbol(x: Any) -> Any:
        if not isinstance(x, Value):
            return x
        shape = [None if isinstance(size, Size) else size for size in x.shape]
        if _is_keras_3(keras):
            return keras.KerasTensor(shape, x.dtype)
        return keras.Input(batch_shape=shape, dtype=x.dtype)

    return map_structure(symbol, structure)


def _built_in(
    function: Converter, original: Callable[..., Any], layer: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """A subclass that overrides `call` gets here only by calling its parent's."""
    traced = tf_graph.is_tracing()
    changed = overridden_methods(layer) - {"call", "__call__", "compute_mask"}
    if changed or not (traced or ops.is_symbolic((args, kwargs))):
        return original(layer, *args, **kwargs)
    _, (_, first), *rest = (
        inspect.signature(original).bind(layer, *args, **kwargs).arguments.items()
    )
    return _convert(functools.partial(function, layer), (first,), dict(rest))


def _registered(
    function: Converter, original: Callable[..., Any], layer: Any, /, *args: Any, **kwargs: Any
) -> Any:
    def convert(*args: Any, **kwargs: Any) -> Any:
        results = function(layer, *args, **kwargs)
        return map_structure(lambda x: emit(x) if isinstance(x, relax.Expr) else x, results)

    if not (tf_graph.is_tracing() or ops.is_symbolic((args, kwargs))):
        return original(layer, *args, **kwargs)
    return _convert(convert, args, kwargs)


def _convert(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if tf_graph.is_tracing():
        return tf_graph.call_on_values(function, args, kwargs, constants_too=True)
    return function(*args, **kwargs)


def _is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")
