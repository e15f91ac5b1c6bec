"""Import Keras models into Apache TVM.

>>> compiled = tvm_keras_frontend.compile(model)
>>> compiled(x)

Each name is imported on first use, so a saved model loads and runs where Keras is not installed.
"""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

_HOMES = {
    "from_keras": ".relax.importer",
    "register_converter": ".relax.registry",
    "Value": ".relax.values",
    "compile": ".relax.compiler",
    "load": ".relax.runtime",
    "CompiledModel": ".relax.runtime",
    "cpu_pipeline": ".relax.kernels",
    "host_target": ".relax.kernels",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if importlib.util.find_spec("tvm") is None:
        raise ModuleNotFoundError('This needs TVM. Run: pip install ".[relax]"', name="tvm")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
