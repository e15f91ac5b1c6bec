"""How threads share a recurrent layer.

Directions and samples are independent, so threads divide those first and never wait for each
other. Where there are too few, or the weights outgrow one core's cache, a *team* of threads
divides the units instead, and meets at a barrier after each step.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tvm import tirx

from .builder import PARALLEL_WORK, Kernel
from .indices import Index, ceildiv, index, larger, plain, smaller
from .machine import Machine
from .recurrent_product import Layout
from .threads import identify

MAX_ROWS = 64
"""Samples that go through the sequence together. It bounds a thread's working memory."""
ROW_GRAIN = 4
"""Samples are divided in multiples of this."""
_TEAM_WORK = 24 << 10
"""Multiply-adds in each step that a member needs to make up for the barrier."""
_STREAMING_ROWS = 16
"""Samples below which a thread waits for weights that are not in its own cache."""


@dataclass(frozen=True)
class Share:
    """Some samples and some blocks of units, in one direction. It can be empty."""

    k: Kernel
    direction: Index
    first_row: Index
    rows: Index
    blocks: tuple[Index, Index]
    team: Index

    def meet(self) -> None:
        """Wait for the team. Every thread must come here equally often."""
        if not isinstance(self.team, int):
            with (
                self.k.when(self.team > 1),
                self.k.attribute("pragma_parallel_barrier_when_finish"),
            ):
                self.k.emit(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.donothing")))


@contextmanager
def shares(
    k: Kernel,
    machine: Machine,
    layout: Layout,
    grain: int,
    directions: int,
    batch: Index,
    work: Index,
) -> Iterator[Share]:
    """Run the body for each share, on all threads if `work` multiply-adds make that pay.

    The first block of a share is a multiple of `grain`.
    """
    weights = layout.depth * layout.columns
    static = isinstance(batch, int)
    teams_pay = not static or batch * weights >= 2 * _TEAM_WORK
    divisible = teams_pay or directions > 1 or batch > ROW_GRAIN
    if not divisible or (isinstance(plain(work), int) and plain(work) < PARALLEL_WORK):
        with _divided(k, layout, grain, directions, batch, 0, 1, 1) as share:
            yield share
        return

    with k.on_all_threads():
        thread, threads = identify(k)
        team: Index = 1
        if teams_pay:
            rows = _STREAMING_ROWS if 4 * weights > machine.l2 else ROW_GRAIN
            independent = directions * ceildiv(batch, rows)
            useful = smaller(batch, rows) * weights // _TEAM_WORK
            team = k.let(larger(smaller(threads // independent, useful), 1))
        with _divided(k, layout, grain, directions, batch, thread, threads, team) as share:
            yield share


@contextmanager
def _divided(
    k: Kernel,
    layout: Layout,
    grain: int,
    directions: int,
    batch: Index,
    thread: Index,
    threads: Index,
    team: Index,
) -> Iterator[Share]:
    teams = k.let(threads // team)
    per_direction = k.let(larger(teams // directions, 1))
    parts = k.let(ceildiv(batch, per_direction * MAX_ROWS) * per_direction)
    if isinstance(batch, int) and batch <= ROW_GRAIN:
        parts = 1
    rows = k.let(ceildiv(batch, parts * ROW_GRAIN) * ROW_GRAIN)

    def boundary(member: Index) -> Index:
        nearest = (2 * layout.blocks * member + team * grain) // (2 * team * grain) * grain
        # The last member goes on to the end.
        return k.let(smaller(nearest + member // team * grain, layout.blocks))

    first, end = (boundary(k.let(thread % team + i)) for i in range(2))
    with k.loop(ceildiv(parts * directions, teams)) as turn:
        item = k.let(turn * teams + thread // team)
        first_row = k.let(item // directions * rows)
        count = larger(smaller(rows, batch - first_row), 0)
        if not isinstance(team, int):
            count = tirx.Select(thread < teams * team, index(count), index(0))
        direction = k.let(item % directions)
        yield Share(k, direction, first_row, k.let(count), (first, end), team)
