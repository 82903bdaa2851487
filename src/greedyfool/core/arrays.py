"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]  # height × width × channels, or a batch of those
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]

_SAMPLED = 1000  # values


def to_pixels(levels: Array) -> Pixels:
    """Round to the nearest 8-bit values."""
    pixels: Pixels = np.rint(levels).clip(0, 255).astype(np.uint8)
    return pixels


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values, in no order."""
    if count >= values.size:
        return np.arange(values.size)
    if values.size > 64 * _SAMPLED and values.size > 32 * count:
        # A sample gives a bar that few values pass, and only those need to be ranked.
        sample = values[:: values.size // _SAMPLED | 1]
        passed = np.flatnonzero(values > np.sort(sample)[-8 - 2 * count * sample.size // values.size])
        if passed.size > count:
            return passed[np.argpartition(-values[passed], count)[:count]]
    return np.argpartition(-values, count)[:count]


def distinct(values: Ints) -> Ints:
    """`np.unique` for indices, without its slower hashing."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=-1) > 0]


def log_sum_exp(values: Floats) -> Floats:
    """Over the last axis. SciPy's version costs more than a small model's answer."""
    peak = values.max(axis=-1)
    total: Floats = peak + np.log(np.exp(values - peak[..., None]).sum(axis=-1))
    return total
