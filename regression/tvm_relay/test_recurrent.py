"""Recurrent layers: cells, options and long sequences."""

import itertools

import numpy as np
import pytest
import tvm
from keras import layers as L
from tvm import relay

from ..keras_models import assert_matches
from .harness import check, compile_module, convert, make

CELLS = {
    "lstm": lambda **options: L.LSTMCell(5, **options),
    "gru": lambda **options: L.GRUCell(5, **options),
    "gru_reset_before": lambda **options: L.GRUCell(5, reset_after=False, **options),
    "simple": lambda **options: L.SimpleRNNCell(5, **options),
    "stack": lambda **options: [L.LSTMCell(2, **options), L.GRUCell(5, **options)],
}
OPTIONS = ("sequences", "state", "initial", "backwards", "nobias", "masked")
# With the plain layers of test_models.py, each pair of options occurs in all four combinations.
PAIRWISE = ("111000", "100110", "010101", "001011", "111111")


def grid():
    for cell, bits in itertools.product(CELLS, itertools.product("01", repeat=len(OPTIONS))):
        chosen = [option for option, bit in zip(OPTIONS, bits) if bit == "1"]
        quick = "".join(bits) in PAIRWISE
        if quick or bits.count("1") % 2:  # half of the full grid
            marks = [pytest.mark.patched_only] + ([] if quick else [pytest.mark.slow])
            yield pytest.param(cell, chosen, id="-".join([cell, *chosen]), marks=marks)


@pytest.mark.parametrize("cell, chosen", list(grid()))
def test_option_grid(cell, chosen):
    layer = L.RNN(
        CELLS[cell](use_bias="nobias" not in chosen),
        return_sequences="sequences" in chosen,
        return_state="state" in chosen,
        go_backwards="backwards" in chosen,
    )
    sizes = {"lstm": [5, 5], "stack": [2, 2, 5]}.get(cell, [5]) if "initial" in chosen else []

    def wire(x, *states):
        states = [list(states[:2]), states[2]] if len(states) == 3 else list(states)
        return layer(L.Masking()(x) if "masked" in chosen else x, initial_state=states or None)

    model, arrays = make(wire, (3, 4, 6), *((3, size) for size in sizes), feed="padded")
    check(model, arrays, executor="vm" if len(chosen) > 4 else "graph")


LAYERS = {
    "gru": lambda: L.GRU(5, return_sequences=True, return_state=True, go_backwards=True),
    "gru_reset_before": lambda: L.GRU(5, "softsign", "hard_sigmoid", reset_after=False),
    "softmax": lambda: L.GRU(5, "softmax", "softmax"),
    "layer_as_activation": lambda: L.LSTM(5, L.LeakyReLU(0.2), return_sequences=True),
}


@pytest.mark.parametrize("name", LAYERS)
def test_options(name):
    check(*make(LAYERS[name](), (2, 3, 4)))


@pytest.mark.parametrize("mode", ["concat", "sum", "mul", "ave", None])
def test_bidirectional(mode):
    def wire(x, *states):
        inner = L.SimpleRNN(5, return_sequences=mode != "mul", return_state=mode != "sum")
        backward = L.GRU(5, return_sequences=True, go_backwards=True) if mode == "sum" else None
        layer = L.Bidirectional(inner, mode, backward_layer=backward)
        return layer(x, initial_state=list(states))

    check(*make(wire, (2, 3, 4), (2, 5), (2, 5)), executor="vm" if mode is None else "graph")


def test_step_limit():
    model, arrays = make(L.Bidirectional(L.LSTM(2)), (1, 1025, 3))
    with pytest.raises(tvm.error.OpAttributeUnImplemented, match=r"2050 .* 2048.*relax"):
        convert(model, arrays)


@pytest.mark.patched_only
@pytest.mark.parametrize("steps", [35, pytest.param(2048, marks=pytest.mark.slow)])
def test_long_sequence_keeps_its_accuracy(steps):
    check(*make(L.LSTM(16, return_sequences=True), (2, steps, 3)), ["NHWC"], rtol=0, atol=1e-5)


@pytest.mark.patched_only
@pytest.mark.parametrize("cell", ["gru", "gru_reset_before", "stack"])
def test_long_masked_sequence(cell):
    def wire(x, state):
        layer = L.RNN(CELLS[cell](), return_sequences=True, return_state=True)
        return layer(L.Masking()(x), initial_state=None if cell == "stack" else state)

    check(*make(wire, (3, 17, 4), (3, 5), feed="padded"), ["NHWC"])


@pytest.mark.patched_only
def test_units_that_do_not_fill_their_vectors():
    def wire(x, h, c):
        return L.LSTM(19, return_sequences=True, return_state=True)(x, initial_state=[h, c])

    check(*make(wire, (2, 16, 3), (2, 19), (2, 19)), ["NHWC"])


@pytest.mark.patched_only
def test_saturated_gates_and_nan():
    model, (data,) = make(L.LSTM(16), (3, 16, 4), feed="large")
    data[1, 0, 0] = np.nan
    (output,) = compile_module(*convert(model, [data]))({model.input_names[0]: data})
    assert_matches(output, model(data))
    assert np.isnan(output).any(axis=1).tolist() == [False, True, False]


TARGETS = {
    "aarch64": "llvm -mtriple=aarch64-linux-gnu -mattr=+neon",
    "armv7l": "llvm -device=arm_cpu -mtriple=armv7l-linux-gnueabihf -mattr=+neon",
    "avx512": "llvm -mtriple=x86_64-linux-gnu -mcpu=skylake-avx512",
    "__kernel": "opencl",
}


@pytest.mark.patched_only
@pytest.mark.parametrize("sign", TARGETS)
def test_builds_for_other_targets(sign):
    module, params = convert(*make(L.LSTM(16, return_sequences=True), (1, 16, 4)))
    with tvm.transform.PassContext(opt_level=3):
        library = relay.build(module, TARGETS[sign], params=params).get_lib()
    (code,) = library._collect_from_import_tree(lambda x: x.type_key in TARGETS[sign].split())
    assert sign in code.get_source()
