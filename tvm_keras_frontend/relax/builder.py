"""The module being built: its operators, weights, states and run-time checks."""

from __future__ import annotations

import contextlib
import contextvars
import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tvm import relax, te, tirx

from .errors import ShapeError, UnsupportedError
from .sizes import Dim, Size, can_prove, same, to_tvm
from .values import Value

_current: contextvars.ContextVar[Builder | None] = contextvars.ContextVar("builder", default=None)


@dataclass
class State:
    """A tensor that a stateful layer keeps between calls: an extra input and output of `main`.

    A converter reads `value` and assigns the new state to it.
    """

    name: str
    initial: np.ndarray
    parameter: Any
    value: Value


class SameSizeFound(BaseException):
    """Two free sizes of the inputs must be equal, so the import starts again with one name.

    It is no `Exception`, so that it passes through the error handlers of Keras and of layers.
    """

    def __init__(self, keep: str, drop: str) -> None:
        super().__init__(keep, drop)
        self.keep, self.drop = keep, drop


class Builder:
    """Collects the body of `main`. `blocks` is Relax's own BlockBuilder."""

    def __init__(self, keras: Any, keep_params_in_input: bool = False) -> None:
        self.keras = keras  # the package that made the model
        self.blocks = relax.BlockBuilder()
        self.layers: list[tuple[Any, str]] = []  # being converted, with names; outermost first
        self.refusals: dict[tuple[str, str], tuple[str, Any]] = {}  # by name and class
        self.observations: list[Any] = []  # of the calls of user code; see `tracing.purity`
        self.checksums: list[int] | None = None  # of the constants in the innermost such call
        self.states: dict[Any, State] = {}
        self.weights: dict[Any, tuple[Any, np.ndarray]] = {}
        self.size_checks: dict[str, tuple[Any, str]] = {}
        self.value_checks: list[tuple[Any, str]] = []
        self.free_sizes: dict[str, Size] = {}
        self.merged_batches: list[Dim] = []  # batch * steps, inside each TimeDistributed
        self.keep_params = keep_params_in_input

    @property
    def layer_name(self) -> str:
        return self.layers[-1][1] if self.layers else ""

    @property
    def _in_main(self) -> bool:
        """False while a converter builds a function of its own, such as the step of a loop."""
        return len(self.blocks._func_stack) == 1

    @contextlib.contextmanager
    def main(self) -> Iterator[None]:
        with self.blocks.function("main", pure=False):
            try:
                yield
            except BaseException:
                self.blocks._end_block()  # TVM prints a warning about a block that is left open
                raise

    def constant(self, array: np.ndarray) -> Value:
        """A constant; a float array becomes a parameter if the caller asked for that."""
        if self.checksums is not None:
            self.checksums.append(zlib.crc32(array.tobytes()))
        if not (self.keep_params and self._in_main and array.ndim and array.dtype.kind == "f"):
            return Value(relax.const(tvm.runtime.tensor(array)))
        # A layer that is called twice has its weights once. Equal weights of two stay apart.
        owner = id(self.layers[-1][0]) if self.layers else None
        key = (owner, array.shape, array.dtype.name, hashlib.sha256(array.tobytes()).digest())
        if key not in self.weights:
            name = f"{self.layer_name}_weight_{len(self.weights)}"
            self.weights[key] = (parameter(name, array.shape, array.dtype.name), array)
        return Value(self.weights[key][0])

    def state(self, key: Any, name: str, initial: np.ndarray) -> State:
        """The state under `key`, such as `(id(layer), 0)`, which is made on first use."""
        if key not in self.states:
            variable = parameter(name, initial.shape, initial.dtype.name)
            self.states[key] = State(name, initial, variable, Value(variable))
        return self.states[key]

    def unify(self, a: Dim, b: Dim) -> None:
        """Start the import again if these sizes, which must be equal, are two of the inputs'."""
        names = [name for name, free in self.free_sizes.items() if same(free, a) or same(free, b)]
        if len(names) == 2:
            raise SameSizeFound(*names)

    def require_size(self, condition: Any, message: str) -> None:
        """Refuse inputs whose sizes break `condition`, a TVM expression: now, if that is known."""
        if can_prove(tirx.Not(condition)):
            raise ShapeError(self._located(message))
        if not can_prove(condition):
            self.size_checks.setdefault(str(condition), (condition, self._located(message)))

    def require_elements(self, *sizes: Dim) -> None:
        """Check that the free sizes in these are positive, where an index relies on that."""
        for size in sizes:
            for free in tirx.analysis.undefined_vars(to_tvm(size)):
                message = self._located(f"{free.name} is 0, and must be at least 1")
                self.size_checks.setdefault(str(free >= 1), (free >= 1, message))

    def require_all(self, condition: Value, message: str) -> None:
        """Make `main` raise in place of returning unless a boolean tensor is true throughout.

        The operators still run, so they must stay inside their buffers whatever it holds.
        """
        if not self._in_main:
            raise UnsupportedError(f"inside a recurrent cell there is no check for: {message}")
        failures = relax.op.astype(relax.op.logical_not(condition.expr), "int32")
        passed = relax.op.equal(relax.op.sum(failures), relax.const(0, "int32"))
        self.value_checks.append((self.blocks.emit(passed), self._located(message)))

    def refuse(self, layer: Any, name: str, reason: str, cause: Exception | None = None) -> None:
        """Note that a layer cannot be converted. Its first reason is kept."""
        self.refusals.setdefault((name, type(layer).__name__), (reason, cause))

    def _located(self, message: str) -> str:
        return f"Layer '{self.layer_name}': {message}"

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes what is added from now on, apart from unused operators."""
        states = {key: (state, state.value) for key, state in self.states.items()}
        size_checks, value_checks = dict(self.size_checks), list(self.value_checks)

        def restore() -> None:
            self.size_checks, self.value_checks = size_checks, value_checks
            self.states = {key: state for key, (state, _) in states.items()}
            for state, value in states.values():
                state.value = value

        return restore


@contextlib.contextmanager
def building(builder: Builder | None) -> Iterator[None]:
    """Make `builder` the current one. With None, Keras behaves as it does outside an import."""
    token = _current.set(builder)
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Builder:
    builder = _current.get()
    if builder is None:
        raise RuntimeError("A Value can be used only while its model is being imported")
    return builder


def backend_name() -> str:
    """The backend of the model's Keras, for the few cases in which their results differ."""
    return str(current().keras.backend.backend())


def is_building() -> bool:
    """Whether this thread is importing a model."""
    return _current.get() is not None


def parameter(name: str, shape: Sequence[Dim], dtype: str) -> Any:
    return relax.Var(name, relax.TensorType([to_tvm(size) for size in shape], dtype))


def shape_expr(shape: Sequence[Dim]) -> Any:
    return relax.ShapeExpr([to_tvm(size) for size in shape])


def emit(expr: Any) -> Value:
    """Add a Relax call that gives one tensor."""
    return Value(current().blocks.emit(expr))


def compute(name: str, shape: Sequence[Dim], element: Callable[..., Any], *inputs: Any) -> Value:
    """Add a tensor expression, for what Relax has no operator.

    `element(index, *inputs)` gives one element. It receives each Value as a TE tensor and each
    Size as an expression, and must not use other Sizes.
    """

    def describe(sizes: list[Any], *tensors: Any) -> Any:
        def body(*index: Any) -> Any:
            return element(list(index), *tensors)

        return te.compute(
            sizes, body, name=name, varargs_names=[f"i{k}" for k in range(len(sizes))]
        )

    sizes = [to_tvm(size) for size in shape]
    arguments = [x.expr if isinstance(x, (Value, Size)) else x for x in inputs]
    return Value(current().blocks.emit_te(describe, sizes, *arguments, primfunc_name_hint=name))


def require_at_least(size: Dim, least: Dim, what: str) -> None:
    if not isinstance(size, Size) and not isinstance(least, Size) and size >= least:
        return
    message = f"{what} is {size}, and must be at least {least}"
    current().require_size(to_tvm(size) >= to_tvm(least), message)


def match_size(x: Value, axis: int, size: Dim) -> Value:
    """`x` with `size` as the size of an axis. A model in which the two differ raises."""
    found = x.shape[axis]
    shape = list(x.shape)
    shape[axis] = size
    if same(found, size):
        # Relax does not know that free sizes are positive, so it may need the equality spelt out.
        spelling = x.expr.ty.shape.values[axis]
        if isinstance(size, Size) and not tvm.sym.Analyzer().can_prove_equal(spelling, size.expr):
            return emit(relax.op.reshape(x.expr, shape_expr(shape)))
        return x
    builder = current()
    builder.unify(found, size)
    message = f"axis {axis} of a tensor of shape {x.shape} must have size {size}"
    builder.require_size(tirx.EQ(to_tvm(found), to_tvm(size)), message)
    return compute("same_size", shape, lambda index, data: data(*index), x)
