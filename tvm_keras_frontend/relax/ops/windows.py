"""What convolution and pooling share: the data format, and padding that may depend on sizes."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from ...padding import axis_padding, before_then_after, dilated
from ..builder import current, require_at_least
from ..sizes import Size, larger
from ..values import Value
from .base import Operation, floats, ops

SPATIAL = {1: "W", 2: "HW", 3: "DHW"}


def is_channels_first(data_format: str | None) -> bool:
    """None is Keras's configured format."""
    return (data_format or current().keras.backend.image_data_format()) == "channels_first"


def channels_last(function: Operation) -> Operation:
    """Let a function of channels-last tensors take `data_format`, where `keras.ops` has it."""
    position = len(set(inspect.signature(function).parameters) - {"x", "dilation_rate"})

    def apply(inputs: Any, *args: Any, data_format: str | None = None, **kwargs: Any) -> Value:
        if len(args) > position:
            data_format, args = args[position], args[:position] + args[position + 1 :]
        x = floats(inputs)
        if not is_channels_first(data_format):
            return function(x, *args, **kwargs)
        return ops.moveaxis(function(ops.moveaxis(x, 1, -1), *args, **kwargs), -1, 1)

    return apply


def per_axis(option: Any, rank: int) -> list[Any]:
    return list(option) if isinstance(option, Sequence) else [option] * rank


def pad_for_windows(
    x: Value,
    mode: str,
    kernel: Sequence[int],
    strides: Sequence[int],
    dilation: Sequence[int],
    fill: float = 0.0,
) -> tuple[Value, list[int]]:
    """The input and the padding attribute for a Relax convolution or pooling.

    The attribute must be constant, so padding that depends on a free size is applied here.
    """
    pairs = []
    for axis, (extent, stride, rate) in enumerate(zip(kernel, strides, dilation), start=1):
        size, span = x.shape[axis], dilated(extent, rate)
        before, after = axis_padding(mode.lower(), size, extent, stride, rate, maximum=larger)
        if isinstance(before, Size) or isinstance(after, Size):
            require_at_least(size, 1, f"axis {axis} of the input")
            x = ops.shifted(x, axis, before, (size - 1) // stride * stride + span, fill)
            before = after = 0
        else:
            require_at_least(size, max(span - before - after, 1), f"axis {axis} of the input")
        pairs.append((before, after))
    return x, before_then_after(pairs)
