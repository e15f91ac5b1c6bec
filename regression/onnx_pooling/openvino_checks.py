"""Checks that hold for every way of converting a model to OpenVINO."""

import pytest

from .catalog import CEIL, EVEN, HALVE, OVERLAP
from .families import DROPPED
from .graphs import max_pool, max_unpool, unpool_out_of_range, window
from .openvino_cpu import CORE, infer


def check_indices_avoid_the_scalar_loop(convert):
    """The CPU device has only a scalar loop for a MaxPool whose indices are read."""
    graph = max_pool(EVEN, **OVERLAP)
    model = convert(graph)
    graph.check(infer(model, graph.feeds))
    assert [output.get_names() for output in model.outputs] == [{"y"}, {"i"}]
    assert "MaxPool" not in _kinds(model), "indices come from the scalar loop"


def check_values_alone_stay_one_max_pool(convert):
    kinds = _kinds(convert(max_pool(EVEN, "y_", **OVERLAP)))
    assert "MaxPool" in kinds
    assert not kinds & {"TopK", "Select"}


def check_reshape(convert):
    """At the second size, ceil_mode drops no window, and the tiles leave a remainder."""
    for shape, attributes in (((2, 3, 5, 8), DROPPED), (EVEN, HALVE), (EVEN, CEIL)):
        model = convert(max_pool(shape, **attributes))
        larger = max_pool((1, 3, 12, 11), **attributes)
        model.reshape(larger.feeds["x"].shape)
        larger.check(infer(model, larger.feeds))


def check_no_tables_are_stored(convert):
    model = convert(max_unpool((1, 4, 100, 100), size="constant", **window(2, 2)))
    stored = [op.get_byte_size() for op in model.get_ops() if op.get_type_name() == "Constant"]
    assert max(stored) < 100


def check_index_past_the_end_is_refused(convert):
    graph = unpool_out_of_range(288)
    # Default settings: with INFERENCE_NUM_THREADS=1, OpenVINO 2026.5 loses errors of inference.
    compiled = CORE.compile_model(convert(graph), "CPU")
    with pytest.raises(RuntimeError, match="points to non-existing output tensor element"):
        compiled(graph.feeds)


def _kinds(model):
    return {node.get_type_name() for node in model.get_ops()}
