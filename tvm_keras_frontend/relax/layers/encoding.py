"""Layers that turn numbers into categories, which Keras computes with TensorFlow."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import is_keras_3
from .. import ops
from ..builder import current
from ..errors import UnsupportedError
from ..ops.base import broadcast, same_size
from ..registry import converter
from ..values import Value


def _encode(indices: Value, mode: str, depth: int, dtype: str, weights: Any = None) -> Value:
    if mode == "int":
        return ops.cast(indices, dtype)
    if mode == "one_hot":
        indices = indices[..., 0] if indices.ndim > 1 and indices.shape[-1] == 1 else indices
        return ops.one_hot(indices, depth, dtype=dtype)
    if mode == "multi_hot":
        return ops.multi_hot(indices, depth, dtype=dtype)
    if weights is not None:
        indices, weights = broadcast(indices, ops.tensor(weights, dtype))
    last = lambda x: ops.moveaxis(x, min(x.ndim - 1, 1), -1)
    counts = ops.count_tokens(last(indices), depth, 1 if weights is None else last(weights))
    return ops.cast(counts, dtype)


@converter("CategoryEncoding")
def category_encoding(layer: Any, x: Value, count_weights: Any = None) -> Value:
    if not is_keras_3(layer):  # Keras 3 ignores tokens that are out of range
        x = ops.checked_indices(x, layer.num_tokens, "token")
    return _encode(x, layer.output_mode, layer.num_tokens, layer.compute_dtype, count_weights)


@converter("Discretization")
def discretization(layer: Any, x: Value) -> Value:
    if layer.bin_boundaries is None:
        raise UnsupportedError("it has no bin boundaries yet; call `adapt` first")
    bins = np.asarray(list(layer.bin_boundaries), "float32")
    dtype = getattr(layer, "output_dtype", layer.compute_dtype)
    return _encode(ops.digitize(x, bins), layer.output_mode, len(bins) + 1, dtype)


@converter("Hashing")
def hashing(layer: Any, x: Value) -> Value:
    if x.dtype in ("bool", "uint64") or not (is_keras_3(layer) or "int" in x.dtype):
        raise UnsupportedError(f"it hashes {x.dtype} values as strings")
    masks = layer.mask_value is not None and layer.num_bins > 1
    bins = ops.hash_digits(x, layer.num_bins - masks, layer.salt)
    if masks:
        bins = ops.where(x == layer.mask_value, 0, bins + 1)
    if is_keras_3(layer) and layer.output_mode == "one_hot" and bins.shape[-1] == 1:
        bins = bins[..., 0]
    return _encode(bins, layer.output_mode, layer.num_bins, layer.compute_dtype)


@converter("HashedCrossing")
def hashed_crossing(layer: Any, inputs: list[Value]) -> Value:
    xs = same_size([ops.tensor(x) for x in inputs], 0)
    if any(x.shape[1:] not in ((), (1,)) or "int" not in x.dtype for x in xs):
        raise UnsupportedError("it takes one integer for each sample from each input")
    bins = ops.hash_together(xs, layer.num_bins)
    return _encode(bins, layer.output_mode, layer.num_bins, layer.compute_dtype)


@converter("IntegerLookup")
def integer_lookup(layer: Any, x: Value) -> Value:
    layer._ensure_known_vocab_size()
    x = ops.cast(x, "int64")
    tokens, indices = map(ops.to_numpy, layer.lookup_table.export())
    found = ops.full(x.shape, ops.to_numpy(layer._default_value), "int64")
    known = ops.zeros(x.shape, "bool")
    if len(tokens):
        order = np.argsort(tokens)
        keys, values = ops.tensor(tokens[order], "int64"), ops.tensor(indices[order], "int64")
        position = ops.minimum(ops.searchsorted(keys, x), len(order) - 1)
        known = ops.take_in_range(keys, position, 0) == x
        found = ops.where(known, ops.take_in_range(values, position, 0), found)
    if layer.mask_token is not None:
        masked = x == ops.tensor(layer._mask_key, "int64")
        found = ops.where(masked, ops.tensor(layer._mask_value, "int64"), found)
        known = known | masked
    if not layer.invert and layer.num_oov_indices == 0:
        current().require_all(known, "a value is not in the vocabulary, and num_oov_indices is 0")
    if not layer.invert and layer.num_oov_indices > 1:
        if getattr(layer, "oov_method", None) == "farmhash":
            bins = ops.hash_digits(x, layer.num_oov_indices, layer.salt)
        else:
            bins = x % layer.num_oov_indices
        found = ops.where(known, found, bins + layer._oov_start_index())

    depth = layer.max_tokens if layer.pad_to_max_tokens else layer._frozen_vocab_size
    if layer.output_mode == "tf_idf":
        return _encode(found, "count", int(depth), "float32") * layer.idf_weights_const
    dtype = "int64" if is_keras_3(layer) or layer.output_mode == "int" else layer.compute_dtype
    return _encode(found, layer.output_mode, int(depth), dtype)
