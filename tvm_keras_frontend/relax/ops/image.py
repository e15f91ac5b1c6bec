"""Resizing and rearranging images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from tvm import relax

from ...padding import dilated
from ..builder import current, emit, require_at_least, shape_expr
from ..errors import FreeSizeError, UnsupportedError
from ..sizes import larger, smaller
from ..values import Value
from .base import arithmetic, as_shape, floats, is_symbolic, operation, ops, tensor, to_numpy
from .windows import channels_last, is_channels_first, per_axis

Resizer = Callable[[np.ndarray, tuple[int, int]], Any]


@arithmetic("resize")
def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    import keras

    def reference(probe: np.ndarray, to: tuple[int, int]) -> Any:
        return keras.ops.image.resize(
            probe, to, interpolation, antialias, data_format="channels_last"
        )

    x, size = tensor(images), as_shape(size)
    dtype, first = x.dtype, is_channels_first(data_format)
    x = ops.moveaxis(x, -3, -1) if first else x
    if crop_to_aspect_ratio or pad_to_aspect_ratio:
        x = _to_aspect_ratio(x, size, fill_value if pad_to_aspect_ratio else None)
    result = resample(x, size, None if antialias else interpolation, reference)
    if interpolation == "nearest" or keras.backend.backend() == "torch":
        if "int" in dtype and interpolation != "nearest":
            result = ops.clip(ops.round(result), np.iinfo(dtype).min, np.iinfo(dtype).max)
        result = tensor(result, dtype)
    return ops.moveaxis(result, -1, -3) if first else result


def _to_aspect_ratio(x: Value, size: list[Any], fill: float | None) -> Value:
    """Crop around the centre, or pad with `fill`, to the proportions of `size`."""
    height, width = x.shape[-3:-1]
    wanted = (width * size[0] // size[1], height * size[1] // size[0])
    for axis, found, length in zip((x.ndim - 3, x.ndim - 2), (height, width), wanted):
        if fill is None:
            length = larger(smaller(found, length), 1)
            x = ops.window(x, axis, (found - length) // 2, length)
        else:
            margin = (larger(found, length) - found) // 2
            x = ops.shifted(x, axis, margin, found + 2 * margin, fill)
    return x


@arithmetic("resample")
def resample(images: Value, size: list[Any], method: str | None, reference: Resizer) -> Value:
    """Resize channels-last images as `reference` does.

    The backends agree on bilinear interpolation and on enlarging by repetition. They differ on
    the rest, but all of it is linear and separable, so its weights are read off `reference`.
    """
    if images.ndim == 3:
        return resample(images[None], size, method, reference)[0]
    x, found = floats(images), images.shape[1:3]
    if method == "bilinear":
        current().require_elements(*found)
        return emit(relax.op.image.resize2d(x.expr, shape_expr(size), layout="NHWC"))
    if method == "nearest" and all(new % old == 0 for new, old in zip(size, found)):
        return ops.repeat(ops.repeat(x, size[0] // found[0], 1), size[1] // found[1], 2)
    if is_symbolic((size, found)):
        raise FreeSizeError("resizing other than bilinear, or nearest by a whole factor,")

    def resized_rows(x: Value, old: int, new: int) -> Value:
        impulses = np.eye(old, dtype="float32")[None, :, None, :]
        weights = to_numpy(reference(impulses, (new, 1)))[0, :, 0, :]
        return _weighted_sums(ops.reshape(x, [batch, old, -1]), weights)

    # Rows are long and pixels are short, so the columns are resized as rows too.
    batch, channels = x.shape[0], x.shape[3]
    x = ops.swapaxes(resized_rows(x, found[0], size[0]), 1, 2)
    x = ops.reshape(resized_rows(x, found[1], size[1]), [batch, size[1] * channels, size[0]])
    return ops.reshape(ops.swapaxes(x, 1, 2), [batch, *size, channels])


def _weighted_sums(x: Value, weights: np.ndarray) -> Value:
    """Multiply the rows of `x` by a sparse matrix, reading only those that count."""
    taps = max(int(np.count_nonzero(weights, axis=1).max()), 1)
    positions = np.argsort(weights == 0, axis=1, kind="stable")[:, :taps]
    factors = np.take_along_axis(weights, positions, axis=1)
    first, *rest = (ops.take_in_range(x, positions[:, i], 1) * factors[:, [i]] for i in range(taps))
    return sum(rest, first)


@arithmetic("rgb_to_grayscale")
def rgb_to_grayscale(images: Any, data_format: str | None = None) -> Value:
    x, axis = tensor(images), _channel_axis(data_format)
    if x.shape[axis] != 3:
        raise UnsupportedError("`rgb_to_grayscale` of images without three channels")
    weights = np.reshape([0.2989, 0.5870, 0.1140], [3] + [1] * (-1 - axis))
    return tensor(ops.sum(x * weights, axis, keepdims=True), x.dtype)


@arithmetic("rgb_to_hsv")
def rgb_to_hsv(images: Any, data_format: str | None = None) -> Value:
    axis = _channel_axis(data_format)
    red, green, blue = ops.unstack(floats(images), 3, axis)
    value, spread = ops.max(images, axis), ops.ptp(images, axis)
    sectors = [green - blue, blue - red + 2 * spread]
    turn = ops.select([value == red, value == green], sectors, red - green + 4 * spread)
    hue = ops.divide_no_nan(turn, 6 * spread)
    saturation = ops.where(value > 0, spread / value, 0)
    return ops.stack([ops.where(hue < 0, hue + 1, hue), saturation, value], axis)


@arithmetic("hsv_to_rgb")
def hsv_to_rgb(images: Any, data_format: str | None = None) -> Value:
    axis = _channel_axis(data_format)
    hue, saturation, value = ops.unstack(floats(images), 3, axis)
    sector = hue % 1 * 6
    shares = abs(sector - 3) - 1, 2 - abs(sector - 2), 2 - abs(sector - 4)
    return ops.stack([value * (1 - saturation * (1 - ops.clip(x, 0, 1))) for x in shares], axis)


def _channel_axis(data_format: str | None) -> int:
    return -3 if is_channels_first(data_format) else -1


@operation("patches")
def patches(x: Value, sizes: Any, strides: Any, rates: Any) -> Value:
    """The windows of channels-last images: (batch, rows, columns, height, width, channels)."""
    for axis, size, stride, rate in reversed(list(zip((1, 2), sizes, strides, rates))):
        require_at_least(x.shape[axis], dilated(size, rate), f"axis {axis} of the input")
        count = (x.shape[axis] - dilated(size, rate)) // stride + 1
        x = ops.take_in_range(x, ops.arange(count)[:, None] * stride + np.arange(size) * rate, axis)
    return ops.swapaxes(x, 2, 3)


@operation("unfold")
def unfold(
    input: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Value:
    margins = [(0, 0), *((n, n) for n in per_axis(padding, 2)), (0, 0)]
    x = ops.pad(ops.moveaxis(input, 1, -1), margins)
    x = patches(x, *(per_axis(option, 2) for option in (kernel_size, stride, dilation)))
    batch, rows, columns = x.shape[:3]
    return ops.reshape(ops.transpose(x, [0, 5, 3, 4, 1, 2]), [batch, -1, rows * columns])


@operation("depth_to_space")
@channels_last
def depth_to_space(x: Value, block_size: int) -> Value:
    batch, rows, columns, _ = x.shape
    x = ops.swapaxes(ops.reshape(x, [batch, rows, columns, block_size, block_size, -1]), 2, 3)
    return ops.reshape(x, [batch, rows * block_size, columns * block_size, -1])


@operation("space_to_depth")
@channels_last
def space_to_depth(x: Value, block_size: int) -> Value:
    batch, height, width, channels = x.shape
    rows, columns = height // block_size, width // block_size
    x = ops.reshape(x, [batch, rows, block_size, columns, block_size, channels])
    return ops.reshape(ops.swapaxes(x, 2, 3), [batch, rows, columns, -1])
