"""The file of a compiled model: a zip archive of a shared library, a signature and arrays.

A bare library would not do. The system's loader keeps serving the old code when a path is loaded
again after it was overwritten, and it crashes on a truncated file. The arrays are any states, and
the large weights, of which loading the library would make three copies.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
import threading
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import tvm_ffi
from tvm.support import cc

from .arrays import aligned
from .signature import Signature

_LIBRARY = "model.so"
_SIGNATURE = "signature.json"
_STATES, _WEIGHTS = "state_", "weight_"

_SCOPE_WARNING = re.compile(rb"\[[\d:]+\] \S+ Warning: Scope (Saving|Loaded):.*\n")
_one_redirection_at_a_time = threading.Lock()


@contextlib.contextmanager
def _without_scope_warnings() -> Iterator[None]:
    """TVM's C++ logs a warning for every weight that it saves or loads, and has no switch for it.

    Anything else that the process writes to its standard error meanwhile is passed on afterwards.
    """
    with _one_redirection_at_a_time, tempfile.TemporaryFile() as log, open(os.dup(2), "wb") as real:
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)
            log.seek(0)
            real.write(_SCOPE_WARNING.sub(b"", log.read()))


def require_destination(path: Path) -> None:
    """Raise if `path` cannot name a new file."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {path.parent}")
    if path.exists() and not path.is_file():
        raise FileExistsError(f"Cannot save to {path}: it is a folder or a special file")


def require_compiler() -> None:
    """Raise if `link` has no compiler."""
    compiler = cc.get_cc()
    if compiler is None or shutil.which(compiler) is None:
        found = f"{compiler!r}, from CXX or CC, does not exist" if compiler else "none is on PATH"
        raise RuntimeError(
            f"Saving a compiled model needs a C compiler to link it, and {found}. Install gcc or "
            "clang, or name one in CXX. The model runs without one, and so does a saved file."
        )


def link(module: Any) -> IO[bytes]:
    """Make a shared library of a TVM module. The file is gone once it is closed."""
    require_compiler()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, _LIBRARY)
        with _without_scope_warnings():
            module.export_library(path, workspace_dir=folder)
        return path.open("rb")


def write(
    path: Path,
    library: IO[bytes],
    signature: Signature,
    states: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
) -> None:
    """Replace `path` in one step, so that a failure leaves what was there."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, "draft")
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_SIGNATURE), signature.dumps())
            with archive.open(_LIBRARY, "w", force_zip64=True) as member:
                library.seek(0)
                shutil.copyfileobj(library, member)
            for prefix, arrays in (_STATES, states), (_WEIGHTS, weights):
                for number, array in enumerate(arrays):
                    with archive.open(f"{prefix}{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
        draft.replace(path)


def _read_arrays(archive: zipfile.ZipFile, prefix: str) -> list[np.ndarray]:
    count = sum(name.startswith(prefix) for name in archive.namelist())
    return [aligned(np.load(archive.open(f"{prefix}{number}.npy"))) for number in range(count)]


def read(path: Path) -> tuple[Any, Signature, list[np.ndarray], list[np.ndarray], IO[bytes]]:
    """Return the TVM module, signature, states and weights, and the library to write it again."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                if _SIGNATURE not in archive.namelist():
                    raise ValueError(
                        f"{path} is not a compiled model. A Keras file goes to `compile` first."
                    )
                signature = Signature.loads(archive.read(_SIGNATURE))
                if obstacle := signature.platform.obstacle():
                    raise RuntimeError(f"{path} {obstacle}. Compile it again for this machine.")
                states, weights = _read_arrays(archive, _STATES), _read_arrays(archive, _WEIGHTS)
                library = Path(archive.extract(_LIBRARY, folder))
        except (zipfile.BadZipFile, EOFError, KeyError) as error:
            raise ValueError(
                f"{path} is truncated or damaged, or is not a compiled model: {error}"
            ) from error
        with _without_scope_warnings():
            module = tvm_ffi.load_module(library, keep_module_alive=False)
        return module, signature, states, weights, library.open("rb")
