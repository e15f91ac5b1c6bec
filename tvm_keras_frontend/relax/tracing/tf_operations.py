"""TensorFlow's graph operations in terms of `ops`. Each takes its attributes, then its inputs."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np

from ...padding import axis_padding
from .. import ops
from ..errors import UnsupportedError
from ..ops.base import Operation, as_shape, as_size, size_array
from ..ops.windows import pad_for_windows
from ..sizes import larger

# Those whose inputs are the arguments of a function of `ops`, in order.
_SAME_ARGUMENTS = """
    Abs=abs Acos=arccos Acosh=arccosh Add=add AddV2=add ArgMax=argmax ArgMin=argmin Asin=arcsin
    Asinh=arcsinh Atan=arctan Atan2=arctan2 Atanh=arctanh BitwiseAnd=bitwise_and
    BitwiseOr=bitwise_or BitwiseXor=bitwise_xor BroadcastTo=broadcast_to Ceil=ceil
    CheckNumerics=copy ClipByValue=clip Cos=cos Cosh=cosh DivNoNan=divide_no_nan Elu=elu
    EnsureShape=copy Equal=equal Erf=erf Erfc=erfc Exp=exp ExpandDims=expand_dims Expm1=expm1
    Floor=floor FloorDiv=floor_divide FloorMod=mod Greater=greater GreaterEqual=greater_equal
    Identity=copy IsFinite=isfinite IsInf=isinf IsNan=isnan Less=less LessEqual=less_equal Log=log
    Log1p=log1p LogSoftmax=log_softmax LogicalAnd=logical_and LogicalNot=logical_not
    LogicalOr=logical_or Maximum=maximum Minimum=minimum Mul=multiply Neg=negative
    NotEqual=not_equal OnesLike=ones_like Pad=pad Pow=power PreventGradient=copy Range=arange
    Rank=ndim RealDiv=divide Reciprocal=reciprocal Relu=relu Relu6=relu6 Reshape=reshape
    ReverseV2=flip Rint=round Roll=roll Round=round Rsqrt=rsqrt SelectV2=where Selu=selu
    Sigmoid=sigmoid Sign=sign Sin=sin Sinh=sinh Size=size Softmax=softmax Softplus=softplus
    Softsign=softsign Sqrt=sqrt Square=square StopGradient=copy Sub=subtract Tan=tan Tanh=tanh
    Tile=tile Transpose=transpose ZerosLike=zeros_like Cross=cross Invert=bitwise_invert
    LeftShift=left_shift RightShift=right_shift ScatterNd=scatter UnsortedSegmentMax=segment_max
    UnsortedSegmentMin=segment_min UnsortedSegmentProd=segment_prod UnsortedSegmentSum=segment_sum
"""


def _without_attributes(function: Operation) -> Operation:
    return lambda _, *inputs: function(*inputs)


def _reduction(function: Operation) -> Operation:
    return lambda a, x, axis: function(x, axis, a["keep_dims"])


def _matmul(first: str, second: str) -> Operation:
    def flipped(x: Any, flag: bool) -> Any:
        swap = ops.swapaxes if ops.is_symbolic(x) else np.swapaxes
        return swap(x, -1, -2) if flag else x

    return lambda a, x, y: ops.matmul(flipped(x, a[first]), flipped(y, a[second]))


def _strided_slice(a: Any, x: Any, begin: Any, end: Any, strides: Any) -> Any:
    key: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(*map(as_shape, (begin, end, strides)))):
        flags = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
        ellipsis, new, shrink, no_start, no_stop = (a[f"{flag}_mask"] >> i & 1 for flag in flags)
        span = slice(None if no_start else start, None if no_stop else stop, step)
        key.append(... if ellipsis else None if new else start if shrink else span)
    return ops.get_item(x, tuple(key))


def _slice(a: Any, x: Any, begin: Any, size: Any) -> Any:
    if isinstance(x, np.ndarray) and not ops.is_symbolic((begin, size)):
        return x[tuple(slice(i, None if n < 0 else i + n) for i, n in zip(begin, size))]
    return ops.slice(x, begin, size)


def _split_v(a: Any, x: Any, sizes: Any, axis: Any) -> Any:
    sizes, axis = as_shape(sizes), as_size(axis)
    sizes = [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return ops.split(x, list(itertools.accumulate(sizes[:-1])), axis)


def _gather(a: Any, x: Any, indices: Any, axis: Any = None) -> Any:
    batch = a["batch_dims"] + (indices.ndim if a["batch_dims"] < 0 else 0)
    axis = batch if axis is None else as_size(axis) % len(x.shape)
    if not batch and not ops.is_symbolic(indices):
        return ops.take(x, indices, axis)
    indices = ops.checked_indices(indices, x.shape[axis], "index")
    if not batch:
        return ops.take_in_range(x, indices, axis)
    inner, outer = indices.shape[batch:], indices.shape[:batch]
    flat = [*outer, *[1] * (axis - batch), -1, *[1] * (len(x.shape) - 1 - axis)]
    result = ops.take_along_axis(x, ops.reshape(indices, flat), axis)
    return ops.reshape(result, [*x.shape[:axis], *inner, *x.shape[axis + 1 :]])


def _gather_nd(a: Any, x: Any, indices: Any) -> Any:
    columns = zip(ops.unstack(ops.tensor(indices), axis=-1), x.shape)
    return ops.get_item(x, tuple(ops.checked_indices(i, size, "index") for i, size in columns))


def _patches(a: Any, x: Any) -> Any:
    sizes, strides, rates = (a[name][1:-1] for name in ("ksizes", "strides", "rates"))
    x, widths = pad_for_windows(x, a["padding"], sizes, strides, rates)
    x = ops.pad(x, [(0, 0), widths[::2], widths[1::2], (0, 0)])
    x = ops.patches(x, sizes, strides, rates)
    return ops.reshape(x, [*x.shape[:3], -1])


def _scan(function: Operation, neutral: int) -> Operation:
    def apply(a: Any, x: Any, axis: Any) -> Any:
        axis = as_size(axis) % x.ndim
        x = ops.flip(x, axis) if a["reverse"] else x
        x = ops.shifted(x, axis, 1, x.shape[axis], neutral) if a["exclusive"] else x
        return ops.flip(function(x, axis), axis) if a["reverse"] else function(x, axis)

    return apply


def _band_part(a: Any, x: Any, lower: Any, upper: Any) -> Any:
    x = x if as_size(lower) < 0 else ops.triu(x, -as_size(lower))
    return x if as_size(upper) < 0 else ops.tril(x, as_size(upper))


def _diagonal_matrices(a: Any, x: Any, k: Any, rows: Any, columns: Any, fill: Any) -> Any:
    if any(as_shape(k)) or any(as_size(size) != -1 for size in (rows, columns)):
        raise UnsupportedError("`tf.linalg.diag` other than for the main diagonal of a square")
    x = ops.tensor(x)
    return ops.where(ops.eye(x.shape[-1], dtype="bool"), x[..., None], fill)


def _reverse_sequence(a: Any, x: Any, lengths: Any) -> Any:
    axes = [a["batch_dim"], a["seq_dim"]]
    x = ops.moveaxis(x, axes, [0, 1])
    steps, lengths = ops.arange(x.shape[1]), ops.tensor(lengths)[:, None]
    source = ops.where(steps < lengths, lengths - 1 - steps, steps)
    return ops.moveaxis(
        ops.take_along_axis(x, source[(..., *[None] * (x.ndim - 2))], 1), [0, 1], axes
    )


def _batch_norm(a: Any, x: Any, scale: Any, offset: Any, mean: Any, variance: Any) -> Any:
    axis = 1 if _format(a) == "channels_first" else x.ndim - 1
    if a["is_training"]:
        mean, variance = ops.moments(x, [i for i in range(x.ndim) if i != axis])
    return ops.batch_normalization(x, mean, variance, axis, offset, scale, a["epsilon"])


def _select(a: Any, condition: Any, x: Any, y: Any) -> Any:
    condition = ops.tensor(condition)
    return ops.where(condition[(..., *[None] * (len(x.shape) - condition.ndim))], x, y)


def _format(a: Any) -> str:
    return "channels_first" if a["data_format"].startswith("NC") else "channels_last"


def _bias_add(a: Any, x: Any, bias: Any) -> Any:
    trailing = x.ndim - 2 if _format(a) == "channels_first" else 0
    return ops.add(x, bias.reshape([-1] + [1] * trailing))


def _spatial(a: Any, name: str) -> list[int]:
    return a[name][2:] if _format(a) == "channels_first" else a[name][1:-1]


def _window_options(a: Any) -> tuple[list[int], str, str]:
    if a["padding"] == "EXPLICIT":
        raise UnsupportedError("TensorFlow's explicit padding")
    return _spatial(a, "strides"), a["padding"], _format(a)


def _convolution(function: Operation) -> Operation:
    return lambda a, x, kernel: function(x, kernel, *_window_options(a), _spatial(a, "dilations"))


def _transposed_convolution(a: Any, shape: Any, kernel: Any, x: Any) -> Any:
    strides, padding, data_format = _window_options(a)
    rates, first = _spatial(a, "dilations"), 2 if data_format == "channels_first" else 1
    x = ops.conv_transpose(x, kernel, strides, "valid", None, data_format, rates)
    sizes = as_shape(shape)[first:]
    for i, (size, extent, stride, rate) in enumerate(zip(sizes, kernel.shape, strides, rates)):
        before, _ = axis_padding(padding.lower(), size, extent, stride, rate, maximum=larger)
        x = ops.shifted(x, first + i, -before, size, 0)
    return x


def _space_to_batch(a: Any, x: Any, blocks: Any, widths: Any) -> Any:
    blocks, rest = as_shape(blocks), x.shape[1 + len(blocks) :]
    x, end = ops.pad(x, [(0, 0), *size_array(widths), *[(0, 0)] * len(rest)]), 1 + 2 * len(blocks)
    sizes = [size // block for size, block in zip(x.shape[1:], blocks)]
    x = ops.reshape(x, [x.shape[0], *itertools.chain(*zip(sizes, blocks)), *rest])
    x = ops.moveaxis(x, list(range(2, end, 2)), list(range(len(blocks))))
    return ops.reshape(x, [-1, *sizes, *rest])


def _batch_to_space(a: Any, x: Any, blocks: Any, crops: Any) -> Any:
    blocks, rest = as_shape(blocks), x.shape[1 + len(blocks) :]
    sizes = [size * block for size, block in zip(x.shape[1:], blocks)]
    x, end = ops.reshape(x, [*blocks, -1, *x.shape[1:]]), 1 + 2 * len(blocks)
    x = ops.moveaxis(x, list(range(len(blocks))), list(range(2, end, 2)))
    kept = [slice(start, size - stop) for size, (start, stop) in zip(sizes, size_array(crops))]
    return ops.reshape(x, [x.shape[0], *sizes, *rest])[(slice(None), *kept)]


def _local_response(a: Any, x: Any) -> Any:
    radius = a["depth_radius"]
    squares = ops.pad(x * x, [(0, 0)] * 3 + [(radius, radius)])
    total = ops.sum(ops.extract_sequences(squares, 2 * radius + 1, 1), -1)
    return x / (a["bias"] + a["alpha"] * total) ** a["beta"]


def _scatter(reduction: str | None) -> Operation:
    return lambda a, x, indices, updates: ops.scatter_update(x, indices, updates, reduction)


def _pooling(function: Operation) -> Operation:
    def apply(a: Any, x: Any) -> Any:
        if np.prod(a["ksize"]) != np.prod(_spatial(a, "ksize")):
            raise UnsupportedError("pooling over the batch or the channels")
        return function(x, _spatial(a, "ksize"), *_window_options(a))

    return apply


def _resize(operation: str, method: str | None) -> Operation:
    def apply(a: Any, x: Any, size: Any) -> Any:
        import tensorflow as tf

        options = {name: a[name] for name in ("align_corners", "half_pixel_centers")}
        function = getattr(tf.raw_ops, operation)
        usual = a["half_pixel_centers"] and not a["align_corners"]
        reference = lambda probe, to: function(images=probe, size=to, **options)
        return ops.resample(x, as_shape(size), method if usual else None, reference)

    return apply


def _scale_and_translate(a: Any, x: Any, size: Any, scale: Any, translation: Any) -> Any:
    import tensorflow as tf

    if ops.is_symbolic((size, scale, translation)):
        raise UnsupportedError("resizing a free size other than bilinear or nearest")
    if np.any(translation) or not np.allclose(scale, np.divide(size, x.shape[1:3])):
        raise UnsupportedError("ScaleAndTranslate other than as a resize")
    reference = lambda probe, to: tf.image.resize(
        probe, to, a["kernel_type"], False, a["antialias"]
    )
    return ops.resample(x, as_shape(size), None, reference)


def _blocks(function: Operation) -> Operation:
    return lambda a, x: function(x, a["block_size"], _format(a))


TF_OPERATIONS: dict[str, Any] = {
    name: _without_attributes(ops.OPERATIONS[function])
    for name, function in (pair.split("=") for pair in _SAME_ARGUMENTS.split())
}
TF_OPERATIONS |= {
    name: _reduction(ops.OPERATIONS[name.lower()])
    for name in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
}
TF_OPERATIONS |= {
    "AddN": lambda a, *xs: functools.reduce(ops.add, xs),
    "AvgPool": _pooling(ops.average_pool),
    "AvgPool3D": _pooling(ops.average_pool),
    "BatchMatMulV2": _matmul("adj_x", "adj_y"),
    "BatchMatMulV3": _matmul("adj_x", "adj_y"),
    "BatchToSpaceND": _batch_to_space,
    "BiasAdd": _bias_add,
    "Cast": lambda a, x: ops.cast(x, a["DstT"]),
    "ConcatV2": lambda a, *inputs: ops.concatenate(inputs[:-1], inputs[-1]),
    "Conv2D": _convolution(ops.conv),
    "Conv2DBackpropInput": _transposed_convolution,
    "Conv3D": _convolution(ops.conv),
    "Cumprod": _scan(ops.cumprod, 1),
    "Cumsum": _scan(ops.cumsum, 0),
    "DepthToSpace": _blocks(ops.depth_to_space),
    "DepthwiseConv2dNative": _convolution(ops.depthwise_conv),
    "Einsum": lambda a, *xs: ops.einsum(a["equation"], *xs),
    "ExtractImagePatches": _patches,
    "Fill": lambda a, shape, value: ops.full(shape, value, a["T"]),
    "FusedBatchNormV3": _batch_norm,
    "GatherNd": _gather_nd,
    "GatherV2": _gather,
    "IdentityN": lambda a, *xs: xs,
    "LRN": _local_response,
    "LeakyRelu": lambda a, x: ops.leaky_relu(x, a["alpha"]),
    "MatMul": _matmul("transpose_a", "transpose_b"),
    "MatrixBandPart": _band_part,
    "MatrixDiagPartV3": lambda a, x, k, fill: ops.diagonal(x, as_size(k), -2, -1),
    "MatrixDiagV3": _diagonal_matrices,
    "MaxPool": _pooling(ops.max_pool),
    "MaxPool3D": _pooling(ops.max_pool),
    "MirrorPad": lambda a, x, widths: ops.pad(x, widths, a["mode"].lower()),
    "MulNoNan": lambda a, x, y: ops.where(ops.equal(y, 0), 0, ops.multiply(x, y)),
    "OneHot": lambda a, x, n, on, off: ops.where(ops.one_hot(x, n, a["axis"], "bool"), on, off),
    "Pack": lambda a, *xs: ops.stack(xs, a["axis"]),
    "PadV2": lambda a, x, widths, value: ops.pad(x, widths, constant_values=value),
    "ResizeBicubic": _resize("ResizeBicubic", None),
    "ResizeBilinear": _resize("ResizeBilinear", "bilinear"),
    "ResizeNearestNeighbor": _resize("ResizeNearestNeighbor", "nearest"),
    "ResourceGather": _gather,
    "ReverseSequence": _reverse_sequence,
    "ScaleAndTranslate": _scale_and_translate,
    "Select": _select,
    "Shape": lambda a, x: size_array(x.shape),
    "ShapeN": lambda a, *xs: [size_array(x.shape) for x in xs],
    "Slice": _slice,
    "SoftmaxCrossEntropyWithLogits": lambda a, x, y: ops.categorical_crossentropy(y, x, True),
    "SpaceToBatchND": _space_to_batch,
    "SpaceToDepth": _blocks(ops.space_to_depth),
    "SparseSoftmaxCrossEntropyWithLogits": lambda a, x, labels: ops.sparse_categorical_crossentropy(
        labels, x, True
    ),
    "Split": lambda a, axis, x: ops.split(x, a["num_split"], axis),
    "SplitV": _split_v,
    "SquaredDifference": lambda a, x, y: ops.square(ops.subtract(x, y)),
    "Squeeze": lambda a, x: ops.squeeze(x, a["squeeze_dims"] or None),
    "StridedSlice": _strided_slice,
    "TensorScatterAdd": _scatter("add"),
    "TensorScatterMax": _scatter("max"),
    "TensorScatterMin": _scatter("min"),
    "TensorScatterUpdate": _scatter(None),
    "TopKV2": lambda a, x, k: ops.top_k(x, as_size(k)),
    "Unpack": lambda a, x: ops.unstack(x, a["num"], a["axis"]),
    "Xlogy": lambda a, x, y: ops.where(ops.equal(x, 0), 0, ops.log(y) * x),
}
