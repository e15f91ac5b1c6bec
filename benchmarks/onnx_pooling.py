"""What MaxPool's indices cost beside its values alone, on one thread.

Runs whichever converter is installed. For OpenVINO it also times `Core.read_model`, which is the
unpatched conversion, and ONNX Runtime where that is installed.
"""

import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

os.environ.update(CI="true", OPENVINO_TELEMETRY_OPTOUT="1", TVM_NUM_THREADS="1")

from regression.onnx_pooling.catalog import BIG, HALVE, OVERLAP
from regression.onnx_pooling.graphs import max_pool, window

Run = Callable[[], object]
CASES: dict[str, tuple[tuple[int, ...], dict[str, Any]]] = {
    "2x2, stride 2, 3x16x538x958": (BIG, HALVE),
    "2x2, stride 2, 1x64x180x240": ((1, 64, 180, 240), HALVE),
    "2x2, stride 2, 1x64x180x240, sizes open": ((1, 64, 180, 240), {**HALVE, "dynamic": True}),
    "3x3, stride 2, 1x64x56x56": ((1, 64, 56, 56), OVERLAP),
    "5x5, stride 1, 1x128x20x20": ((1, 128, 20, 20), window(5, 1, pads=[2] * 4)),
}


def on_tvm(graph: Any) -> Run:
    from regression.tvm_onnx.converter import build

    function, arguments = build(graph)
    return lambda: function(*arguments)


def on_openvino(graph: Any, patched: bool = True) -> Run:
    from regression.onnx_pooling.openvino_cpu import CONFIG, CORE

    if not patched:
        model = CORE.read_model(graph.model.SerializeToString())
    elif find_spec("openvino.tools.mo"):
        from regression.openvino_dev import converter as mo

        model = mo.convert(graph)
    else:
        from regression.ovc import converter as ovc

        model = ovc.convert(graph)
    request = CORE.compile_model(model, "CPU", CONFIG).create_infer_request()
    return lambda: request.infer(graph.feeds, share_inputs=True, share_outputs=True)


def on_onnxruntime(graph: Any) -> Run:
    from regression.onnx_pooling.onnx_runtime import session

    loaded = session(graph)
    return lambda: loaded.run(None, graph.feeds)


def fastest(runs: dict[str, Run], seconds: float = 1.0) -> dict[str, float]:
    """Milliseconds: the minimum over interleaved rounds of a few calls each."""
    best = dict.fromkeys(runs, float("inf"))
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < 3 or time.perf_counter() < end:
        rounds += 1
        for name, run in runs.items():
            for _ in range(3):
                start = time.perf_counter()
                run()
                elapsed = time.perf_counter() - start
                best[name] = min(best[name], elapsed * 1e3)
                if elapsed > 0.3:
                    break
    return best


def main() -> None:
    prepare = on_tvm if find_spec("tvm") else on_openvino
    for title, (shape, attributes) in CASES.items():
        values, both = (max_pool(shape, use, **attributes) for use in ("y", "yi"))
        runs = {"values": prepare(values), "with indices": prepare(both)}
        if prepare is on_openvino:
            runs["unpatched"] = on_openvino(both, patched=False)
        if find_spec("onnxruntime"):
            runs["ONNX Runtime"] = on_onnxruntime(both)
        times = fastest(runs)
        figures = (
            f"{name} {ms:.2f} ms ({ms / times['values']:.1f}x)" for name, ms in times.items()
        )
        print(f"{title}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
