"""From a caller's keywords to the objects behind them."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import fields
from difflib import get_close_matches
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from greedyfool.core.classes import Classes
from greedyfool.core.errors import UsageError
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.loading import ModelLike, load_model
from greedyfool.runs.class_files import read_classes
from greedyfool.runs.sources import find_sources

ClassLike: TypeAlias = int | np.integer[Any] | str


def split_keywords(keywords: dict[str, Any], *kinds: type) -> list[dict[str, Any]]:
    """For each dataclass, the keywords that name its fields."""
    names = [{field.name for field in fields(kind)} for kind in kinds]
    known = sorted(set().union(*names))
    if unknown := min(keywords.keys() - known, default=None):
        raise UsageError(f"{unknown!r} is not an option; try {', '.join(get_close_matches(unknown, known) or known)}")
    return [{name: keywords[name] for name in keywords.keys() & own} for own in names]


def loaded_model(model: ModelLike, options: dict[str, Any], gradients: bool) -> Model:
    if isinstance(model, Model) and options:
        raise UsageError(f"{min(options)!r} has to be given when the model is loaded")
    return load_model(model, ModelOptions(**with_class_names(options)), gradients)


def with_class_names(options: dict[str, Any], images: Sequence[Path] = ()) -> dict[str, Any]:
    """`classes` may also be what the flag takes, such as a file."""
    given = options.get("classes")
    if not isinstance(given, str | PathLike):
        return options
    return options | {"classes": read_classes(fspath(given), find_sources(images) if images else [])}


def class_index(wanted: ClassLike, classes: Classes | None) -> int:
    if not isinstance(wanted, str):
        try:
            return operator.index(wanted)
        except TypeError:
            raise UsageError(f"a class is an index or a name, not {wanted!r}") from None
    if classes is None:
        raise UsageError(
            f'the model does not name its classes, so "{wanted}" is unknown: pass classes=[...] or an index'
        )
    return classes.find(wanted)


def class_groups(groups: Sequence[Iterable[ClassLike]], classes: Classes | None) -> tuple[tuple[int, ...], ...]:
    if isinstance(groups, str | PathLike) or any(isinstance(group, str) for group in groups):
        raise UsageError('groups are lists of classes, as in groups=[["cat", "dog"], ["truck", "automobile"]]')
    return tuple(tuple(class_index(each, classes) for each in group) for group in groups)
