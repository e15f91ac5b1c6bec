"""What a layer's own Python code can change: the attributes, globals and generators it names."""

from __future__ import annotations

import collections
import contextlib
import dis
import functools
import itertools
import random
import site
import sys
import types
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from ...graph import inherits, overridden_methods
from ..ops import to_numpy
from ..sizes import Size
from ..values import Value

_LIBRARIES = sys.stdlib_module_names | {
    *("jax", "jaxlib", "keras", "numpy", "scipy", "tensorflow", "tf_keras", "torch"),
    *("tvm", "tvm_ffi", "tvm_keras_frontend"),
}
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages())
# Where Keras finds code to run: in a layer, and in the parts that are converted along with it.
_PARTS = ("cell", "cells", "forward_layer", "backward_layer")
_ENTRIES = ("call", "__call__", "function", "arguments", "activation", "recurrent_activation")
_LOADS = ("LOAD_ATTR", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_PLAIN = (int, float, complex, str, bytes, types.NoneType, np.generic, itertools.count)


class PythonState:
    """A snapshot, found by following the names that the layer's code reads.

    Installed packages other than the layer's own are not followed; a second trace checks those.

    Attributes:
        has_code: Whether the layer runs any code from outside Keras and its backends.
        contents: A summary of each thing that can change, by its path.
        generators: The paths of random number generators.
        values: The Values that are held.
    """

    def __init__(self, layer: Any) -> None:
        self.has_code = False
        self.contents: dict[str, Any] = {}
        self.generators: set[str] = set()
        self.values: list[Value] = []
        self._names = {*_ENTRIES, *_PARTS, *overridden_methods(layer)}
        self._packages: set[str] = set()
        self._namespaces: dict[int, tuple[str, Mapping[str, Any], set[str]]] = {}
        self._seen: dict[int, Any] = {id(sys.modules): sys.modules}
        self._enter("self", layer)
        while pending := list(self._newly_named()):
            for path, item in pending:
                with contextlib.suppress(Exception):  # a proxy may raise on any attribute
                    self._visit(path, item)

    def _newly_named(self) -> Iterator[tuple[str, Any]]:
        for prefix, namespace, done in self._namespaces.values():
            for name in sorted(self._names.intersection(namespace) - done):
                done.add(name)
                yield f"{prefix}.{name}".lstrip("."), namespace[name]

    def _enter(self, path: str, owner: Any) -> None:
        """Follow the attributes of an object or class from now on."""
        classes = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        for item in (owner, *filter(_is_users, classes)):
            where = path if item is owner else f"type({path})"
            self._namespaces.setdefault(id(item), (where, getattr(item, "__dict__", {}), set()))

    def _visit(self, path: str, item: Any) -> None:
        if isinstance(item, _PLAIN):
            self.contents[path] = repr(item)
        elif isinstance(item, (Value, Size)):
            self.contents[path] = "symbolic"
            self.values += [item] if isinstance(item, Value) else []
        elif (state := _generator_state(item)) is not None:
            self.contents[path] = state
            self.generators.add(path)
        elif isinstance(item, (type, types.ModuleType)):
            self._enter(path, item)
            if item is sys.modules.get("torch"):
                self._visit("torch.default_generator", vars(item)["default_generator"])
        elif hasattr(type(item), "__array__"):
            self.contents[path] = _checksum(item)
        elif id(item) not in self._seen:
            self._seen[id(item)] = item
            for part in self._parts(path, item):
                self._visit(*part)

    def _parts(self, path: str, item: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(item, Mapping):
            yield from ((f"{path}[{key!r}]", x) for key, x in list(item.items()))
        elif isinstance(item, (list, tuple, set, collections.deque)):
            yield from ((f"{path}[{i}]", x) for i, x in enumerate(list(item)))
        elif isinstance(item, types.FunctionType):
            yield from self._function_parts(path, item)
        elif isinstance(item, functools.partial):
            yield path, (item.func, item.args, item.keywords)
        elif isinstance(item, (property, staticmethod, classmethod)):
            yield path, item.fget if isinstance(item, property) else item.__func__
        elif isinstance(item, (types.MethodType, types.BuiltinMethodType)):
            yield path, item.__self__
            yield f"{path}()", getattr(item, "__func__", None)
        elif not inherits(item, "Layer") or path.rpartition(".")[2].startswith(_PARTS):
            self._enter(path, item)  # other layers answer for themselves when they are called

    def _function_parts(self, path: str, function: Any) -> Iterator[tuple[str, Any]]:
        yield f"{path}()", getattr(function, "__wrapped__", None)
        package = function.__globals__.get("__name__", "").partition(".")[0]
        if package in _LIBRARIES:
            return
        self.has_code = True
        if path.startswith(("self.", "type(self).")):
            self._packages.add(package)
        if package not in self._packages and function.__code__.co_filename.startswith(_INSTALLED):
            return  # from there, names lead through every package that is loaded
        read = _names_read(function.__code__)
        self._names.update(read)
        self._namespaces.setdefault(id(function.__globals__), ("", function.__globals__, set()))
        self._enter(path, function)
        yield f"{path}.__defaults__", function.__defaults__
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if name in read and cell != types.CellType():  # it is not empty
                yield name, cell.cell_contents


def _is_users(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] not in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _names_read(code: types.CodeType) -> list[str]:
    """What is only assigned, incremented or appended to is a log, which changes no result."""
    names = [x for x in code.co_consts if isinstance(x, str)]  # for `getattr`
    steps = list(dis.get_instructions(code))
    for before, step, after in zip([steps[0], *steps], steps, steps[1:]):
        is_logged = after.argval in ("append", "extend") or (
            before.opname == "COPY" and step.opname == "LOAD_ATTR"
        )
        if step.opname.startswith(_LOADS) and not is_logged:
            names.append(step.argval)
    inner = (x for x in code.co_consts if isinstance(x, types.CodeType))
    return names + [name for x in inner for name in _names_read(x)]


def _generator_state(item: Any) -> Any:
    if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
        return item.getstate()
    if isinstance(item, Generator):
        return repr(item.bit_generator.state)
    if isinstance(item, RandomState):
        return repr(item.get_state())
    if type(item).__name__ == "Generator" and not _is_users(type(item)):  # PyTorch's, TensorFlow's
        return _checksum(item.get_state() if hasattr(item, "get_state") else item.state)
    return None


def _checksum(tensor: Any) -> Any:
    try:
        return zlib.crc32(to_numpy(tensor).tobytes())
    except Exception:  # each backend has its own error for a tensor that has no value
        return "symbolic"
