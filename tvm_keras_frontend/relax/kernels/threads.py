"""What a kernel can find out about its threads, which TIR has no names for."""

from __future__ import annotations

from tvm import tirx

from .builder import Kernel
from .indices import Expr, Index, index, smaller

_MAX_THREADS = 512


def identify(k: Kernel) -> tuple[Index, Index]:
    """Inside `on_all_threads`: this thread's number, and the number of threads.

    In a strided parallel loop they are a thread's first index and the distance to its second.
    """
    seen, count = k.stack(3, "int64"), k.register(index(0))
    with (
        k.attribute("pragma_parallel_stride_pattern"),
        k.loop(2 * _MAX_THREADS, tirx.ForKind.PARALLEL) as i,
    ):
        seen.store(smaller(count.get(), 2), i)
        count.set(count.get() + 1)
    return k.let(seen.load(0)), k.let(seen.load(1) - seen.load(0))


def thread_count(k: Kernel, matters: Expr | bool) -> Index:
    """The number of threads. Unless it `matters`, one: asking wakes them."""
    found = k.register(index(1))
    with k.when(matters), k.on_all_threads():
        thread, threads = identify(k)
        with k.when(thread < 1):
            found.set(threads)
    return k.let(found.get())
