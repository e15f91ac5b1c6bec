"""Built-in layers that cannot be converted, with the reason that users are given."""

from __future__ import annotations

from typing import Any

from ..errors import UnsupportedError
from ..registry import Converter, converter

REASONS = {
    "StringLookup": "it works on strings",
    "TextVectorization": "it works on strings",
    "DenseFeatures": "it works on feature columns",
    "FlaxLayer": "it runs JAX code",
    "JaxLayer": "it runs JAX code",
    "TorchModuleWrapper": "it runs PyTorch code",
    "TFSMLayer": "it runs a TensorFlow SavedModel",
}


def _refusal(reason: str) -> Converter:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(reason)

    return refuse


for _name, _reason in REASONS.items():
    converter(_name)(_refusal(_reason))
