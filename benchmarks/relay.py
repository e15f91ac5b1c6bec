"""Compile and run times of the patched Relay frontend, beside unpatched TVM.

Each side compiles in a process of its own. The two libraries are then loaded here, checked against
Keras and timed in turns.
"""

from __future__ import annotations

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(TOPHUB_LOCATION="NONE", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import tvm
from tvm import relay
from tvm.contrib import graph_executor

ROUNDS = 30


def recurrent(kind: str, steps: int, features: int, units: int, **options: Any) -> Callable:
    return lambda keras: keras.Sequential(
        [keras.Input((steps, features)), getattr(keras.layers, kind)(units, **options)]
    )


def application(name: str) -> Callable:
    return lambda keras: getattr(keras.applications, name)(weights=None)


# All with a batch of 1, the only one for which unpatched TVM compiles an LSTM.
MODELS = {
    "lstm-16x8-32": recurrent("LSTM", 16, 8, 32),
    "lstm-256x32-64": recurrent("LSTM", 256, 32, 64),
    "lstm-256x64-128": recurrent("LSTM", 256, 64, 128),
    "lstm-64x16-50": recurrent("LSTM", 64, 16, 50),
    "lstm-100x40-100-sequences": recurrent("LSTM", 100, 40, 100, return_sequences=True),
    "mobilenet-v2": application("MobileNetV2"),
    "resnet50": application("ResNet50"),
}


def compile_models(names: list[str], target: str, folder: Path) -> None:
    """Write each model's library, input, expected output and compile time to `folder`."""
    import keras

    logging.getLogger("autotvm").setLevel(logging.ERROR)
    for name in names:
        keras.utils.set_random_seed(0)
        model = MODELS[name](keras)
        data = np.random.default_rng(0).normal(size=(1, *model.input_shape[1:])).astype("float32")
        expected = model(data).numpy()
        data = np.moveaxis(data, -1, 1) if data.ndim == 4 else data
        start = time.process_time()
        module, params = relay.frontend.from_keras(model, {model.input_names[0]: data.shape})
        with tvm.transform.PassContext(opt_level=3):
            library = relay.build(module, target, params=params)
        facts = {"seconds": time.process_time() - start, "input": model.input_names[0]}
        library.export_library(str(folder / f"{name}.so"))
        np.savez(folder / f"{name}.npz", data=data, expected=expected)
        (folder / f"{name}.json").write_text(json.dumps(facts))


def load(name: str, folder: Path) -> tuple[float, float, Callable[[], float]]:
    """The compile time, the largest difference from Keras, and a function that times a run."""
    facts = json.loads((folder / f"{name}.json").read_text())
    arrays = np.load(folder / f"{name}.npz")
    library = tvm.runtime.load_module(str(folder / f"{name}.so"))
    graph = graph_executor.GraphModule(library["default"](tvm.cpu()))
    graph.run(**{facts["input"]: arrays["data"]})
    error = float(np.abs(graph.get_output(0).numpy() - arrays["expected"]).max())
    timer = graph.module.time_evaluator("run", tvm.cpu(), number=1, min_repeat_ms=10)
    return facts["seconds"], error, lambda: timer().mean


def compare(names: list[str], target: str, folder: Path) -> None:
    sides = {"unpatched": os.environ["SHAPEFIX_BASELINE_PYTHON"], "patched": sys.executable}
    for side, python in sides.items():
        (folder / side).mkdir()
        arguments = [*names, f"--target={target}", f"--compile-to={folder / side}"]
        subprocess.run([python, "-m", "benchmarks.relay", *arguments], check=True)
    print(f"{target}, {tvm.runtime.num_threads()} threads; unpatched / patched (ratio)")
    for name in names:
        (old_compile, old_error, old), (compile_, error, new) = (
            load(name, folder / side) for side in sides
        )
        old_run, run = np.min([(old(), new()) for _ in range(ROUNDS)], axis=0) * 1e6
        print(
            f"{name:26} compile {old_compile:5.1f} / {compile_:4.1f} s "
            f"({old_compile / compile_:.1f}x)  run {old_run:6.0f} / {run:6.0f} us "
            f"({old_run / run:.2f}x)  error {old_error:.0e} / {error:.0e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"default: all of {', '.join(MODELS)}")
    parser.add_argument("--target", help="default: llvm for this CPU")
    parser.add_argument("--compile-to", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := [name for name in args.models if name not in MODELS]:
        parser.error(f"unknown models {unknown}; choose from {list(MODELS)}")
    names = args.models or list(MODELS)
    target = args.target or f"llvm -mcpu={tvm.target.codegen.llvm_get_system_cpu()}"
    if args.compile_to:
        compile_models(names, target, args.compile_to)
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(names, target, Path(folder))


if __name__ == "__main__":
    main()
