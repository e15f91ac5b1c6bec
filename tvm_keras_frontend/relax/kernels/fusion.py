"""Decide which nodes share a kernel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from . import nodes
from .indices import Index
from .nodes import Node
from .shapes import quotient, runs, same

_MOST_MEMBERS = 48
_WEIGHTED = ("convolution", "depthwise", "matmul")


@dataclass(eq=False)
class Group:
    """One node of any kind, then elementwise nodes with as many elements, in order."""

    members: list[Node]
    columns: Index
    """Every operand advances evenly along rows of this length."""
    outputs: list[Node] = field(default_factory=list)

    @property
    def is_elementwise(self) -> bool:
        return self.members[0].op == "apply"


def _users(roots: Iterable[Node]) -> dict[Node, list[Node]]:
    """Who reads the memory of each node that the roots need, in order of creation."""
    users: dict[Node, list[Node]] = {root: [] for root in roots}
    pending = list(users)
    while pending:
        node = pending.pop()
        for source in node.inputs:
            if source.base not in users:
                pending.append(source.base)
            users.setdefault(source.base, []).append(node)
    return dict(sorted(users.items(), key=lambda item: item[0].serial))


def _per_channel(user: Node, source: Node) -> np.ndarray | None:
    """The per-channel constant `c`, if `user` is `source + c`, `source * c` or the like."""
    if user.op != "apply" or user.rank != source.rank:
        return None
    function = user.attrs["function"]
    if function not in ("add", "multiply", "subtract", "divide"):
        return None
    a, b = user.inputs
    if b is source and function in ("add", "multiply"):
        a, b = b, a
    if a is not source or not b.is_constant:
        return None
    if b.size != 1 and not b.size == b.shape[-1] == source.shape[-1]:
        return None
    value = b.value.reshape(-1).astype(np.float64)
    if not np.isfinite(value).all() or (function == "divide" and not value.all()):
        return None
    return -value if function == "subtract" else 1 / value if function == "divide" else value


def _fold_into_weights(node: Node, users: dict[Node, list[Node]]) -> None:
    """Turn a bias and a BatchNormalization after a linear layer into new weights and one bias."""
    scale, shift, chain = np.ones(1), np.zeros(1), [node]
    while len(users[chain[-1]]) == 1:
        user = users[chain[-1]][0]
        if (value := _per_channel(user, chain[-1])) is None:
            break
        if user.attrs["function"] in ("add", "subtract"):
            shift = shift + value
        else:
            scale, shift = scale * value, shift * value
        chain.append(user)
    if len(chain) == 1:
        return
    if (scale != 1).any():
        weights = node.inputs[1].value
        # A grouped convolution has its weights as [groups, depth, channels of a group].
        grouped = node.op == "convolution" and scale.size > 1
        factor = scale.reshape(-1, 1, weights.shape[-1]) if grouped else scale
        node.inputs[1] = nodes.constant(weights * factor.astype(node.dtype), node.dtype)
    chain[-1].inputs = [node, nodes.constant(shift, node.dtype)]
    chain[-1].attrs = {"function": "add", "options": {}}


def _common_columns(columns: Index, lengths: Iterable[Index], *, fixed: bool) -> Index | None:
    """A row length that divides all the lengths: `columns` itself if it is `fixed`."""
    for length in lengths:
        if quotient(length, columns) is None:
            if fixed or quotient(columns, length) is None:
                return None
            columns = length
    return columns


def _row_lengths(node: Node) -> list[Index]:
    """The innermost stretch of each operand that is broadcast or sliced."""
    covers = (runs(source.shape, source.strides, node.shape) for source in node.inputs)
    return [cover[-1][0] for cover in covers if len(cover) > 1]


def _join(node: Node, groups: list[Group], open_groups: dict[Node, Group]) -> Group | None:
    """Add `node` to one of the groups that feed it, and those that are elementwise as well."""
    sliced = [open_groups.get(x.base) for x in node.inputs if x.op == "view"]
    fits = [g for g in groups if g not in sliced and same(g.members[0].size, node.size)]
    fits.sort(key=lambda group: (group.is_elementwise, -group.members[0].serial))
    host, lengths = None, _row_lengths(node)
    for group in fits:
        if host is None:
            columns = _common_columns(group.columns, lengths, fixed=not group.is_elementwise)
            if columns is not None and len(group.members) < _MOST_MEMBERS:
                host, group.columns = group, columns
        elif group.is_elementwise and len(host.members) + len(group.members) < _MOST_MEMBERS:
            columns = _common_columns(host.columns, [group.columns], fixed=not host.is_elementwise)
            if columns is not None:
                host.columns = columns
                host.members += group.members
                open_groups.update(dict.fromkeys(group.members, host))
    return host


def fuse(roots: list[Node]) -> Iterator[Group | Node]:
    """The kernels and the opaque nodes that compute `roots`, in the order in which they run."""
    users = _users(roots)
    for node in users:
        if node.op in _WEIGHTED and node.inputs[1].is_constant:
            _fold_into_weights(node, users)
    users = _users(roots)
    # A group stays open until something outside it needs one of its members. All that an open
    # group reads has been computed, so no cycle can arise.
    open_groups: dict[Node, Group] = {}

    def feeding(node: Node) -> list[Group]:
        return list(
            dict.fromkeys(open_groups[x.base] for x in node.inputs if x.base in open_groups)
        )

    def close(group: Group) -> Group:
        for member in group.members:
            del open_groups[member]
            if any(user not in group.members for user in users[member]):
                group.outputs.append(member)
        return group

    for node in users:
        if node.is_constant:
            continue
        host = _join(node, feeding(node), open_groups) if node.op == "apply" else None
        yield from (close(group) for group in feeding(node) if group is not host)
        if node.op == "opaque":
            yield node
            continue
        if host is None:
            columns = node.columns
            if node.op == "apply":
                columns = _common_columns(node.size, _row_lengths(node), fixed=False)
                columns = node.shape[-1] if columns is None else columns
            host = Group([], columns)
        host.members.append(node)
        open_groups[node] = host
