"""A small BERT and GPT-2 from keras-hub, with random weights and a free batch and length."""

import numpy as np
import pytest

import tvm_keras_frontend

from ..keras_models import assert_matches, randomize

SIZES = {
    "vocabulary_size": 50,
    "num_layers": 2,
    "num_heads": 2,
    "hidden_dim": 16,
    "intermediate_dim": 24,
    "max_sequence_length": 12,
}
MODELS = {
    "bert": lambda hub: hub.BertBackbone(**SIZES),
    "gpt2": lambda hub: hub.GPT2CausalLM(hub.GPT2Backbone(**SIZES)),
}


def tokens(model, batch, length):
    rng = np.random.default_rng(length)
    arrays = {
        "token_ids": rng.integers(0, 50, (batch, length)),
        "segment_ids": rng.integers(0, 2, (batch, length)),
        "padding_mask": np.arange(length) < length - np.arange(batch)[:, None],
    }
    return {name: arrays[name].astype("int32") for name in model.input}


@pytest.mark.parametrize("name", [pytest.param("bert", marks=pytest.mark.slow), "gpt2"])
def test_transformer(name):
    import keras_hub  # takes seconds, so not while tests are collected

    model = randomize(MODELS[name](keras_hub.models))
    compiled = tvm_keras_frontend.compile(model)
    for batch, length in [(3, 7), (1, 12)]:
        inputs = tokens(model, batch, length)
        assert_matches(compiled(inputs), model(inputs))
    with pytest.raises(ValueError, match="position_embedding"):
        compiled(tokens(model, 1, 13))
