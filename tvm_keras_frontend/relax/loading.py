"""Load a `.keras` or `.h5` file under Keras's safe mode, or say what is wrong with it."""

from __future__ import annotations

import errno
import importlib
import importlib.util
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

_ZIP, _HDF5 = b"PK", b"\x89HDF"
_WEIGHTS_ONLY = (
    "holds only weights, not a model. Build the model, call `model.load_weights` and pass the "
    "model, or save all of it with `model.save('model.keras')`."
)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Load with tf_keras if Keras 2 wrote the file and tf_keras is installed, else with Keras."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "The model file is missing", str(path))
    if path.is_dir() or path.suffix not in (".keras", ".h5", ".hdf5"):
        raise ValueError(f"'{path}' is not a .keras or .h5 file.")
    version, config = _read_header(path)
    use_tf_keras = version.startswith("2.") and importlib.util.find_spec("tf_keras") is not None
    keras = _require("tf_keras" if use_tf_keras else "keras", path)
    if not hasattr(keras, "ops") and path.suffix != ".keras" and _has_lambda(config):
        # Keras 2 has no safe mode for this format.
        raise ValueError(
            f"'{path}' has a Lambda layer, and loading one can run any code, which safe mode "
            "forbids. If you trust the file, load it with Keras and pass the model."
        )
    try:
        return keras.models.load_model(str(path.absolute()), compile=False, safe_mode=True)
    except Exception as error:
        raise ValueError(
            f"Keras could not load '{path}' in safe mode. If it has Lambda or custom layers and "
            f"you trust it, load it with Keras and pass the model. Keras said: {error}"
        ) from error


def _require(package: str, path: Path) -> Any:
    """The `relax` extra leaves Keras out: saved models need none, and the backend is a choice."""
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"Reading '{path}' needs Keras and a backend, and {error.name} is not installed. Run "
            "`pip install keras tensorflow`, or install jax or torch and name it in KERAS_BACKEND.",
            name=error.name,
        ) from error


def _read_header(path: Path) -> tuple[str, Any]:
    """The version of Keras that wrote the file, and the model's configuration."""
    with path.open("rb") as file:
        start = file.read(len(_HDF5))
    expected, other = (_ZIP, _HDF5) if path.suffix == ".keras" else (_HDF5, _ZIP)
    if start.startswith(other):
        suffix = ".keras" if other == _ZIP else ".h5"
        raise ValueError(f"'{path}' is in the {suffix} format: give it that suffix.")
    if not expected.startswith(start[: len(expected)]):
        raise ValueError(f"'{path}' is not a Keras model file.")
    try:
        version, config = _read_zip(path) if expected == _ZIP else _read_hdf5(path)
        config = None if config is None else json.loads(config)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, ValueError, KeyError) as error:
        raise ValueError(f"'{path}' is truncated or damaged: {error}") from error
    if config is None:
        raise ValueError(f"'{path}' {_WEIGHTS_ONLY}")
    return version, config


def _read_zip(path: Path) -> tuple[str, bytes | None]:
    with zipfile.ZipFile(path) as archive:
        if "config.json" not in archive.namelist():
            return "", None
        if not any(name.startswith("model.weights.") for name in archive.namelist()):
            raise zipfile.BadZipFile("it has no weights")
        if (damaged := archive.testzip()) is not None:
            raise zipfile.BadZipFile(f"the checksum of {damaged} is wrong")
        metadata = json.loads(archive.read("metadata.json"))
        return metadata.get("keras_version", ""), archive.read("config.json")


def _read_hdf5(path: Path) -> tuple[str, bytes | None]:
    with _require("h5py", path).File(path, "r") as file:
        version = file.attrs.get("keras_version", "")
        version = version.decode() if isinstance(version, bytes) else version
        return version, file.attrs.get("model_config")


def _has_lambda(config: Any) -> bool:
    if isinstance(config, dict):
        is_lambda = (
            config.get("class_name") in ("Lambda", "__lambda__") or "function_type" in config
        )
        return is_lambda or _has_lambda(list(config.values()))
    return isinstance(config, list) and any(map(_has_lambda, config))
