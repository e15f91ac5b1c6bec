"""Runs of kernels, and loops over them, as single calls of the virtual machine."""

import keras
import numpy as np
import pytest
import tvm
from keras import layers as L
from tvm import relax

from tvm_keras_frontend import cpu_pipeline, from_keras, host_target

from ..keras_models import assert_matches, predict, randomize
from .recurrent_tools import check_compiled, expect, model_of, sequence
from .test_recurrent_loops import LeakyCell

pytestmark = pytest.mark.patched_only


def counting(model):
    """A function that gives a model's results and the number of instructions that it ran."""
    executable = tvm.compile(from_keras(model), host_target(), relax_pipeline=cpu_pipeline())
    machine, names = relax.VirtualMachine(executable, tvm.cpu()), []

    def record(function, name, before, result, *args):
        names.append(name)
        return relax.VMInstrumentReturnKind.NO_OP

    def run(x):
        names.clear()
        return machine["main"](tvm.runtime.tensor(x)), len(names)

    machine.set_instrument(record)
    return run


def test_more_layers_need_no_more_instructions():
    counts = []
    for depth in 1, 6:
        x = first = keras.Input((9,))
        early = x = L.Dense(9)(x)
        for i in range(depth):
            x = L.Dense(9, "tanh")(x if i % 2 else L.Concatenate()([x, early]))
        model = randomize(keras.Model(first, x))
        run = counting(model)
        for batch in 1, 70:
            y, count = run(sequence(batch, 9))
            assert_matches(y, predict(model, [sequence(batch, 9)]))
        counts.append(count)
    assert counts[0] == counts[1]


def test_more_steps_of_a_custom_cell_need_no_more_instructions():
    layer = L.RNN(LeakyCell(), return_sequences=True, return_state=True, go_backwards=True)
    model = model_of(keras, layer, 3, masked=True)
    run, counts = counting(model), set()
    for x in sequence(1, 1, 3), sequence(5, 40, 3, padded=True):
        y, count = run(x)
        assert_matches(y, expect(model, [x]))
        counts.add(count)
    assert len(counts) == 1
    with pytest.raises(ValueError, match="at least"):
        run(sequence(2, 0, 3))


def test_a_cell_that_passes_its_states_on_unchanged():
    class Delay(L.Layer):
        state_size = (3, 3)

        def call(self, x, states):
            return states[1], [x + states[1], states[0]]

    model = model_of(keras, L.RNN(Delay(), return_sequences=True, return_state=True), 3)
    check_compiled(model, [sequence(2, 7, 3)])


def test_an_error_in_a_kernel_reaches_the_caller():
    run = counting(model_of(keras, L.SimpleRNN(2), 3, batch=2))
    with pytest.raises(ValueError, match="at least one sample and one step"):
        run(np.zeros((2, 0, 3), "float32"))
