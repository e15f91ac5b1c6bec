"""Code that depends on more than its inputs and weights is refused, not frozen."""

import itertools
import random
import re
import time
from random import getrandbits

import numpy as np
import pytest
import tvm

from tvm_keras_frontend import Value, from_keras

from ..keras_models import feeds, randomize
from .running import check, keras

L = keras.layers
BACKEND = keras.backend.backend()
TALLY = {"calls": 0}


class Custom(L.Layer):
    """Runs `step(self, x)`, but not while the model is being put together."""

    def __init__(self, step, **kwargs):
        super().__init__(**kwargs)
        self.step, self.count, self.kept = step, 0, None
        self.rng = np.random.default_rng(0)
        self.weight = self.add_weight(shape=(4,), initializer="ones", trainable=False)
        self.ready = False

    def call(self, x):
        return self.step(self, x) if self.ready else x + 0


def model_of(steps, times=1):
    x = keras.Input((4,))
    layers = [Custom(step, name=name) for name, step in steps.items()]
    model = keras.Model(x, [layer(x[:, : 4 - i]) for layer in layers for i in range(times)])
    for layer in layers:
        layer.ready = True
    return randomize(model)


def refusals(model):
    with pytest.raises(tvm.error.OpNotImplemented) as error:
        from_keras(model)
    return dict(re.findall(r"- '(\w+)' \(\w+\): (.*)", str(error.value)))


def late_counter(self, x):
    self.count += 1
    return x if self.count < 100 else -x


def global_counter(self, x):
    TALLY["calls"] += 1
    return x * (TALLY["calls"] // 100)


def delay(self, x):
    previous, self.kept = self.kept, x
    return x if previous is None else x - previous


def first_call_differs(self, x):
    factor, self.count = 1 + self.count, 1
    return x * factor


def backend_steps():
    """Those that draw random numbers, and those that change a tensor in place."""
    if BACKEND == "torch":
        import torch

        return {
            "noise": lambda _, x: x + torch.rand(4),
            "coin": lambda _, x: x if torch.rand(()) < 2 else -x,
        }, {"in_place": lambda self, x: x * self.weight.value.data.add_(1)}
    if BACKEND == "jax":
        import jax

        keys = [jax.random.key(0)]

        def split(self, x):
            keys[0], key = jax.random.split(keys[0])
            return x + jax.random.normal(key, (4,))

        seeded = lambda _, x: x + jax.random.normal(jax.random.key(np.random.randint(99)), (4,))
        return {"noise": seeded}, {"split": split}
    import tensorflow as tf

    generator, variable = tf.random.Generator.from_seed(0), tf.Variable(0.0)
    increment = tf.function(lambda x: [x * variable, variable.assign_add(1.0)][0])
    return {
        "noise": lambda _, x: x + tf.random.normal((4,), seed=1),
        "coin": lambda _, x: x * tf.cast(tf.random.uniform(()) < 2, "float32"),
        "generator": lambda _, x: x + generator.normal((4,)),
    }, {
        "in_place": lambda _, x: x * variable.assign_add(1.0),
        "in_function": lambda _, x: increment(x),
    }


def test_random_numbers():
    # Each coin falls the same way every time, so that comparing two runs would not reveal it.
    steps = backend_steps()[0] | {
        "numpy": lambda _, x: x + np.random.normal(size=4).astype("float32"),
        "numpy_coin": lambda _, x: x if np.random.rand() < 2 else -x,
        "own_generator": lambda self, x: x if self.rng.random() < 2 else -x,
        "unseeded": lambda _, x: x if np.random.default_rng().random() < 2 else -x,
        "python": lambda _, x: x if random.random() < 2 else -x,
        "imported": lambda _, x: x if getrandbits(1) < 2 else -x,
    }
    found = refusals(model_of(steps | {"innocent": lambda self, x: x * self.weight}))
    assert set(found) == set(steps)
    assert all("random numbers" in reason for reason in found.values()), found


def test_state_between_calls():
    ticks = itertools.count()
    steps = backend_steps()[1] | {
        "late_counter": late_counter,
        "global_counter": global_counter,
        "closure": lambda _, x: x if next(ticks) < 100 else -x,
        "delay": delay,
        "first_call_differs": first_call_differs,
        "clock": lambda _, x: x + time.perf_counter() % 1,
        "new_weights": lambda _, x: L.Dense(4)(x),
    }
    model = model_of(steps | {"innocent": lambda self, x: x * self.weight})
    found = refusals(model)
    assert set(found) == set(steps)
    assert found["late_counter"] == "it changes `self.count` on each call"
    assert not isinstance(model.get_layer("delay").kept, Value)


def test_state_that_cannot_be_inspected():
    columns = (i % 4 for i in itertools.count())
    model = model_of({"rotating": lambda _, x: x[:, next(columns)]})
    assert refusals(model) == {model.name: "it computes something else on each call"}


def test_caches_records_and_seeded_numbers_are_converted():
    def cache(self, x):
        if self.kept is None:
            self.kept = np.random.normal(size=4).astype("float32")
        return x * self.kept[: x.shape[1]]

    def record(self, x):
        self.kept, self.count = x * 2, x.shape[1]
        return self.kept + self.count

    def log(self, x):
        self.count += 1
        shapes.append(x.shape)
        return x + 1

    shapes = []
    steps = {
        "log": log,
        "cache": cache,
        "record": record,
        "seeded": lambda _, x: x + np.random.default_rng(1).random(),
        "new_layers": lambda _, x: L.Dropout(0.5)(L.ReLU()(x)),
    }
    model = model_of(steps, times=2)
    check(model, feeds(model, [(2, 4)]), feeds(model, [(3, 4)]))
