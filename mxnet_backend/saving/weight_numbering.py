"""Reads the order in which layers were made from the numbers in their names.

Layers are usually made, and so numbered, in the order in which they run. A
file whose numbers go against that order may have been frozen differently.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_lowercase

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
    if new and not _follows_flow(new):
        new = None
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


def counts_along_flow(saved: Sequence[Owner], reading: Reading) -> bool:
    """Tells whether each layer, taken by its saved number, feeds the next."""
    model = [reading[owner] for owner in numbered(saved) or ()]
    return bool(model) and all(a.feeds(b) for a, b in itertools.pairwise(model))


def _in_order(model: Sequence[Owner]) -> bool:
    """Tells whether the model's layers may have been made in this order."""
    by_number = numbered(model)
    if by_number == model:
        return True
    # Numbers that count down, as in a decoder, say nothing against the flow.
    return _follows_flow(model) and not (by_number and _follows_flow(by_number))


def _follows_flow(model: Sequence[Owner]) -> bool:
    return not any(b.feeds(a) for a, b in itertools.combinations(model, 2))


def _series(owner: Owner) -> str:
    return stem(owner.weights[0].name)


def _number(owner: Owner) -> tuple[int, ...]:
    return numbers(owner.weights[0].name)


def _lettered(owners: Sequence[Owner]) -> list[Owner] | None:
    """Sorts layers named as `conv_a, conv_b` are, but not `conv_q, conv_k`."""
    scopes = [owner.weights[0].scope for owner in owners]
    differing = [c for c in zip(*scopes) if len(set(c)) > 1]
    if len(set(map(len, scopes))) > 1 or len(differing) != 1:
        return None
    if "".join(sorted(differing[0])).lower() not in ascii_lowercase:
        return None
    return sorted(owners, key=lambda owner: owner.weights[0].scope)
