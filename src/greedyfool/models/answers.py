"""Bring the many shapes of a model's answer into one table, a row an image and a column a class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from greedyfool.core.arrays import Array, Floats
from greedyfool.core.classes import Classes
from greedyfool.core.errors import ModelError, UsageError, one_line


def as_table(answer: Any, count: int, classes: Classes | None) -> Floats:
    """From scores, bare labels (indices or names), or a mapping from class to score for each image."""
    try:
        raw: Array = np.asarray(answer)
        if raw.shape[:1] != (count,) or raw.size == 0 or sum(length > 1 for length in raw.shape[1:]) > 1:
            raise ModelError(f"the model returned shape {raw.shape} for {count} images, not [{count}, classes]")
        raw = raw.reshape(count, -1)
        if raw.shape[1] == 1 and raw.dtype.kind != "f":
            listed = [row if isinstance(row, Mapping) else {row: 1.0} for row in raw[:, 0].tolist()]
            scores = _from_listed(listed, classes)
        else:
            scores = raw.astype(np.float64)
    except UsageError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"the model's answer is not an array of numbers ({one_line(error)})") from error
    if not (scores < np.inf).all():
        raise ModelError("the model returned NaN or infinite scores")
    return scores


def _from_listed(rows: Sequence[Mapping[Any, float]], classes: Classes | None) -> Floats:
    """A class that is not listed gets a probability of 0 or, among logits, minus infinity."""
    if classes is None:
        raise UsageError("the model returns labels, not a score for each class: give its classes with --classes")
    scores = np.zeros((len(rows), classes.count))
    for row, listed in zip(scores, rows, strict=True):
        if not all(0 <= score <= 1 for score in listed.values()):
            row[:] = -np.inf
        try:
            row[[classes.find(label) for label in listed]] = list(listed.values())
        except UsageError as error:
            raise ModelError(f"the model's answer: {error}") from None
    return scores
