"""What a compiled model takes, what it gives and where it runs, in a form that can be saved."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import tvm
from tvm.target import Target, codegen

from ..graph import flatten

# Among LLVM's features, the instruction sets that generated code can use; the rest tune it.
_INSTRUCTIONS = re.compile(
    r"avx[\w.]*|fma4?|s?sse[\d.a]+|bmi2?|f16c|gfni|xop|sve2?|sme2?|dotprod|fullfp16|i8mm|bf16"
)


@dataclass(frozen=True)
class Input:
    """One input. A string in its shape is a free size, equal wherever that string appears."""

    name: str
    shape: tuple[int | str, ...]
    dtype: str

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"

    def check(self, given: Any, sizes: dict[str, int]) -> np.ndarray:
        """Return `given` as an array if it fits, and record its free sizes in `sizes`."""
        x = np.asarray(given)
        if x.dtype != self.dtype:
            raise TypeError(
                f"Expected input {self}. Received: dtype {x.dtype}. "
                f'Convert it with .astype("{self.dtype}").'
            )
        if x.ndim != len(self.shape):
            raise self._wrong_shape(x)
        for size, found in zip(self.shape, x.shape):
            if isinstance(size, int):
                if found != size:
                    raise self._wrong_shape(x)
            elif found == 0:
                raise self._wrong_shape(x, f", but {size} must be at least 1")
            elif sizes.setdefault(size, found) != found:
                raise self._wrong_shape(x, f", but {size} is {sizes[size]} elsewhere")
        return x

    def _wrong_shape(self, x: np.ndarray, detail: str = "") -> ValueError:
        return ValueError(f"Expected input {self}. Received: shape {x.shape}{detail}")


@dataclass(frozen=True)
class Platform:
    """What machine code needs. Running it without one of these would end the process."""

    tvm_version: str
    architecture: str
    instructions: list[str]

    @classmethod
    def of(cls, target: Target) -> Platform:
        triple = str(target.attrs.get("mtriple") or codegen.llvm_get_system_triple())
        added = [str(name)[1:] for name in target.attrs.get("mattr", []) if name.startswith("+")]
        features = {*map(str, codegen.llvm_get_cpu_features(target)), *added}
        architecture = triple.partition("-")[0].replace("arm64", "aarch64")
        return cls(tvm.__version__, architecture, sorted(filter(_INSTRUCTIONS.fullmatch, features)))

    def obstacle(self) -> str | None:
        """Say why the code cannot run here, if it cannot."""
        here = Platform.of(Target({"kind": "llvm", "mcpu": codegen.llvm_get_system_cpu()}))
        if self.tvm_version != here.tvm_version:
            return f"was compiled with TVM {self.tvm_version}, and this is {here.tvm_version}"
        if self.architecture != here.architecture:
            return f"was compiled for {self.architecture}, and this CPU is {here.architecture}"
        if missing := [name for name in self.instructions if name not in here.instructions]:
            return f"uses instructions that this CPU lacks: {', '.join(missing)}"
        return None


@dataclass(frozen=True)
class Signature:
    """The interface of a module's `main`, apart from the states that follow the inputs."""

    inputs: tuple[Input, ...]
    input_structure: Any
    """The model's lists, tuples and dicts of inputs, with positions in `inputs` as leaves."""
    output_structure: Any
    """Likewise for the outputs. It is 0 for a single one."""
    result_dtypes: tuple[str, ...]
    fresh_outputs: bool
    """Whether each result has memory of its own: none is an input, a weight or another result."""
    platform: Platform
    any_alignment: bool
    """Whether the code takes inputs where NumPy put them. TVM's own wants multiples of 64."""

    @property
    def has_free_sizes(self) -> bool:
        return any(isinstance(size, str) for x in self.inputs for size in x.shape)

    def check(self, arguments: Sequence[Any]) -> list[np.ndarray]:
        """Put the arguments of a call in the order of `inputs`, or raise if they do not fit."""
        given = self._ordered(arguments[0]) if len(arguments) == 1 else list(arguments)
        if len(given) != len(self.inputs):
            raise TypeError(
                f"Expected {len(self.inputs)} input arrays ({'; '.join(map(str, self.inputs))}). "
                f"Received: {len(given)}"
            )
        sizes: dict[str, int] = {}
        return [spec.check(x, sizes) for spec, x in zip(self.inputs, given)]

    def _ordered(self, given: Any) -> list[Any]:
        if type(given) is np.ndarray or not isinstance(given, (Mapping, list, tuple)):
            return [given]
        structure = self.input_structure
        names = [x.name for x in self.inputs]
        if isinstance(given, Mapping) and _keys(given) != _keys(structure):
            if set(given) == set(names):
                return [given[name] for name in names]
            expected = structure if isinstance(structure, Mapping) else names
            raise TypeError(f"Expected inputs named {list(expected)}. Received: {list(given)}")
        leaves = flatten(given)
        if not _keys(given) or len(leaves) != len(names):
            return leaves
        if _keys(given) != _keys(structure):
            raise TypeError(f"Expected inputs nested as {structure}. Received: keys {_keys(given)}")
        by_position = dict(zip(flatten(structure), leaves))
        return [by_position[position] for position in range(len(names))]

    def dumps(self) -> str:
        structures = {
            name: _encode(getattr(self, name)) for name in ("input_structure", "output_structure")
        }
        return json.dumps(asdict(self) | structures)

    @classmethod
    def loads(cls, text: str | bytes) -> Signature:
        fields = json.loads(text)
        return cls(
            tuple(Input(x["name"], tuple(x["shape"]), x["dtype"]) for x in fields["inputs"]),
            _decode(fields["input_structure"]),
            _decode(fields["output_structure"]),
            tuple(fields["result_dtypes"]),
            fields["fresh_outputs"],
            Platform(**fields["platform"]),
            fields.get("any_alignment", False),
        )


def _keys(structure: Any) -> list[Any]:
    """The keys of all the dicts in a structure."""
    if isinstance(structure, Mapping):
        return [x for key in sorted(structure) for x in (key, *_keys(structure[key]))]
    if isinstance(structure, (list, tuple)):
        return [key for item in structure for key in _keys(item)]
    return []


def _encode(structure: Any) -> Any:
    """JSON alone would turn tuples into lists and keys into strings."""
    if isinstance(structure, Mapping):
        return {"dict": [[key, _encode(item)] for key, item in structure.items()]}
    if isinstance(structure, tuple):
        return {"tuple": [_encode(item) for item in structure]}
    return [_encode(item) for item in structure] if isinstance(structure, list) else structure


def _decode(encoded: Any) -> Any:
    if isinstance(encoded, dict):
        if "tuple" in encoded:
            return tuple(map(_decode, encoded["tuple"]))
        return {key: _decode(item) for key, item in encoded["dict"]}
    return [_decode(item) for item in encoded] if isinstance(encoded, list) else encoded
