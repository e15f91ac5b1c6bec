"""Time compiled Keras models beside other engines: python -m benchmarks.relax [-k REGEX]."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import families, feedforward, recurrent, report
from .engines import ENGINES, KERAS_ENGINES, LIBRARIES, PEERS
from .measure import measure
from .prepare import ARRAYS_FILE, FACTS_FILE, prepare
from .workload import Workload


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relax", description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="pick rows by family or name")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=10, help="bursts of calls for each engine")
    parser.add_argument("--output", type=Path, default=Path(".work/bench"), help="add results here")
    parser.add_argument("--cache", type=Path, help="keep the models' files here, for later runs")
    parser.add_argument(
        "--only", choices=["prepare", "time"], help="write the files in --cache, or time those"
    )
    args = parser.parse_args()
    if args.only and not args.cache:
        parser.error("--only needs --cache")
    args.engines = [name for name in ENGINES if name in (*args.engines, "shapefix")]
    if max(args.threads) > len(os.sched_getaffinity(0)):
        parser.error(f"--threads: only {len(os.sched_getaffinity(0))} cores are available")
    return args


def engines_for(workload: Workload, args: argparse.Namespace) -> list[str]:
    """The chosen engines that run a workload."""
    return [engine for engine in args.engines if engine not in workload.without]


def run(
    workload: Workload, folder: Path, peak: float, args: argparse.Namespace
) -> Iterator[report.Result]:
    """Time a prepared workload on each number of threads."""
    facts = json.loads((folder / FACTS_FILE).read_text())
    with np.load(folder / ARRAYS_FILE) as arrays:
        x, expected = arrays["x"], arrays["expected"]
    engines = engines_for(workload, args)
    for threads in args.threads:
        timings = measure(folder, engines, x, expected, threads=threads, rounds=args.rounds)
        share = facts["flops"] / timings["shapefix"].seconds / (peak * threads)
        yield report.Result(
            workload.name, workload.family, threads, timings, facts["compile_seconds"], share
        )


def main() -> None:
    """Print each row as it is measured, then the tables."""
    args = parse_arguments()
    workloads = [
        workload
        for workload in (*recurrent.WORKLOADS, *feedforward.WORKLOADS, *families.WORKLOADS)
        if re.search(args.k, f"{workload.family} {workload.name}")
        and {*PEERS, *KERAS_ENGINES} & set(engines_for(workload, args))
    ]
    if not workloads:
        raise SystemExit(f"No row matches {args.k!r} and has a rival among the engines")
    os.environ.update(KERAS_BACKEND="tensorflow", TF_CPP_MIN_LOG_LEVEL="3")
    os.environ.update(CI="true", OPENVINO_TELEMETRY_OPTOUT="1", TF2ONNX_CATCH_ERRORS="FALSE")
    libraries = [library for engine in args.engines for library in LIBRARIES[engine]]
    multiprocessing.set_forkserver_preload(["benchmarks.relax.measure", *libraries])

    from .peak import peak_flops

    peak = peak_flops()
    print(f"One core's peak: {peak / 1e9:.0f} GFLOP/s\n", flush=True)
    results = []
    for workload in workloads:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(args.cache or temporary, re.sub(r"\W", "_", workload.name))
            if args.only != "time":
                prepare(workload, folder, engines_for(workload, args))
            if args.only == "prepare":
                continue
            for result in run(workload, folder, peak, args):
                print(
                    report.row([f"{result.threads}T", *result.cells(args.engines)]), file=sys.stderr
                )
                results.append(result)
                report.add(result, args.output)
    print(report.tables(results))


if __name__ == "__main__":
    main()
