"""Consecutive kernel calls as TIR statements, with one block of memory for what they exchange."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import tvm
from tvm import relax

from .builder import Kernel, item_size
from .calls import tensor_of
from .direct_calls import DirectCalls
from .functions import STORABLE
from .indices import Expr, Index, assuming, ceildiv, larger, plain, product
from .machine import LINE
from .shapes import Shape, same

_DTYPES = STORABLE | {"float16"}
_TYPICAL_SIZE = 32


@dataclass(eq=False)
class Memory:
    """A tensor that owns its elements."""

    shape: Shape
    dtype: str

    @property
    def size(self) -> Index:
        return product(self.shape)

    @property
    def bytes(self) -> Index:
        return product([*self.shape, item_size(self.dtype)])


@dataclass(frozen=True)
class _Call:
    kernel: Any
    memories: list[Memory]
    sizes: list[Index]


@dataclass(eq=False)
class _Slot:
    """Room that tensors take in turn."""

    sizes: dict[str, Index] = field(default_factory=dict)
    estimate: int = 0


def memory_like(ty: Any) -> Memory | None:
    """New memory for a tensor of a Relax type, if a pointer to it can be passed."""
    tensor = tensor_of(ty)
    return Memory(*tensor) if tensor and tensor[1] in _DTYPES else None


class Program:
    """A run of Relax bindings that only call kernels, and rename or reshape their results."""

    def __init__(self, direct: DirectCalls) -> None:
        self._direct = direct
        self._calls: list[_Call] = []
        self.inputs: dict[Any, Memory] = {}
        self.bound: dict[Any, Memory | list[Memory]] = {}

    def memory(self, expr: Any) -> Memory:
        """Where a tensor is. One that the program did not compute becomes an input."""
        found = self.bound.get(expr) or self.inputs.get(expr) or memory_like(expr.ty)
        assert isinstance(found, Memory)
        if expr not in self.bound:
            self.inputs[expr] = found
        return found

    def memories(self, var: Any) -> list[Memory]:
        """Where a bound tensor is, or each tensor of a bound tuple."""
        found = self.bound[var]
        return found if isinstance(found, list) else [found]

    def add(self, binding: Any) -> bool:
        """Take one more binding, if it is of that kind."""
        found = isinstance(binding, relax.VarBinding) and self._read(binding.var, binding.value)
        if found:
            self.bound[binding.var] = found
        return bool(found)

    def _read(self, var: Any, value: Any) -> Memory | list[Memory] | None:
        if isinstance(value, relax.TupleGetItem):
            fields = self.bound.get(value.tuple_value)
            return fields[value.index] if isinstance(fields, list) else None
        if isinstance(value, relax.Tuple):
            flat = all(memory_like(item.ty) for item in value.fields)
            return [self.memory(item) for item in value.fields] if flat else None
        if isinstance(value, relax.Var | tvm.ir.GenericConst):
            return self.memory(value) if memory_like(value.ty) else self.bound.get(value)
        operator = getattr(value.op, "name", "") if isinstance(value, relax.Call) else ""
        if operator == "relax.reshape":
            old, new = memory_like(value.args[0].ty), memory_like(var.ty)
            return (
                self.memory(value.args[0]) if old and new and same(old.bytes, new.bytes) else None
            )
        if operator == "relax.call_tir" and self._direct.can_call(value.args[0]):
            return self._call(value.args[0], value.args[1].fields, var.ty)
        return None

    def _call(self, kernel: Any, arguments: Any, ty: Any) -> Memory | list[Memory] | None:
        tensors = [x for x in arguments if not isinstance(x.ty, tvm.ir.PrimType)]
        types = list(getattr(ty, "fields", [ty]))
        results = [memory for memory in map(memory_like, types) if memory]
        if len(results) < len(types) or not all(memory_like(x.ty) for x in tensors):
            return None
        given = [x if isinstance(x.ty, tvm.ir.PrimType) else x.ty.shape.values for x in arguments]
        sizes = self._direct.sizes(kernel, given + [memory.shape for memory in results])
        self._calls.append(_Call(kernel, [*map(self.memory, tensors), *results], sizes))
        return results if isinstance(ty, relax.TupleType) else results[0]

    def dimensions(self) -> list[Index]:
        """Every size that the statements use."""
        shapes = [memory.shape for call in self._calls for memory in call.memories]
        return [dim for dims in (*shapes, *(call.sizes for call in self._calls)) for dim in dims]

    def allocate(
        self, k: Kernel, given: Iterable[Memory], kept: Iterable[Memory] = ()
    ) -> dict[Memory, Expr]:
        """Addresses for all but the `given` tensors. Only those `kept` outlive their last use."""
        slots = self._slots(set(given), set(kept))
        starts: dict[_Slot, Index] = {}
        total: Index = 0
        for slot in dict.fromkeys(slots.values()):
            largest: Index = 0
            for size in slot.sizes.values():
                largest = k.let(larger(largest, size))
            starts[slot], total = total, k.let(plain(total + ceildiv(largest, 4 * LINE) * LINE))
        block = k.scratch(total) if slots else None
        return {memory: block.address(starts[slot]) for memory, slot in slots.items() if block}

    def _slots(self, given: set[Memory], kept: set[Memory]) -> dict[Memory, _Slot]:
        last_use = {memory: i for i, call in enumerate(self._calls) for memory in call.memories}
        slots: dict[Memory, _Slot] = {}
        free: list[_Slot] = []
        for i, call in enumerate(self._calls):
            own = [memory for memory in dict.fromkeys(call.memories) if memory not in given]
            for memory in (memory for memory in own if memory not in slots):
                need = assuming(memory.bytes, _TYPICAL_SIZE)
                slots[memory] = slot = _best_fit(free, need)
                slot.sizes[str(memory.bytes)] = memory.bytes
                slot.estimate = max(slot.estimate, need)
            free += [slots[m] for m in own if last_use[m] == i and m not in kept]
        return slots

    def emit(self, k: Kernel, addresses: dict[Memory, Expr]) -> None:
        for call in self._calls:
            pointers = [addresses[memory] for memory in call.memories]
            self._direct.call(k, call.kernel, pointers, call.sizes)


def _best_fit(free: list[_Slot], need: int) -> _Slot:
    """Take the slot that must grow least. Of those, the one freed last is likeliest in cache."""
    if not free:
        return _Slot()
    slot = min(reversed(free), key=lambda slot: max(need - slot.estimate, 0))
    free.remove(slot)
    return slot
