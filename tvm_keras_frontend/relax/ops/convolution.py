"""Convolutions of rank 1 to 3."""

from __future__ import annotations

from typing import Any

import numpy as np
from tvm import relax

from ...padding import before_then_after, dilated, transposed_cropping
from ..builder import emit
from ..errors import UnsupportedError
from ..values import Value
from .base import arithmetic, is_symbolic, ops, tensor, to_numpy
from .windows import SPATIAL, channels_last, pad_for_windows, per_axis

_LAST = "channels_last"


@arithmetic("conv")
@channels_last
def conv(
    x: Value, kernel: Any, strides: Any = 1, padding: str = "valid", dilation_rate: Any = 1
) -> Value:
    kernel, rank = tensor(kernel, x.dtype), x.ndim - 2
    strides, dilation = per_axis(strides, rank), per_axis(dilation_rate, rank)
    x, widths = pad_for_windows(x, padding, kernel.shape[:rank], strides, dilation)
    call = getattr(relax.op.nn, f"conv{rank}d")(
        x.expr,
        kernel.expr,
        strides,
        widths,
        dilation,
        groups=int(x.shape[-1]) // kernel.shape[-2],
        data_layout=f"N{SPATIAL[rank]}C",
        kernel_layout=f"{SPATIAL[rank]}IO",
    )
    return emit(call)


@arithmetic("depthwise_conv")
@channels_last
def depthwise_conv(
    x: Value, kernel: Any, strides: Any = 1, padding: str = "valid", dilation_rate: Any = 1
) -> Value:
    kernel = kernel if is_symbolic(kernel) else to_numpy(kernel)
    kernel = kernel.reshape([*kernel.shape[:-2], 1, -1])
    return conv(x, kernel, strides, padding, _LAST, dilation_rate)


@arithmetic("separable_conv")
@channels_last
def separable_conv(
    x: Value,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    dilation_rate: Any = 1,
) -> Value:
    spread = depthwise_conv(x, depthwise_kernel, strides, padding, _LAST, dilation_rate)
    return conv(spread, pointwise_kernel, data_format=_LAST)


@arithmetic("conv_transpose")
@channels_last
def conv_transpose(
    x: Value,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    dilation_rate: Any = 1,
) -> Value:
    """TVM lowers this only for channels-first data and no dilation, so both are arranged here."""
    if is_symbolic(kernel):
        raise UnsupportedError("a transposed convolution whose kernel is not constant")
    kernel, rank = to_numpy(kernel), x.ndim - 2
    strides, dilation = per_axis(strides, rank), per_axis(dilation_rate, rank)
    spans = [dilated(extent, rate) for extent, rate in zip(kernel.shape, dilation)]
    spread = np.zeros([*spans, *kernel.shape[rank:]], kernel.dtype)
    spread[tuple(slice(None, None, rate) for rate in dilation)] = kernel
    options = zip(kernel.shape, strides, dilation, per_axis(output_padding, rank))
    crops = [transposed_cropping(padding.lower(), *axis) for axis in options]
    call = getattr(relax.op.nn, f"conv{rank}d_transpose")(
        ops.moveaxis(x, -1, 1).expr,
        tensor(np.moveaxis(spread, [-1, -2], [0, 1]), x.dtype).expr,
        strides,
        before_then_after([(before, max(after, 0)) for before, after in crops]),
        [max(-after, 0) for _, after in crops],
    )
    return ops.moveaxis(emit(call), 1, -1)
