"""Attack images that are at hand, and get the results in memory."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any

from greedyfool.api.keywords import model_options, split_keywords
from greedyfool.attacks.task import Attack
from greedyfool.core.classes import Classes, ClassLike, class_groups, class_index
from greedyfool.core.errors import UsageError
from greedyfool.core.images import ImageLike
from greedyfool.core.results import Result
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job, Settings, TargetRule, target_rule
from greedyfool.models import loading
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.loading import ModelLike


def load_model(model: ModelLike, *, gradients: bool = False, **options: Any) -> Model:
    """Load and tune a model once, for many calls. `options` are the fields of `ModelOptions`."""
    [for_model] = split_keywords(options, ModelOptions)
    return loading.load_model(model, model_options(model, for_model), gradients)


def attack(
    model: ModelLike,
    image: ImageLike,
    label: ClassLike | None = None,
    target: ClassLike | None = None,
    method: str | Attack = "sparse",
    budget: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Result:
    """Find the least visible change to `image` that makes `model` wrong.

    Without a `label`, the model's own answer is taken to be right. `target` is a class, "random" or "least-likely".
    `options` are the fields of `Settings` and of `ModelOptions`. Bad input raises a `GreedyFoolError`.
    """
    [result] = attack_many(model, [image], [label], [target], method, budget, seed, **options)
    if result.exception is not None:
        raise result.exception
    return result


def attack_many(
    model: ModelLike,
    images: Iterable[ImageLike],
    labels: Iterable[ClassLike | None] | None = None,
    targets: Iterable[ClassLike | None] | ClassLike | None = None,
    method: str | Attack = "sparse",
    budget: int | None = None,
    seed: int = 0,
    **options: Any,
) -> list[Result]:
    """`attack` for many images, which share the model's batches. A bad image gets the status "error"."""
    if isinstance(images, str | PathLike):
        raise UsageError("attack_many takes a list of images; call attack for one image, or audit for a folder")
    chosen, for_model = split_keywords(options, Settings, ModelOptions)
    groups = chosen.pop("groups", ())
    settings = Settings(method=method, budget=budget, seed=seed, **chosen)
    loaded = load_model(model, gradients=settings.needs_gradients, **for_model)
    settings = replace(settings, groups=class_groups(groups, loaded.classes))

    images = list(images)
    jobs = [
        Job(
            image,
            None if label is None else class_index(label, loaded.classes),
            _target(target, loaded.classes),
            number,
        )
        for number, (image, label, target) in enumerate(
            zip(images, _each(labels, "labels", len(images)), _each(targets, "targets", len(images)), strict=True)
        )
    ]
    return [result for _, result in sorted(run(loaded, jobs, settings), key=lambda pair: pair[0].number)]


def _each(values: Iterable[ClassLike | None] | ClassLike | None, name: str, count: int) -> list[ClassLike | None]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values] * count
    if len(listed) != count:
        raise UsageError(f"there are {count} images but {len(listed)} {name}")
    return listed


def _target(wanted: ClassLike | None, classes: Classes | None) -> int | TargetRule | None:
    return None if wanted is None else target_rule(wanted) or class_index(wanted, classes)
