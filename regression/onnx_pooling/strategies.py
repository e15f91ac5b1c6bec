"""Hypothesis strategies for pooling graphs of rank 1 to 3."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from . import graphs


@st.composite
def windows(draw):
    """An input shape and window attributes such that every window holds some data."""
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return [draw(st.integers(low, high)) for _ in range(rank)]

    kernel = each(1, 5 if rank < 3 else 3)
    attributes = {"kernel_shape": kernel, "ceil_mode": draw(st.integers(0, 1))}
    if draw(st.integers(0, 5)) < 5:
        attributes["strides"] = each(1, 4)
    if draw(st.booleans()):
        attributes["dilations"] = each(1, 3)
    mode = draw(st.sampled_from([None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if mode:
        attributes["auto_pad"] = mode
    if mode in (None, "NOTSET"):
        attributes["pads"] = [draw(st.integers(0, k - 1)) for k in kernel * 2]
    dilations = attributes.get("dilations", [1] * rank)
    pads = attributes.get("pads", [0] * 2 * rank)
    size = []
    for axis, (k, d, extra) in enumerate(zip(kernel, dilations, each(0, 6), strict=True)):
        needed = 1 if mode and "SAME" in mode else (k - 1) * d + 1 - sum(pads[axis::rank])
        size.append(max(needed, d) + extra)
    return (draw(st.integers(1, 2)), draw(st.sampled_from([3, 1, 9])), *size), attributes


@st.composite
def tilings(draw):
    """As `windows`, side by side: common in models, and rare among random attributes."""
    kernel = draw(st.lists(st.integers(1, 3), min_size=1, max_size=3))
    size = [k + draw(st.integers(0, 6)) for k in kernel]
    attributes = {"kernel_shape": kernel, "strides": kernel, "ceil_mode": draw(st.integers(0, 1))}
    return (draw(st.integers(1, 2)), draw(st.sampled_from([3, 1, 9])), *size), attributes


@st.composite
def data(draw, shape):
    """Mostly negative values, which lose against zero padding; few levels make many ties."""
    levels = draw(st.sampled_from([1000, 3, 1]))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    return (random.integers(0, levels, shape) / levels - 0.75).astype(np.float32)


@st.composite
def max_pools(draw):
    shape, attributes = draw(tilings() if draw(st.integers(0, 3)) == 3 else windows())
    return graphs.max_pool(
        draw(data(shape)),
        draw(st.sampled_from(["yi", "i", "y", "yi", "y_"])),
        storage_order=draw(st.integers(0, 1)),
        dynamic=draw(st.booleans()),
        **attributes,
    )


@st.composite
def average_pools(draw):
    shape, attributes = draw(windows())
    return graphs.average_pool(
        draw(data(shape)) if draw(st.booleans()) else shape,
        count_include_pad=draw(st.integers(0, 1)),
        dynamic=draw(st.booleans()),
        **attributes,
    )


@st.composite
def max_unpools(draw):
    shape, attributes = draw(windows())
    size = draw(st.sampled_from([None, "constant", "shape", "input"]))
    # MaxUnpool knows nothing of these, and without output_shape assumes that the windows fit.
    for name in ("auto_pad", "dilations", "ceil_mode"):
        attributes.pop(name, None)
    kernel, rank = attributes["kernel_shape"], len(shape) - 2
    strides, pads = attributes.get("strides", [1] * rank), attributes.get("pads", [0] * 2 * rank)
    lengths = []
    for axis, length in enumerate(shape[2:]):
        least = kernel[axis] - sum(pads[axis::rank])
        length = max(length, least)
        lengths.append(length if size else length + (least - length) % strides[axis])
    return graphs.max_unpool(
        draw(data((*shape[:2], *lengths))),
        size=size,
        fed=draw(st.booleans()),
        dynamic=draw(st.booleans()),
        **attributes,
    )


KINDS = {"MaxPool": max_pools(), "AveragePool": average_pools(), "MaxUnpool": max_unpools()}


def search(kind, examples, check):
    """Call `check` on so many graphs of a kind, the same ones on every run."""

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(KINDS[kind])
    def test(graph):
        check(graph)

    test()
