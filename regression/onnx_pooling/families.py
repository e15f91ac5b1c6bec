"""Graphs beyond the catalogue, grouped by the fault that they show. Each builds an Example."""

from functools import partial as of

import numpy as np

from .catalog import EVEN, HALVE, ODD, OVERLAP, VOLUME
from .example import ATEN, distinct
from .graphs import (
    average_pool,
    embedding_bag,
    max_pool,
    max_unpool,
    padded_average_pool,
    torch_unpool,
    torch_unpool_unbatched,
    window,
)

# With ceil_mode, the last window would start in the padding along the first axis only.
DROPPED = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1}
TIES = np.random.default_rng(0).integers(-2, 0, (2, 3, 7, 9)).astype(np.float32)

OUTPUT_SIZE = {
    "dropped_window": of(max_pool, (2, 3, 5, 8), "y", **DROPPED),
    "dropped_window_dynamic": of(max_pool, (2, 3, 5, 8), "y", dynamic=True, **DROPPED),
    "same_with_ceil": of(max_pool, EVEN, "y", **window(1, 2, auto_pad="SAME_UPPER", ceil_mode=1)),
}
INDICES = {
    "values_unused": of(max_pool, ODD, "i", **OVERLAP),
    "both": of(max_pool, TIES, **OVERLAP),
}
COLUMN_MAJOR = {
    "ties": of(max_pool, TIES, storage_order=1, **OVERLAP),
    "large_window": of(max_pool, TIES, "i", storage_order=1, **window(5, 1, pads=[2, 1, 0, 3])),
}
AVERAGE_OVERHANG = of(
    average_pool, (1, 3, 3), count_include_pad=1, **window(5, 2, 1, pads=[1, 2], ceil_mode=1)
)
AVERAGE_DILATED = of(
    average_pool,
    (2, 9, 6),
    count_include_pad=1,
    **window(3, 4, 1, pads=[1, 1], dilations=[2], ceil_mode=1),
)
UNPOOL = {
    "uneven_pads": of(max_unpool, (2, 3, 8, 6), fed=True, pads=[0, 1, 0, 1], **HALVE),
    "overlap_last_wins": of(max_unpool, ODD, fed=True, size="input", **OVERLAP),
    "shape_node_dynamic": of(max_unpool, ODD, size="shape", dynamic=True, **HALVE),
}
# The pads outweigh the kernel, so only output_shape gives the size.
UNPOOL_ONE_WINDOW = of(max_unpool, (2, 3, 1), size="constant", **window(3, 4, 1, pads=[1, 2]))
ATEN_UNPOOL = {
    "aten": of(torch_unpool, ODD, ATEN, aten_opset=1),
    "bare": of(torch_unpool, ODD, ATEN, bare=True, aten_opset=1),
    "bare_3d": of(torch_unpool, VOLUME, "aten", bare=True, aten_opset=1),
    "bare_default_domain_dynamic": of(torch_unpool, ODD, "", bare=True, dynamic=True),
    "unbatched": torch_unpool_unbatched,
}
EMBEDDING_BAGS = {
    "packed": of(embedding_bag, offsets=False, weighted=False),
    "packed_weighted": of(embedding_bag, offsets=False, weighted=True),
    "offsets": of(embedding_bag, offsets=True, weighted=False, outputs=4),
    "offsets_weighted": of(embedding_bag, offsets=True, weighted=True),
}


def _masked():
    x = distinct(ODD)
    x[:, 1], x[0, 0, :3] = -np.inf, -np.inf
    return x


# Corners that the patched converters must also get right.
EDGES = {
    "minus_infinity": of(max_pool, _masked(), "i", **OVERLAP),
    "uint8": of(max_pool, (TIES + 2).astype(np.uint8) * 200, **OVERLAP),
    "int8": of(max_pool, TIES.astype(np.int8), **OVERLAP),
    "float16": of(max_pool, distinct(ODD).astype(np.float16), **OVERLAP),
    "tiles_cropped": of(max_pool, TIES, dynamic=True, kernel_shape=[2, 4], strides=[2, 4]),
    "tiles_partial": of(max_pool, TIES, dynamic=True, **window(4, 4, ceil_mode=1)),
    "tiles_minus_infinity": of(max_pool, _masked(), "i", **window(2, 2, ceil_mode=1)),
    "tiles_uint8": of(max_pool, (TIES + 2).astype(np.uint8) * 200, **HALVE),
    "whole_plane": of(max_pool, (1, 2, 40, 50), kernel_shape=[40, 50]),
    "average_dropped_window": of(average_pool, (2, 3, 5, 8), count_include_pad=1, **DROPPED),
    "average_valid": of(average_pool, ODD, auto_pad="VALID", **HALVE),
    "average_same_lower": of(average_pool, ODD, auto_pad="SAME_LOWER", **HALVE),
    "average_after_pad": of(padded_average_pool, **window(3, 2, ceil_mode=1)),
    "average_after_pad_same": of(padded_average_pool, **window(3, 2, auto_pad="SAME_UPPER")),
}
