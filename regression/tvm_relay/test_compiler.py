"""Faults below the frontend, reproduced without it."""

import numpy as np
import pytest
import tensorflow as tf
import tvm
from tvm import relay
from tvm.contrib import graph_executor

from ..keras_models import assert_matches
from .harness import compile_module

random = lambda *shape: np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize("executor", ["graph", "vm"])
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_resize_builds(method, executor):
    data = random(2, 3, 5, 8)
    x = relay.var("x", shape=data.shape)
    resized = relay.image.resize2d(x, (10, 16), method=method, cubic_exclude=1)
    actual = compile_module(tvm.IRModule.from_expr(resized), executor=executor)({"x": data})
    expected = tf.image.resize(np.moveaxis(data, 1, -1), (10, 16), f"bi{method}")
    assert_matches(actual, np.moveaxis(expected, -1, 1))


@pytest.mark.parametrize("by_keyword", [False, True])
def test_set_input_converts_ndarray(by_keyword):
    x = relay.var("x", shape=(3,))
    library = relay.build(tvm.IRModule.from_expr(-x), "llvm")
    graph = graph_executor.GraphModule(library["default"](tvm.cpu()))
    data = tvm.nd.array(np.array([1, 2, 3], "int32"))
    if by_keyword:
        graph.set_input(x=data)
    else:
        graph.set_input("x", data)
    graph.run()
    assert_matches(graph.get_output(0), np.array([-1.0, -2.0, -3.0]))


@pytest.mark.parametrize("columns, layout", [(128, "NC64n"), (112, "NC56n")])
def test_dense_tile_of_one_row(columns, layout):
    data, weight = random(1, 5), random(columns, 5)
    x = relay.var("x", shape=data.shape)
    module = tvm.IRModule.from_expr(relay.nn.dense(x, relay.const(weight)))
    target = "llvm -mtriple=x86_64-linux-gnu -mcpu=haswell"
    with tvm.transform.PassContext(opt_level=3):
        optimized, _ = relay.optimize(module, target)
        assert layout in str(optimized), "the tile is too narrow"
        assert "<56 x float>" not in relay.build(module, target).get_lib().get_source()
    assert_matches(compile_module(module)({"x": data}), data @ weight.T)


def test_long_axis_is_upsampled_exactly():
    data = random(1, 1, 300, 1, 2)
    x = relay.var("x", shape=data.shape)
    resized = relay.nn.upsampling3d(x, 61, 2, 1, coordinate_transformation_mode="asymmetric")
    actual = compile_module(tvm.IRModule.from_expr(resized))({"x": data})
    assert_matches(actual, data.repeat(61, 2).repeat(2, 3))


def test_input_named_like_a_constant():
    data = random(2, 3)
    difference = relay.var("p0", shape=data.shape) - relay.const(data * 3)
    assert_matches(compile_module(tvm.IRModule.from_expr(difference))({"p0": data}), data * -2)
