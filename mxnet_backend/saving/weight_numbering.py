"""Reads the order in which layers were made from the numbers in their names.

Layers are usually made, and so numbered, in the order in which they run. A
file whose numbers go against that order may have been frozen differently.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

from .weight_names import numbers
from .weight_names import stem
from .weight_owners import Owner
from .weight_owners import Reading


def numbered(owners: Sequence[Owner]) -> list[Owner] | None:
    """Sorts layers whose weights' names differ in their numbers alone."""
    if len(set(map(_series, owners))) > 1:
        return None
    return sorted(owners, key=_number)


def pair_in_order(saved: Sequence[Owner], model: Sequence[Owner]) -> Reading:
    """Pairs look-alike layers in the order that their names count in."""
    old, new = numbered(saved), numbered(model)
    if old:
        return dict(zip(old, new or model))
    if new or _lettered(model) == model:
        return dict(zip(_lettered(saved) or (), new or model))
    return {}


def explains_better(rival: Reading, reading: Reading) -> bool:
    """Tells whether a series of names counts in order in `rival` alone."""
    series = defaultdict(list)
    for owner in sorted(reading, key=_number):
        series[_series(owner)].append(owner)
    for saved in series.values():
        ours, theirs = ([r[o] for o in saved] for r in (reading, rival))
        if ours == theirs:
            continue
        # In `conv_a, conv_b` each name is a series of its own.
        if len(saved) == 1 or (_in_order(theirs) and not _in_order(ours)):
            return True
    return False


def _in_order(model: Sequence[Owner]) -> bool:
    """Tells whether the model's layers may have been made in this order."""
    if by_number := numbered(model):
        return by_number == model
    return not any(b.feeds(a) for a, b in itertools.combinations(model, 2))


def _series(owner: Owner) -> str:
    return stem(owner.weights[0].name)


def _number(owner: Owner) -> tuple[int, ...]:
    return numbers(owner.weights[0].name)


def _lettered(owners: Sequence[Owner]) -> list[Owner] | None:
    """Sorts layers whose names differ in one letter, as `conv_a, conv_b` do."""
    scopes = [owner.weights[0].scope for owner in owners]
    differing = [c for c in zip(*scopes) if len(set(c)) > 1]
    if len(set(map(len, scopes))) > 1 or len(differing) != 1:
        return None
    return sorted(owners, key=lambda owner: owner.weights[0].scope)
