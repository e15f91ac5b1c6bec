"""The CPU kernel for LSTM, GRU and SimpleRNN, against Keras."""

import json
import os
import re
import subprocess
import sys

import keras
import numpy as np
import pytest
import tvm
from keras import layers as L
from tvm import relax
from tvm.target import Target

import tvm_keras_frontend
from tvm_keras_frontend.relax.kernels import Machine, cpu_pipeline, host_target
from tvm_keras_frontend.relax.tags import ACTIVATIONS

from ..keras_models import assert_matches, randomize
from .recurrent_tools import check_compiled, expect, model_of, sequence, with_states

BOTH = {"return_sequences": True, "return_state": True}
AVX512, NEON, SSE = Machine(16, 32), Machine(4, 32), Machine(4, 16)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


# name: (layer, widths of its states)
LAYERS = {
    "lstm": (lambda: L.LSTM(37, **BOTH), [37, 37]),
    "gru": (lambda: L.GRU(21, go_backwards=True, zero_output_for_mask=True, **BOTH), [21]),
    "gru_reset_before": (lambda: L.Bidirectional(L.GRU(26, reset_after=False, **BOTH)), [26] * 2),
    "simple": (lambda: L.SimpleRNN(5, activation="relu", use_bias=False), [5]),
    "hard_sigmoid": (lambda: L.LSTM(16, recurrent_activation="hard_sigmoid"), []),
}


@pytest.mark.parametrize(
    ("name", "machine"),
    [
        ("lstm", None),
        ("gru", AVX512),
        ("gru_reset_before", NEON),
        ("simple", None),
        slow("lstm", AVX512),
        slow("lstm", SSE),
        slow("gru", None),
        slow("gru_reset_before", AVX512),
        slow("hard_sigmoid", None),
    ],
    ids=lambda value: f"{value.lanes}x{value.registers}" if isinstance(value, Machine) else value,
)
def test_free_batch_with_masks_and_states(name, machine):
    """Samples are independent, so one answer from Keras checks every batch up to its own."""
    make, widths = LAYERS[name]
    model = model_of(keras, make(), 6, steps=9, masked=True, states=widths)
    arrays = with_states(sequence(135, 9, 6, padded=True), widths)
    compiled, expected = check_compiled(model, machine=machine), expect(model, arrays)
    for batch in [*range(1, 14), 64, 65, 135]:
        first = lambda x, batch=batch: x[:batch]
        assert_matches(compiled(*map(first, arrays)), keras.tree.map_structure(first, expected))


@pytest.mark.parametrize("mode", ["sum", None, slow("mul"), slow("ave"), slow("concat")])
def test_merge_modes(mode):
    layer = L.Bidirectional(L.SimpleRNN(9, return_sequences=mode != "sum"), merge_mode=mode)
    model = model_of(keras, layer, 3, batch=6, steps=70, masked=True)
    check_compiled(model, [sequence(6, 70, 3, padded=True)])


def test_each_activation_of_the_kernel():
    x = keras.Input((3, 2), 2)
    names = [name for name in ACTIVATIONS if hasattr(keras.activations, name)]
    model = randomize(keras.Model(x, [L.SimpleRNN(3, activation=name)(x) for name in names]))
    check_compiled(model, [3 * sequence(2, 3, 2)])


def test_directions_that_differ():
    backward = L.SimpleRNN(5, go_backwards=True, **BOTH)
    layer = L.Bidirectional(L.GRU(4, **BOTH), backward_layer=backward)
    check_compiled(model_of(keras, layer, 3, batch=2), [sequence(2, 5, 3)])


def test_masks_free_sizes_and_states_stay_on_the_kernel():
    stack = [L.Embedding(7, 3, mask_zero=True), L.LSTM(4, return_sequences=True, stateful=True)]
    model = keras.Sequential([keras.Input((None,), 2, "int32"), *stack, L.Bidirectional(L.GRU(2))])
    with host_target():
        lowered = cpu_pipeline()(tvm_keras_frontend.from_keras(model))
    functions = lowered.functions_items()
    assert [name.name_hint for name, f in functions if isinstance(f, relax.Function)] == ["main"]


@pytest.mark.parametrize("pipeline", ["default", cpu_pipeline()], ids=["loop", "kernel"])
def test_module_raises_on_an_empty_sequence(pipeline):
    module = tvm_keras_frontend.from_keras(model_of(keras, L.SimpleRNN(2), 3, batch=2))
    machine = relax.VirtualMachine(tvm.compile(module, "llvm", relax_pipeline=pipeline), tvm.cpu())
    with pytest.raises((ValueError, RuntimeError, AssertionError), match=r"match_cast|at least"):
        machine["main"](tvm.runtime.tensor(sequence(2, 0, 3)))


def test_weights_as_arguments():
    model = model_of(keras, L.Bidirectional(L.GRU(5)), 3, batch=2, steps=4)
    module = tvm_keras_frontend.from_keras(model, keep_params_in_input=True)
    module, weights = relax.frontend.detach_params(module)
    executable = tvm.compile(module, host_target(), relax_pipeline=cpu_pipeline())
    x = sequence(2, 4, 3)
    y = relax.VirtualMachine(executable, tvm.cpu())["main"](tvm.runtime.tensor(x), *weights["main"])
    assert_matches(y, expect(model, [x]))


@pytest.mark.parametrize("layer", [L.LSTM, L.GRU])
def test_long_saturated_and_nan_sequences(layer):
    model = model_of(keras, layer(10, return_sequences=True), 3)
    x = sequence(4, 10_000, 3)
    x[1] = np.sign(x[1]) * [1e6, 1e3, 1]
    x[2, 5000, 1] = np.nan
    x[3, 7] = [np.inf, 0, 0]
    y = check_compiled(model, [x])(x)
    assert np.isnan(y[2, 5000:]).all()
    assert np.isfinite(y[:2]).all() and np.isfinite(y[2, :5000]).all()


def test_open_forget_gate_loses_nothing():
    layer = L.LSTM(1, return_state=True)
    model = model_of(keras, layer, 1, batch=1, states=[1, 1])
    layer.set_weights([np.zeros((1, 4)), np.zeros((1, 4)), np.array([-100.0, 20, 1, 0])])
    state = np.full((1, 1), 0.7, "float32")
    _, _, carry = tvm_keras_frontend.compile(model)(sequence(1, 10_000, 1), state, state)
    assert carry == state


RUN_ON_THREADS = """
import json, sys, numpy as np, tvm, tvm_keras_frontend
configure = tvm.get_global_func("runtime.config_threadpool")
models, x = [tvm_keras_frontend.load(path) for path in sys.argv[2:]], np.load(sys.argv[1])
same = []
for model in models:
    configure(1, 1)
    alone = model(x)
    for threads in 2, 3, 5:
        configure(1, threads)
        assert tvm.runtime.num_threads() == threads
        for batch in 1, 2, 5, 13, len(x):
            pairs = zip(model(x[:batch]), alone)
            same += [np.allclose(a, b[:batch], rtol=1e-4, atol=1e-5) for a, b in pairs]
print(json.dumps(same))
"""


def test_threads_share_samples_directions_and_units(tmp_path):
    x = sequence(70, 4, 3, padded=True)
    np.save(tmp_path / "x.npy", x)
    both_ways = L.Bidirectional(L.GRU(150, reset_after=False, **BOTH))
    layers = L.LSTM(203, **BOTH), both_ways, L.GRU(195, **BOTH)
    paths = [tmp_path / f"{i}.tvm" for i in range(3)]
    for layer, path in zip(layers, paths):
        check_compiled(model_of(keras, layer, 3, masked=True), [x]).save(path)
    variables = {"TVM_NUM_THREADS": "5", "TVM_BIND_THREADS": "0", "TVM_THREAD_POOL_SPIN_COUNT": "0"}
    output = subprocess.check_output(
        [sys.executable, "-c", RUN_ON_THREADS, tmp_path / "x.npy", *paths],
        env=os.environ | variables,
        timeout=120,
    )
    assert json.loads(output) == [True] * 120


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ({"mtriple": "x86_64-linux-gnu", "mcpu": "skylake-avx512"}, r"vfmadd\w+ps\s.*%zmm"),
        ({"mtriple": "aarch64-linux-gnu", "mattr": ["+neon"]}, r"fmla\s+v\d+\.4s"),
    ],
    ids=["avx512", "neon"],
)
def test_other_cpus_get_their_own_vectors(target, instruction):
    module = tvm_keras_frontend.from_keras(model_of(keras, L.LSTM(20), 3, batch=8, steps=4))
    executable = tvm.compile(
        module, Target({"kind": "llvm", **target}), relax_pipeline=cpu_pipeline()
    )
    assert re.search(instruction, executable.mod.imports[0].inspect_source("asm"))
