"""Reads what `Model.to_yaml` writes without letting the text name code to run.

`yaml.safe_load` would refuse every model, since shapes are written as tuples.
This loader adds to it tuples, Python 2's strings and NumPy's numbers, and
nothing else.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import yaml

_PYTHON = "tag:yaml.org,2002:python/"


class _ConfigLoader(yaml.SafeLoader):
    pass


def load_config(text: Any) -> Any:
    """Parses a string or stream; other objects raise `yaml.YAMLError`."""
    return yaml.load(text, Loader=_ConfigLoader)


def _tuple(loader: _ConfigLoader, node: Any) -> tuple[Any, ...]:
    return tuple(loader.construct_sequence(node, deep=True))


def _dtype(loader: _ConfigLoader, node: Any) -> np.dtype[Any]:
    fields = loader.construct_mapping(node, deep=True)
    dtype = np.dtype(fields["args"][0]).newbyteorder(fields["state"][1])
    if dtype.kind not in "biuf":
        raise yaml.YAMLError(
            f"A model's config cannot hold NumPy values of type {dtype}."
        )
    return dtype


def _scalar(loader: _ConfigLoader, node: Any) -> Any:
    dtype, data = loader.construct_sequence(node, deep=True)
    return np.frombuffer(data, dtype).item()


def _array(loader: _ConfigLoader, node: Any) -> Any:
    _, shape, dtype, fortran, data = loader.construct_mapping(node, deep=True)[
        "state"
    ]
    return (
        np.frombuffer(data, dtype)
        .reshape(shape, order="F" if fortran else "C")
        .copy()
    )


_CONSTRUCTORS: dict[str, Any] = {
    "tuple": _tuple,
    "str": yaml.SafeLoader.construct_yaml_str,
    "unicode": yaml.SafeLoader.construct_yaml_str,
    "long": yaml.SafeLoader.construct_yaml_int,
    "name:numpy.ndarray": yaml.SafeLoader.construct_yaml_null,
    "object/apply:numpy.dtype": _dtype,
    "object/apply:numpy.core.multiarray.scalar": _scalar,
    "object/apply:numpy._core.multiarray.scalar": _scalar,
    "object/apply:numpy.core.multiarray._reconstruct": _array,
    "object/apply:numpy._core.multiarray._reconstruct": _array,
    # A dtype given as `np.float32` is written by name, which Keras takes too.
    **{
        f"name:numpy.{name}": lambda loader, node, name=name: name
        for name in (
            "float16",
            "float32",
            "float64",
            "int8",
            "int16",
            "int32",
            "int64",
            "uint8",
        )
    },
}
for _tag, _construct in _CONSTRUCTORS.items():
    _ConfigLoader.add_constructor(_PYTHON + _tag, _construct)
