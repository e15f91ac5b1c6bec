"""Run a compiled model on NumPy arrays. Nothing here needs Keras."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import tvm
import tvm.relax  # Registers the function that reports a failed check from inside a module.

from ..graph import map_structure
from . import archive
from .arrays import aligned, as_tensor, is_foreign
from .signature import Signature


class CompiledModel:
    """A compiled Keras model. Call it with NumPy arrays, as you would call the model.

    >>> compiled(x)
    >>> compiled(a, b), compiled([a, b]), compiled({"a": a, "b": b})

    Results are new arrays, which later calls leave alone. Calls from several threads take turns.

    Attributes:
        signature: The names, shapes and dtypes of the inputs, and the nesting of the outputs.
    """

    def __init__(
        self,
        module: Any,
        signature: Signature,
        states: Sequence[np.ndarray],
        weights: Sequence[np.ndarray],
        library: IO[bytes] | None = None,
    ) -> None:
        self.signature = signature
        self._module, self._weights, self._library = module, weights, library
        if library is not None:
            weakref.finalize(self, library.close)
        self._lock = threading.Lock()
        self._states = [aligned(state) for state in states]
        self._own_arguments = tuple(as_tensor(x) for x in (*self._states, *weights))
        self._checked: tuple[Any, ...] | None = None
        self._borrows = signature.any_alignment and not any(
            is_foreign(x.dtype) for x in signature.inputs
        )
        self._single = signature.output_structure == 0 and not states
        self._to_numpy: Callable[[Any], np.ndarray] = (
            np.from_dlpack if signature.fresh_outputs else _copy
        )
        if any(is_foreign(dtype) for dtype in signature.result_dtypes):
            self._to_numpy = tvm.runtime.Tensor.numpy
        self._main = _open(module, signature)

    def __call__(self, *inputs: Any) -> Any:
        with self._lock:
            if not self._are_ready(inputs):
                inputs = self._prepare(inputs)
            try:
                result = self._main(*inputs + self._own_arguments)
            except AssertionError as error:  # one of the module's own checks of its inputs
                raise ValueError(str(error)) from None
            return self._to_numpy(result) if self._single else self._unpack(result)

    def _are_ready(self, inputs: tuple[Any, ...]) -> bool:
        """Whether these are arrays like those of the call before, and need no copy."""
        found: tuple[Any, ...] = ()
        for x in inputs:  # A comprehension would add a tenth to the call of a small model.
            if type(x) is not np.ndarray or not x.flags.carray:
                return False
            found += x.shape, x.dtype
        return found == self._checked

    def _prepare(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        arrays = self.signature.check(inputs)
        if self._borrows:
            self._checked = tuple(item for x in arrays for item in (x.shape, x.dtype))
        return tuple(
            x if self._borrows and x.flags.carray else as_tensor(aligned(x)) for x in arrays
        )

    def _unpack(self, result: Any) -> Any:
        tensors = [result] if isinstance(result, tvm.runtime.Tensor) else result
        arrays = [self._to_numpy(tensors[i]) for i in range(len(tensors))]
        for state, new in zip(reversed(self._states), reversed(arrays)):
            state[...] = new
        structure = self.signature.output_structure
        return arrays[0] if structure == 0 else map_structure(arrays.__getitem__, structure)

    @property
    def states(self) -> list[np.ndarray]:
        """Copies of the states that stateful layers carry into the next call. Can be set."""
        with self._lock:
            return [state.copy() for state in self._states]

    @states.setter
    def states(self, values: Sequence[np.ndarray]) -> None:
        expected, given = ([(x.shape, x.dtype.name) for x in xs] for xs in (self._states, values))
        if given != expected:
            raise ValueError(f"Expected states like {expected}. Received: {given}")
        with self._lock:
            for state, value in zip(self._states, values):
                state[...] = value

    def reset_states(self) -> None:
        """Set the states of stateful layers to zero."""
        self.states = [np.zeros_like(state) for state in self._states]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its present states, to one file that `load` opens.

        Raises:
            RuntimeError: if there is no C compiler to link the code with.
        """
        target = Path(path)
        archive.require_destination(target)
        with self._lock:
            if self._library is not None:
                archive.write(target, self._library, self.signature, self._states, self._weights)
                return
            with archive.link(self._module) as library:
                archive.write(target, library, self.signature, self._states, self._weights)

    def __repr__(self) -> str:
        return f"<CompiledModel of {'; '.join(map(str, self.signature.inputs))}>"


def load(path: str | os.PathLike[str]) -> CompiledModel:
    """Open a model that `CompiledModel.save` wrote. This needs neither Keras nor a C compiler.

    The file holds machine code, which is run: load only files that you trust.
    """
    return CompiledModel(*archive.read(Path(path)))


def _open(module: Any, signature: Signature) -> Callable[..., Any]:
    """Make `main` ready to run. A model for another CPU can be saved, but raises when called."""
    obstacle = signature.platform.obstacle()

    def refuse(*_arguments: Any) -> None:
        raise RuntimeError(f"The model {obstacle}.")

    # A pool keeps a block of each size that it has seen, and free sizes bring many.
    allocator = "naive" if signature.has_free_sizes else "pooled"
    return refuse if obstacle else tvm.relax.VirtualMachine(module, tvm.cpu(), allocator)["main"]


def _copy(tensor: Any) -> np.ndarray:
    return np.from_dlpack(tensor).copy()
