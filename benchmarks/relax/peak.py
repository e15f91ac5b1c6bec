"""Measure one core's peak: multiply-adds that stay in registers."""

from __future__ import annotations

import timeit

import numpy as np
import tvm

from tvm_keras_frontend.relax.kernels import Machine, host_target, vector
from tvm_keras_frontend.relax.kernels.builder import Kernel

_SUMS = 12
_ROUNDS = 200_000


def peak_flops() -> float:
    """Return float32 operations per second."""
    target = host_target()
    lanes = Machine.of(target).lanes
    k = Kernel(tvm.relax.BlockBuilder())
    values = k.param("values", [_SUMS, lanes])
    sums = [k.register(values.load(i * lanes, lanes)) for i in range(_SUMS)]
    factor = k.register(values.load(0, lanes))
    with k.loop(_ROUNDS):
        for total in sums:
            total.set(vector.fma(factor.get(), factor.get(), total.get()))
    for i, total in enumerate(sums):
        values.store(i * lanes, total.get())
    run = tvm.compile(k.finish().with_attr("global_symbol", "main"), target)["main"]
    zeros = tvm.runtime.tensor(np.zeros((_SUMS, lanes), "float32"))
    seconds = min(timeit.repeat(lambda: run(zeros), number=1, repeat=300))
    return 2 * _ROUNDS * _SUMS * lanes / seconds
