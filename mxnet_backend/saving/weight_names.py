"""Tells which layer names in a weights file and in a model correspond.

Each public function that takes `saved` and `model` gets the names that go with
each saved layer and with each of the model's layers. It returns one key per
layer for either side: layers with equal keys correspond, and a false key says
nothing.
"""

from __future__ import annotations

import re
from collections import Counter
from collections import defaultdict
from collections.abc import Hashable
from collections.abc import Sequence
from itertools import takewhile

Names = Sequence[Sequence[str]]
Keys = tuple[Sequence[Hashable], Sequence[Hashable]]


def stem(name: str) -> str:
    """Returns `"block_conv"` for `"block1_conv2_1"`."""
    return re.sub(r"_?\d+", "", name)


def numbers(name: str) -> tuple[int, ...]:
    """Returns `(1, 2, 1)` for `"block1_conv2_1"`."""
    return tuple(int(digits) for digits in re.findall(r"\d+", name))


def without_counter(name: str) -> str:
    """Removes the `_1` that makes a name unique."""
    return re.sub(r"_\d+$", "", name)


def same_series(saved: Names, model: Names) -> Keys:
    """Pairs whole series, such as `dense, dense_1` and `dense_4, dense_5`.

    Automatic names depend on what the process built earlier, so one equal
    name proves nothing. A series that is equal or evenly shifted does.
    """
    saved_series, model_series = _series(saved), _series(model)
    renamed: dict[str, str] = {}
    for key, old in saved_series.items():
        new = model_series.get(key, [])
        if len(old) == len(new) and _is_renumbered(old, new):
            renamed.update(zip(old, new))
    return _translated(saved, model, renamed)


def same_name(saved: Names, model: Names) -> Keys:
    """Pairs the names that both sides use equally often."""
    return _common(saved, model)


def same_but_for_affix(saved: Names, model: Names) -> Keys:
    """Pairs `old_a, old_b` with `new_a, new_b`."""
    return _by_core(saved, model, numeric=False)


def same_numbers(saved: Names, model: Names) -> Keys:
    """Pairs `dense_1, dense_2` with `fc1, fc2`."""
    return _by_core(saved, model, numeric=True)


def _by_core(saved: Names, model: Names, numeric: bool) -> Keys:
    known = {name for names in model for name in names}
    unknown = ([n for n in names if n not in known] for names in saved)
    old = sorted({names[-1] for names in unknown if names})
    cores = _without_affixes(old) if len(old) > 1 else []
    longest = max(cores, key=len, default="")
    affixes = {
        (name[:i], name[i + len(longest) :])
        for name in known
        for i in range(len(name))
        if longest and name.startswith(longest, i)
    }
    fitting = [
        (prefix, suffix)
        for prefix, suffix in affixes
        if all(prefix + core + suffix in known for core in cores)
        and not (numeric and suffix[:1].isdigit())
    ]
    renamed = {}
    if len(fitting) == 1 and numeric != any(map(stem, cores)):
        prefix, suffix = fitting[0]
        renamed = {n: prefix + core + suffix for n, core in zip(old, cores)}
    return _translated(saved, model, renamed)


def _series(layers: Names) -> dict[str, list[str]]:
    series = defaultdict(list)
    for name in dict.fromkeys(name for names in layers for name in names):
        series[stem(name)].append(name)
    return {key: sorted(names, key=numbers) for key, names in series.items()}


def _is_renumbered(old: Sequence[str], new: Sequence[str]) -> bool:
    # TensorFlow appends a counter to a scope that its graph already has.
    if all(b in (a, without_counter(a)) for a, b in zip(old, new)):
        return True
    shifts: dict[str, int] = {}
    for (base, i), (other, j) in zip(map(_counted, old), map(_counted, new)):
        if base != other or shifts.setdefault(base, j - i) != j - i:
            return False
    return True


def _counted(name: str) -> tuple[str, int]:
    """Returns `("conv2d", 4)` for `"conv2d_4"`; the first has no number."""
    base = name.rstrip("0123456789")
    return base.rstrip("_"), int(name[len(base) :] or 0)


def _translated(saved: Names, model: Names, renamed: dict[str, str]) -> Keys:
    known = set(renamed.values())
    return _common(
        [[renamed[n] for n in names if n in renamed] for names in saved],
        [[n for n in names if n in known] for names in model],
    )


def _common(saved: Names, model: Names) -> Keys:
    old = Counter(name for names in saved for name in set(names))
    new = Counter(name for names in model for name in set(names))
    telling = {n for n, count in old.items() if new[n] == count < len(saved)}
    return (
        [frozenset(telling.intersection(names)) for names in saved],
        [frozenset(telling.intersection(names)) for names in model],
    )


def _without_affixes(names: Sequence[str]) -> list[str]:
    for _ in range(2):  # The prefix, and then the prefix of the reverse.
        columns = takewhile(lambda column: len(set(column)) == 1, zip(*names))
        length = len(list(columns))
        names = [name[length:][::-1] for name in names]
    return list(names)
