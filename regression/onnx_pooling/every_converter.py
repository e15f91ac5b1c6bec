"""The tests that each converter's suite imports, and serves with a `converter` fixture."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from .catalog import GRAPHS, LARGE
from .families import EDGES
from .strategies import KINDS, search


@dataclass
class Converter:
    """How to check a graph, and how many random ones its speed allows."""

    check: Callable
    few: dict[str, int]
    many: int


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(converter, name):
    converter.check(GRAPHS[name]())


@pytest.mark.patched_only
@pytest.mark.parametrize("name", EDGES)
def test_edge(converter, name):
    converter.check(EDGES[name]())


@pytest.mark.patched_only
@pytest.mark.parametrize(
    "name", [n if n == "big_rebased" else pytest.param(n, marks=pytest.mark.slow) for n in LARGE]
)
def test_indices_past_2_to_the_24(converter, name):
    converter.check(LARGE[name]())


@pytest.mark.patched_only
@pytest.mark.parametrize(
    "many", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize("kind", KINDS)
def test_random_graphs(converter, kind, many):
    search(kind, converter.many if many else converter.few[kind], converter.check)
