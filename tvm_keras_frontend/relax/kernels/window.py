"""The geometry of a window that slides over a channels-last tensor."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .indices import Index, ceildiv, larger, smaller
from .nodes import Node, stored


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis."""

    size: tuple[int, ...]
    strides: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]

    @property
    def is_padded(self) -> bool:
        return any(self.before + self.after)

    def start(self, axis: int, position: Index) -> Index:
        """The input coordinate of the first tap for an output coordinate."""
        return position * self.strides[axis] - self.before[axis]

    def taps_within(self, axis: int, start: Index, low: Index, high: Index) -> tuple[Index, Index]:
        """The first tap whose coordinate is in `range(low, high)`, and how many are."""
        first = larger(0, ceildiv(low - start, self.dilation[axis]))
        stop = smaller(self.size[axis], ceildiv(high - start, self.dilation[axis]))
        return first, larger(0, stop - first)


def absorb_padding(x: Node, window: Window) -> tuple[Node, Window]:
    """Make the window do the zero padding that produced `x`, if any did."""
    if x.op != "pad" or x.attrs["fill"] != 0:
        return x, window
    batch, *spatial, channels = x.attrs["widths"]
    if any(batch) or any(channels):
        return x, window
    before = tuple(own + pair[0] for own, pair in zip(window.before, spatial, strict=True))
    after = tuple(own + pair[1] for own, pair in zip(window.after, spatial, strict=True))
    return stored(x.inputs[0]), replace(window, before=before, after=after)
