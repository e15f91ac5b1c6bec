"""Framing and Fourier transforms, as matrix products that the CPU pipeline can replace."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..builder import compute, require_at_least
from ..errors import UnsupportedError
from ..scan import call_as_function
from ..tags import OPERATION
from ..values import Value
from .base import arithmetic, floats, operation, ops, tensor, to_numpy

LONGEST_TRANSFORM = 8192  # its matrix takes 256 MiB
_LONG, _FEWEST_ROWS = 64, 4


@operation("extract_sequences")
def extract_sequences(x: Any, sequence_length: int, sequence_stride: int) -> Value:
    x = tensor(x)
    require_at_least(x.shape[-1], sequence_length, "the length of the signal")
    frames = (x.shape[-1] - sequence_length) // sequence_stride + 1

    def element(index: list[Any], data: Any) -> Any:
        return data(*index[:-2], index[-2] * sequence_stride + index[-1])

    return compute("frames", [*x.shape[:-1], frames, sequence_length], element, x)


def _basis(length: int, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The real and imaginary parts of a corner of the transform's matrix."""
    if length > LONGEST_TRANSFORM:
        raise UnsupportedError(f"a Fourier transform of more than {LONGEST_TRANSFORM} points")
    angles = np.outer(range(rows), range(columns)) % length * (-2 * np.pi / length)
    return np.cos(angles), np.sin(angles)


def _with_length(x: Value, length: int) -> Value:
    """`x` with zeros after it on its last axis, up to `length`."""
    return ops.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, length - x.shape[-1])])


def _transform(x: Value, length: int, window: Any = None) -> tuple[Value, Value]:
    """The real and imaginary parts, for `x` times `window`, padded with zeros to `length`."""
    rows = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    bins = length // 2 + 1
    if length < _LONG or rows < _FEWEST_ROWS:
        cos, sin = _basis(length, x.shape[-1], bins)
        weights = 1.0 if window is None else window[:, None]
        return ops.matmul(x, cos * weights), ops.matmul(x, sin * weights)

    def body(values: list[Value]) -> Value:
        return ops.concatenate(_in_two_stages(values[0], rows, length // rows), -1)

    x = _with_length(x if window is None else x * window, length)
    (both,) = call_as_function("rfft", body, [x], {OPERATION: "rfft"})
    return both[..., :bins], both[..., bins:]


def _whole_spectrum(real: Value, imaginary: Value, length: int) -> tuple[Value, Value]:
    """The bins of `rfft`, and after them their conjugates in the opposite order."""
    frequencies = np.arange(length)
    opposite = -frequencies % length
    bins, signs = np.minimum(frequencies, opposite), np.sign(opposite - frequencies)
    real, imaginary = (ops.take_in_range(part, bins, part.ndim - 1) for part in (real, imaginary))
    return real, imaginary * signs.astype(float)


def _spectrum(x: Value) -> tuple[Value, Value]:
    length = int(x.shape[-1])
    return _whole_spectrum(*_transform(x, length), length)


def _in_two_stages(x: Value, rows: int, columns: int) -> tuple[Value, Value]:
    """One step of Cooley and Tukey's algorithm: down the columns of a table, then along its rows.

    Frequency `k` comes from row `k % rows` of the first stage.
    """
    outer, length, count = x.shape[:-1], rows * columns, columns // 2 + 1
    cos, sin = (
        part.reshape(count, rows, columns).transpose(1, 2, 0)
        for part in _basis(length, count * rows, columns)
    )
    down = np.stack(_basis(rows, rows, rows), 1).reshape(2 * rows, rows)
    halfway = ops.matmul(tensor(down, x.dtype), ops.reshape(x, [-1, rows, columns]))
    halfway = ops.swapaxes(ops.reshape(halfway, [-1, rows, 2 * columns]), 0, 1)
    both = ops.matmul(halfway, np.block([[cos, sin], [-sin, cos]]))
    both = ops.reshape(ops.moveaxis(both, 0, -1), [*outer, 2, count * rows])
    return both[..., 0, : length // 2 + 1], both[..., 1, : length // 2 + 1]


@arithmetic("fft")
def fft(x: Any) -> tuple[Value, Value]:
    (a, b), (c, d) = (_spectrum(floats(part)) for part in x)
    return a - d, b + c


@arithmetic("fft2")
def fft2(x: Any) -> tuple[Value, ...]:
    for _ in range(2):
        x = tuple(ops.swapaxes(part, -1, -2) for part in fft(x))
    return x


@arithmetic("ifft2")
def ifft2(x: Any) -> tuple[Value, ...]:
    """Swapping the real and imaginary parts, before and after, inverts the transform."""
    return tuple(part / math.prod(part.shape[-2:]) for part in fft2(x[::-1])[::-1])


@arithmetic("irfft")
def irfft(x: Any, fft_length: int | None = None) -> Value:
    length = int(fft_length or 2 * (x[0].shape[-1] - 1))
    bins = length // 2 + 1
    real, imaginary = (_with_length(floats(part)[..., :bins], bins) for part in x)
    # Hartley's transform, the real part of Fourier's less the imaginary one, is its own inverse.
    hartley = ops.subtract(*_whole_spectrum(real, imaginary, length))
    return ops.subtract(*_spectrum(hartley)) / length


@arithmetic("correlate")
def correlate(x1: Any, x2: Any, mode: str = "valid") -> Value:
    x1, x2 = floats(x1), floats(x2)
    width = int(x2.shape[0])
    require_at_least(x1.shape[0], width, "the length of the first signal")
    margins = {"valid": (0, 0), "same": (width // 2, (width - 1) // 2), "full": (width - 1,) * 2}
    return extract_sequences(ops.pad(x1, [margins[mode]]), width, 1) @ x2


@arithmetic("rfft")
def rfft(x: Any, fft_length: int | None = None) -> tuple[Value, Value]:
    x = floats(x)
    length = int(fft_length or x.shape[-1])
    return _transform(x[..., :length], length)


@arithmetic("stft")
def stft(
    x: Any,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> tuple[Value, Value]:
    x = floats(x)
    if center:
        x = ops.pad(x, [(0, 0)] * (x.ndim - 1) + [(fft_length // 2,) * 2], "reflect")
    if isinstance(window, str):
        window = {"hann": np.hanning, "hamming": np.hamming}[window](sequence_length + 1)[:-1]
    if window is None:
        window = np.ones(fft_length)
    margin = fft_length - len(window)
    window = np.pad(to_numpy(window), (margin // 2, margin - margin // 2))
    return _transform(extract_sequences(x, fft_length, sequence_stride), fft_length, window)
