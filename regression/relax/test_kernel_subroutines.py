"""Code that several places need is compiled once, and sees what its caller stored."""

import keras
import numpy as np
import pytest
import tvm
from tvm import relax

from tvm_keras_frontend import from_keras
from tvm_keras_frontend.relax.kernels import host_target, subroutines
from tvm_keras_frontend.relax.kernels.builder import Kernel

from .kernel_tools import assert_close, kernels_of, module, normal, runner

pytestmark = pytest.mark.patched_only


@pytest.mark.parametrize("stack", [False, True])
def test_a_subroutine_reads_what_its_caller_has_just_stored(stack):
    builder = relax.BlockBuilder()
    inner = Kernel(builder)
    source, target = inner.pointer(), inner.pointer()
    target.store(0, source.load(0, 4))
    copy = subroutines.define("copy", inner.body(), [source.buffer, target.buffer])

    k = Kernel(builder)
    x, y = k.param("x", [4, 40]), k.param("y", [4, 4])
    between = k.stack(40) if stack else k.scratch(40)
    with k.loop(4) as row:
        with k.loop(k.hidden(10)) as i:
            between.store(i * 4, x.load(row * 40 + i * 4, 4) * 2.0)
        k.call(builder.add_func(copy, "copy"), [between.address(0), y.address(row * 4)])
    builder.add_func(k.finish().with_attr("global_symbol", "main"), "main")

    data, result = normal(4, 40), tvm.runtime.tensor(np.zeros((4, 4), "float32"))
    tvm.compile(builder.get(), host_target())["main"](tvm.runtime.tensor(data), result)
    np.testing.assert_array_equal(result.numpy(), 2 * data[:, :4])


def test_recurrent_layers_of_different_sizes_share_their_tiles():
    def tiles(*units):
        layers = [keras.layers.GRU(n, return_sequences=True) for n in units]
        model = keras.Sequential([keras.Input((None, 5)), *layers])
        names = kernels_of(from_keras(model), subroutines=True)
        return sorted(name for name in names if name.startswith("tiles"))

    assert tiles(64, 192, 128) == tiles(64) != []


def test_threads_and_a_single_one_run_the_same_copy_of_a_loop():
    weights = normal(24, 40)
    mod = module(lambda x: relax.op.matmul(x, relax.const(weights)), ("n", 24))
    assert len(kernels_of(mod, subroutines=True)) == 2
    run = runner(mod)
    for rows in (1, 7, 131, 1001):
        x = normal(rows, 24)
        assert_close(run(x)[0], x.astype("float64") @ weights)
