"""Finds the saved value of each weight of a nested model in an HDF5 file.

The file has one flat list for each top-level layer: the weights that were
trainable when it was written, then the others. So a position in that list
means nothing once the model is frozen differently. The saved config, the
weights' names and their shapes are the evidence left.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections import defaultdict
from collections.abc import Callable
from collections.abc import Hashable
from collections.abc import Iterable
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from . import weight_names
from . import weight_numbering
from . import weight_owners
from .weight_names import Keys
from .weight_names import Names
from .weight_names import stem
from .weight_numbering import counts_along_flow
from .weight_numbering import numbered
from .weight_owners import LayerTree
from .weight_owners import Owner
from .weight_owners import Reading
from .weight_owners import Weight

# With more ways than this to place look-alike layers, the file is refused
# without trying them.
_MAX_READINGS = 1000


@dataclass
class _Group:
    """Saved layers and as many of the model's, not yet told apart."""

    saved: list[Owner]
    model: list[Owner]
    by_name: bool = False


@dataclass(frozen=True)
class _Clue:
    keys: Callable[[_Group], Keys]
    is_name: bool = False


class SavedFile:
    """Matches the weights of a file, one top-level layer after another.

    Args:
        model_config: The file's attribute of that name, if it has one.
    """

    def __init__(self, model_config: str | bytes | None = None) -> None:
        self._configs = weight_owners.saved_layers(model_config)
        self._freezing_differs = False
        # Look-alike layers that were paired by position alone.
        self._assumed: list[list[_Group]] = []

    def match(
        self,
        name: str,
        layer: LayerTree,
        order: Sequence[int],
        saved: Sequence[Weight],
    ) -> list[int] | None:
        """Matches the weights of one top-level layer with the saved ones.

        Args:
            name: The layer's name in the file.
            layer: The layer to load into.
            order: The keys of its weights, as it would save them now.
            saved: The weights in the file, in the file's order.

        Returns:
            The key of the saved weight for each item of `order`, or `None` if
            the file has another number of weights.

        Raises:
            ValueError: If this layer, or an earlier one in the light of this
                one, can be read in more than one way.
        """
        keys = list(dict.fromkeys(order))
        if len(saved) > len(keys):
            saved = weight_owners.without_repeats(saved)
        if len(saved) != len(keys) or not keys:
            return None

        named_as = layer
        if config := self._configs.get(name):
            named_as = weight_owners.with_saved_names(layer, config, saved)
        old = weight_owners.saved_owners(saved)
        new = weight_owners.model_owners(layer, named_as)
        if Counter(map(_count, old)) != Counter(map(_count, new)):
            old, new = weight_owners.singly(old), weight_owners.singly(new)

        reading = _choose(old, new, saved, keys, self._assumed)
        if not self._configs:
            self._freezing_differs |= reading != _by_position(
                old, new, saved, keys
            )
        while self._freezing_differs and self._assumed:
            _only_reading(self._assumed.pop())
        source = _sources(reading, keys)
        return [source[key] for key in order]


def _sources(reading: Reading, keys: Sequence[int]) -> dict[int, int]:
    """Gives each of the model's weights the key of its saved value."""
    position = {key: i for i, key in enumerate(keys)}
    source = {}
    for theirs, ours in reading.items():
        values = theirs.weights
        targets = sorted(ours.weights, key=lambda w: position[w.key])
        if _roles(theirs) == _roles(ours):
            values = sorted(values, key=lambda w: w.role)
            targets.sort(key=lambda w: w.role)
        for target, value in zip(targets, values):
            source[target.key] = value.key
    return source


def _choose(
    old: list[Owner],
    new: list[Owner],
    saved: Sequence[Weight],
    keys: Sequence[int],
    assumed: list[list[_Group]],
) -> Reading:
    everything = _Group(old, new)
    by_shape = _refine([everything], _SHAPES)
    by_name = _refine([everything], _NAMES)
    shapes_agree = _has_same_sizes(everything)
    groups = _refine(by_name, _NAMES + _SHAPES)
    # Names that go against the shapes have been given to other layers.
    if (shapes_agree and not all(map(_has_same_sizes, groups))) or any(
        not _agree(group, _count) for group in groups
    ):
        groups = by_shape

    # The reading that holds if the model is frozen as it was when saved.
    unchanged = _by_position(old, new, saved, keys)
    if unchanged and not _respects(unchanged, by_shape):
        unchanged = None

    if unchanged and _respects(unchanged, groups):
        _check_numbering(unchanged, groups)
        alike = (g.saved for g in groups if len(g.saved) > 1)
        if not all(counts_along_flow(each, unchanged) for each in alike):
            assumed.append(groups)
        return unchanged

    undecided = [o for g in groups if len(g.model) > 1 for o in g.model]
    if not shapes_agree and len(by_name) == 1:
        raise _ambiguous(undecided or new)
    reading = _only_reading(groups)
    if not reading:
        if unchanged:
            return unchanged
        if undecided or not all(group.by_name for group in groups):
            raise _ambiguous(undecided or new)
        return {group.saved[0]: group.model[0] for group in groups}
    if unchanged and not _names_overrule(unchanged, reading, groups):
        raise _contradictory(_moved(unchanged, reading))
    return reading


def _count(owner: Owner) -> Hashable:
    return len(owner.weights)


def _shapes(owner: Owner) -> Hashable:
    return tuple(sorted(weight.shape for weight in owner.weights))


def _sizes(owner: Owner) -> Hashable:
    """Unlike the shapes, these survive a change of kernel layout."""
    return tuple(sorted(math.prod(weight.shape) for weight in owner.weights))


def _roles(owner: Owner) -> Hashable:
    return tuple(sorted(weight.role for weight in owner.weights))


def _agree(group: _Group, key: Callable[[Owner], Hashable]) -> bool:
    return Counter(map(key, group.saved)) == Counter(map(key, group.model))


def _has_same_sizes(group: _Group) -> bool:
    return _agree(group, _sizes)


def _shape_clue(key: Callable[[Owner], Hashable]) -> _Clue:
    return _Clue(lambda g: (list(map(key, g.saved)), list(map(key, g.model))))


def _name_clue(pair: Callable[[Names, Names], Keys], field: str) -> _Clue:
    def keys(group: _Group) -> Keys:
        names = attrgetter(field)
        return pair([*map(names, group.saved)], [*map(names, group.model)])

    return _Clue(keys, is_name=True)


_SHAPES = [_shape_clue(key) for key in (_count, _shapes, _sizes, _roles)]
_NAMES = [
    _name_clue(weight_names.same_but_for_affix, "names"),
    _name_clue(weight_names.same_series, "names"),
    _name_clue(weight_names.same_series, "scope"),
    _name_clue(weight_names.same_name, "names"),
    _name_clue(weight_names.same_numbers, "names"),
]


def _refine(groups: Sequence[_Group], clues: Sequence[_Clue]) -> list[_Group]:
    """Splits the groups, by the best clue first, until no clue helps."""
    pending, done = list(groups), []
    while pending:
        group = pending.pop()
        for clue in clues if len(group.saved) > 1 else ():
            parts = _divide(group, clue)
            if len(parts) > 1:
                pending += parts
                break
        else:
            done.append(group)
    return done


def _divide(group: _Group, clue: _Clue) -> list[_Group]:
    old, new = clue.keys(group)
    old_count, new_count = Counter(old), Counter(new)
    parts: dict[Hashable, _Group] = defaultdict(lambda: _Group([], []))

    def part(key: Hashable) -> _Group:
        if not key or old_count[key] != new_count[key]:
            key = None
        parts[key].by_name = bool(key) if clue.is_name else group.by_name
        return parts[key]

    for owner, key in zip(group.saved, old):
        part(key).saved.append(owner)
    for owner, key in zip(group.model, new):
        part(key).model.append(owner)
    return list(parts.values())


def _by_position(
    old: Sequence[Owner],
    new: Sequence[Owner],
    saved: Sequence[Weight],
    keys: Sequence[int],
) -> Reading | None:
    """Pairs weights in order, unless that would tear a layer apart."""
    theirs = {w.key: owner for owner in old for w in owner.weights}
    ours = {w.key: owner for owner in new for w in owner.weights}
    pairs = {(theirs[w.key], ours[k]) for w, k in zip(saved, keys)}
    return dict(pairs) if len(pairs) == len(old) else None


def _respects(reading: Reading, groups: Sequence[_Group]) -> bool:
    return all({reading[o] for o in g.saved} == set(g.model) for g in groups)


def _moved(first: Reading, second: Reading) -> Reading:
    return {old: new for old, new in first.items() if second[old] is not new}


def _is_possible(reading: Reading) -> bool:
    """Tells whether some freezing would have written the file in this order.

    Each model goes over its layers twice, for the trainable weights and for
    the others, so the list steps back to an earlier layer of it at most once.
    Statistics come in the second round, so no step back follows them.
    """
    paths = {w: reading[old].path for old in reading for w in old.weights}
    latest: dict[tuple[int, ...], int] = {}
    second_round = set()
    for weight in sorted(paths, key=attrgetter("key")):
        for depth, index in enumerate(paths[weight]):
            parent = paths[weight][:depth]
            steps_back = index < latest.get(parent, 0)
            if steps_back and parent in second_round:
                return False
            if steps_back or weight.is_statistic:
                second_round.add(parent)
            latest[parent] = index
    return True


def _only_reading(groups: Sequence[_Group]) -> Reading | None:
    """Returns the possible reading, if any, and raises if there may be two."""
    if math.prod(math.factorial(len(g.model)) for g in groups) > _MAX_READINGS:
        raise _ambiguous(o for g in groups if len(g.model) > 1 for o in g.model)
    old = [owner for group in groups for owner in group.saved]
    choices = (itertools.permutations(group.model) for group in groups)
    orders = itertools.starmap(itertools.chain, itertools.product(*choices))
    readings = filter(_is_possible, (dict(zip(old, x)) for x in orders))
    first, second = next(readings, None), next(readings, None)
    if first and second:
        raise _ambiguous(_moved(first, second).values())
    return first


def _check_numbering(unchanged: Reading, groups: Sequence[_Group]) -> None:
    """Refuses an order that fits if the names count as under other freezing."""
    rival = dict(unchanged)
    for group in groups:
        rival.update(weight_numbering.pair_in_order(group.saved, group.model))
    if _is_possible(rival) and weight_numbering.explains_better(
        rival, unchanged
    ):
        raise _contradictory(_moved(unchanged, rival))


def _names_overrule(
    unchanged: Reading,
    named: Reading,
    groups: Sequence[_Group],
) -> bool:
    """Tells whether the names are good enough to reject an order that fits."""
    moved = _moved(unchanged, named)
    if all(o.names and set(o.names) <= set(named[o].names) for o in moved):
        return True
    if any(not g.by_name and g.saved[0] in moved for g in groups):
        return False
    if not numbered(list(moved)):
        return True
    # Numbers alone prove nothing if they are those of another series, or if
    # the saved ones count up as they stand.
    first = next(iter(moved))
    if stem(first.names[-1]) not in map(stem, named[first].names):
        return False
    series = [old for old in unchanged if numbered([old, first])]
    return numbered(series) != sorted(series, key=lambda o: unchanged[o].path)


def _listed(names: Iterable[str]) -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    return ", ".join(quoted[:6]) + (", ..." if len(quoted) > 6 else "")


def _ambiguous(owners: Iterable[Owner]) -> ValueError:
    listed = _listed(sorted(owner.label for owner in owners))
    return ValueError(
        f"The weights file is ambiguous for layers {listed}. It lists the "
        "weights of a nested model by whether they were frozen, and their "
        "names and shapes do not tell which belongs to which layer. Give the "
        "layers the names that they had when the file was saved, or freeze "
        "them as they were then. No weight has been changed."
    )


def _contradictory(moved: Reading) -> ValueError:
    saved = sorted(moved, key=lambda old: old.weights[0].key)
    return ValueError(
        "The weights file is ambiguous for layers "
        f"{_listed(moved[old].label for old in saved)}. By position they "
        f"get the weights of {_listed(old.weights[0].scope for old in saved)}, "
        "but those names suggest another order, which a model that was frozen "
        "differently would have written. Give each layer the name that it had "
        "when the file was saved. No weight has been changed."
    )
