"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]  # height × width × channels, or a batch of those
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def to_pixels(levels: Array) -> Pixels:
    """Round to the nearest 8-bit values."""
    pixels: Pixels = np.clip(np.rint(levels), 0, 255).astype(np.uint8)
    return pixels


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values, in no order."""
    if count >= values.size:
        return np.arange(values.size)
    return np.argpartition(-values, count)[:count]


def log_sum_exp(values: Floats) -> Floats:
    """Over the last axis. SciPy's version costs more than a small model's answer."""
    peak = values.max(axis=-1)
    total: Floats = peak + np.log(np.exp(values - peak[..., None]).sum(axis=-1))
    return total
