"""Reductions over the windows of an ONNX pooling node, for what the Relax operators lack."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tvm import te, tirx

# Up to this many taps a window is searched without a loop, so that the output loop vectorises.
MOST_UNROLLED = 64


@dataclass(frozen=True)
class Windows:
    """The windows that a node's attributes lay over `data`, whose sizes may be symbolic."""

    data: te.Tensor
    attr: dict[str, Any]

    def setting(self, name: str, axis: int, default: int) -> int:
        """One axis's entry of a list attribute."""
        return self.attr[name][axis] if name in self.attr else default

    def is_same(self) -> bool:
        """Whether the padding follows from the input's size."""
        return self.attr.get("auto_pad", b"").startswith(b"SAME")

    def has_padding(self) -> bool:
        """Whether a window may reach past the data."""
        return self.is_same() or any([self.attr.get("ceil_mode"), *self.attr.get("pads", ())])

    def in_plane(self, position: Sequence[Any]) -> Any:
        """The int64 index of a position within one plane, in the node's storage order."""
        order = -1 if self.attr.get("storage_order", 0) else 1
        wide = [tirx.const(0, "int64") + at for at in position]
        return _ravel(wide[::order], list(self.data.shape[2:])[::order])

    def offset(self, axis: int, window: Any, tap: Any) -> Any:
        """How far a tap lies from the start of the padding."""
        stride, dilation = (self.setting(name, axis, 1) for name in ("strides", "dilations"))
        return window * stride + tap * dilation

    def padding_before(self, axis: int) -> Any:
        """The padding at the start of a spatial axis."""
        if not self.is_same():
            return self.setting("pads", axis, 0)
        last = (self.data.shape[2 + axis] - 1) % self.setting("strides", axis, 1)
        total = tirx.max(self.offset(axis, 0, self.attr["kernel_shape"][axis] - 1) - last, 0)
        return (total + int(self.attr["auto_pad"] == b"SAME_LOWER")) // 2

    def padded(self, shape: Sequence[Any], filler: Any) -> te.Tensor:
        """The data with the padding that an output of `shape` reads: loops on it vectorise."""
        data, kernel = self.data, self.attr["kernel_shape"]
        if not self.has_padding():
            return data

        def element(*index: Any) -> Any:
            at = [i - self.padding_before(axis) for axis, i in enumerate(index[2:])]
            inside = [tirx.all(i >= 0, i < size) for i, size in zip(at, data.shape[2:])]
            return tirx.if_then_else(tirx.all(*inside), data[(*index[:2], *at)], filler)

        sizes = [self.offset(a, shape[2 + a] - 1, k - 1) + 1 for a, k in enumerate(kernel)]
        return te.compute([*shape[:2], *sizes], element, name="padded")

    def taps(self) -> list[Any]:
        """Reduction axes over one window."""
        return [te.reduce_axis((0, k), f"k{a}") for a, k in enumerate(self.attr["kernel_shape"])]

    def read(self, padded: te.Tensor, index: Sequence[Any], tap: Sequence[Any]) -> Any:
        """One element of the window at `index`."""
        at = [self.offset(axis, index[2 + axis], t) for axis, t in enumerate(tap)]
        return padded[(*index[:2], *at)]


def max_pool_indices(data: te.Tensor, pooled: te.Tensor, attr: dict[str, Any]) -> te.Tensor:
    """Where in `data` each value of `pooled` lies. The first of equal maxima wins."""
    windows = Windows(data, attr)
    distance = _distance_to_maximum(windows, pooled)

    def whole_tensor_index(*index: Any) -> Any:
        corner, on_data = [], []
        for axis, window in enumerate(index[2:]):
            at = windows.offset(axis, window, 0) - windows.padding_before(axis)
            corner.append(at)
            on_data.append(tirx.max(at, at % windows.setting("dilations", axis, 1)))
        found = windows.in_plane(corner) + distance(index).astype("int64")
        if windows.has_padding():
            # Only tap 0 can be chosen on padding; then take the window's first tap on data.
            found = tirx.max(found, windows.in_plane(on_data))
        return _ravel(index[:2], data.shape) * math.prod(data.shape[2:]) + found

    return te.compute(pooled.shape, whole_tensor_index, name="max_pool_indices")


def _distance_to_maximum(windows: Windows, pooled: te.Tensor) -> Callable[[Any], Any]:
    """By how much the index of a window's first maximum exceeds that of its tap 0.

    If every tap is below the maximum, as with -inf, that comes to 0.
    """
    dtype, kernel = windows.data.dtype, windows.attr["kernel_shape"]
    least = tirx.const(-math.inf, dtype) if "float" in str(dtype) else tirx.min_value(dtype)
    padded, count = windows.padded(pooled.shape, least), math.prod(kernel)

    def below(index: Any, tap: Sequence[Any]) -> Any:
        return windows.read(padded, index, tap) < pooled[index]

    def distance(tap: Sequence[Any]) -> Any:
        return windows.in_plane([windows.offset(axis, 0, t) for axis, t in enumerate(tap)])

    def first_tap(*index: Any) -> Any:
        taps = windows.taps()
        number = _ravel([tap.astype("int32") for tap in taps], kernel)
        return te.min(tirx.Select(below(index, taps), count, number), axis=taps)

    if count > MOST_UNROLLED:
        first = te.compute(pooled.shape, first_tap, name="first_tap")
        weights = [math.prod(kernel[axis + 1 :]) for axis in range(len(kernel))]
        return lambda index: distance([first[index] // w % k for w, k in zip(weights, kernel)])

    every_tap = list(itertools.product(*map(range, kernel)))
    farthest = distance(every_tap[-1])
    narrow = isinstance(farthest, tirx.IntImm) and farthest.value < 2**31
    lane = "int32" if narrow else "int64"

    def walk(*index: Any) -> Any:
        # A mask, because LLVM turns a chain of Select into branches that cannot be predicted.
        run, following = tirx.const(0, lane), every_tap[0]
        for tap in reversed(every_tap):
            step = (distance(following) - distance(tap)).astype(lane)
            run, following = (run + step) & -below(index, tap).astype(lane), tap
        return run

    distances = te.compute(pooled.shape, walk, name="distance")
    return lambda index: distances[index]


def _ravel(position: Sequence[Any], sizes: Sequence[Any]) -> Any:
    flat = position[0]
    for at, size in zip(position[1:], sizes[1:]):
        flat = flat * size + at
    return flat
