"""The catalogue of pooling graphs, and seeded random ones."""

import pytest

from ..onnx_pooling.every_converter import (  # noqa: F401
    Converter,
    test_edge,
    test_graph,
    test_indices_past_2_to_the_24,
    test_random_graphs,
)
from .converter import check


@pytest.fixture
def converter():
    return Converter(check, few={"MaxPool": 25, "AveragePool": 12, "MaxUnpool": 6}, many=200)
