"""Find the kernels that had better take a batch a few samples at a time.

The tensors between them then stay in cache, and need the same memory for any batch.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .builder import item_size
from .fusion import Group
from .indices import Index, is_one, product
from .machine import Machine
from .nodes import Node
from .shapes import Shape, is_static, quotient, same

_WINDOWS = ("convolution", "transposed", "depthwise", "pool")
_ALONG_ROWS = ("concat", "normalize", "reduce", "softmax")


@dataclass
class Run:
    """Consecutive kernels that keep `count` equal parts of their tensors' first axis apart."""

    count: Index
    groups: list[Group]
    outputs: list[Node]
    """What later steps read."""
    fitting: float
    """How many samples a core's cache has room for."""

    def for_samples(self, taken: Index) -> tuple[dict[Node, Node], list[Node]]:
        """A graph for `taken` samples: an opaque node for each input, and the outputs."""
        members = {node for group in self.groups for node in group.members}
        inputs: dict[Node, Node] = {}
        copies: dict[Node, Node] = {}

        def part(shape: Shape) -> Shape:
            return product([taken, quotient(shape[0], self.count)]), *shape[1:]

        def copy(node: Node) -> Node:
            if node.is_constant or node in copies:
                return copies.get(node, node)
            if node not in members and node.op != "reshape":
                copies[node] = inputs[node] = Node("opaque", [], part(node.shape), node.dtype)
                return copies[node]
            attrs, sources = dict(node.attrs), [*map(copy, node.inputs)]
            for side, source in zip(("left", "right"), sources, strict=False):
                if node.op == "matmul" and not source.is_constant:
                    attrs[side] = part(attrs[side][0]), attrs[side][1]
            copies[node] = Node(node.op, sources, part(node.shape), node.dtype, attrs, node.columns)
            return copies[node]

        for node in sorted(members, key=lambda node: node.serial):
            copy(node)
        return inputs, [copies[node] for node in self.outputs]


def _keeps_apart(node: Node) -> bool:
    """Whether each stretch of the first axis depends only on the same stretch of the inputs."""
    if node.op == "apply":
        return all(
            x.rank < node.rank or is_one(x.shape[0])
            if x.is_constant
            else x.rank == node.rank and same(x.shape[0], node.shape[0])
            for x in node.inputs
        )
    if node.op == "matmul":
        (left, down), (right, across) = node.attrs["left"], node.attrs["right"]
        a, b = node.inputs
        outermost = not a.is_constant and same(product([left[0], down[0]]), a.size)
        if b.is_constant:
            return outermost and (len(right) == 2 or is_one(right[0]))
        paired = len(right) > 2 and same(left[0], right[0])
        return outermost and paired and same(product([right[0], across[0]]), b.size)
    first, *rest = node.inputs
    if node.op in _WINDOWS:
        return not first.is_constant and all(x.is_constant for x in rest)
    if any(x.is_constant for x in node.inputs):
        return False
    if node.op == "gather":
        return 0 not in node.attrs["tables"]
    if node.op == "pad":
        return not any(node.attrs["widths"][0])
    return node.attrs["axes"][0] == 0 if node.op == "permute" else node.op in _ALONG_ROWS


def _largest_sample(group: Group, count: Index, machine: Machine) -> int | None:
    """The bytes in one sample of a kernel's largest tensor. None if it needs the whole batch."""
    main = group.members[0]
    operands = {x for node in group.members for x in node.inputs}
    tensors = {y for x in (*operands, *group.members) if not x.is_constant for y in (x, x.base)}
    if any(x.op == "view" or not x.rank or quotient(x.shape[0], count) is None for x in tensors):
        return None
    sizes: dict[Node, Index] = {x: quotient(x.size, count) for x in tensors}
    if not is_static(*sizes.values()) or not all(map(_keeps_apart, group.members)):
        return None
    if main.op != "apply" and quotient(sizes[main], main.columns) is None:
        return None
    largest = max(int(size) * item_size(x.dtype) for x, size in sizes.items())
    # Each sample reads all the weights again.
    weights = sum(x.value.nbytes for x in operands if x.is_constant)
    return largest if weights <= max(2 * largest, machine.l2 // 4) else None


def with_runs(steps: Sequence[Group | Node], machine: Machine) -> Iterator[Group | Node | Run]:
    """The same steps, with a `Run` in the place of kernels that pass large samples on."""
    mains = (step.members[0] for step in steps if isinstance(step, Group))
    batched = (x for x in mains if x.op in (*_WINDOWS, "matmul") and x.rank > 2)
    count = next((x.shape[0] for x in batched), 1)
    sizes = [
        _largest_sample(step, count, machine) if isinstance(step, Group) else None for step in steps
    ]
    last_read = {
        x.base: i
        for i, step in enumerate(steps)
        for node in (step.members if isinstance(step, Group) else [step])
        for x in node.inputs
    }
    done = 0
    for _, stretch in itertools.groupby(range(len(steps)), key=lambda i: sizes[i] is None):
        large = [i for i in stretch if (sizes[i] or 0) >= machine.l2 // 64]
        fitting = machine.l2 / 2 / max((sizes[i] or 0 for i in large), default=1)
        if len(large) > 1 and (not is_static(count) or count > max(2 * fitting, 1)):
            first, end = large[0], large[-1] + 1
            groups = [step for step in steps[first:end] if isinstance(step, Group)]
            outputs = [x for group in groups for x in group.outputs if last_read[x] >= end]
            yield from (*steps[done:first], Run(count, groups, outputs, fitting))
            done = end
    yield from steps[done:]
