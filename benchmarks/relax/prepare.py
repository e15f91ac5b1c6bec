"""Write a workload's model into a folder, in the format of each engine."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from .engines import KERAS_ENGINES, KERAS_FILE, ONNX_FILE, PEERS
from .workload import Workload

ARRAYS_FILE = "arrays.npz"
FACTS_FILE = "facts.json"


def prepare(workload: Workload, folder: Path, engines: Sequence[str]) -> None:
    """Compile the model afresh. The other engines' files are kept if they are there."""
    import keras
    import tvm

    from tvm_keras_frontend.relax import compiler
    from tvm_keras_frontend.relax.importer import import_model

    from .flops import count_flops

    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    model = workload.build()
    x = workload.make_input(np.random.default_rng(0), workload.shape)
    shapes = None if workload.symbolic else [workload.shape]
    if not (folder / ARRAYS_FILE).exists():
        np.savez(folder / ARRAYS_FILE, x=x, expected=model(x, training=False))
    if set(PEERS) & set(engines) and not (folder / ONNX_FILE).exists():
        onnx.save(workload.to_onnx(model, x), folder / ONNX_FILE)
    if set(KERAS_ENGINES) & set(engines) and not (folder / KERAS_FILE).exists():
        model.save(folder / KERAS_FILE)
    if "stock" in engines and not (folder / "stock").exists():
        stock = tvm.relax.get_pipeline("default")
        target = compiler.resolve_target(None)
        compiler.build(import_model(model, shapes), target, stock).save(folder / "stock")

    start = time.process_time()
    compiled = compiler.compile(model, shapes)
    seconds = time.process_time() - start
    compiled.save(folder / "shapefix")
    flops = count_flops(import_model(model, [workload.shape]).module)
    facts = {"compile_seconds": seconds, "flops": flops}
    (folder / FACTS_FILE).write_text(json.dumps(facts))
