"""The Python interface."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from greedyfool.attacks.task import Attack
from greedyfool.core.arrays import Floats
from greedyfool.core.classes import Classes
from greedyfool.core.errors import UsageError
from greedyfool.core.images import ImageLike
from greedyfool.core.results import Result
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job, Settings, TargetRule, target_rule
from greedyfool.models import loading
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.loading import ModelLike
from greedyfool.perception import measures, mulfactor
from greedyfool.runs.audit import Watcher
from greedyfool.runs.contest import run_contest
from greedyfool.runs.plan import Audit

if TYPE_CHECKING:
    from greedyfool.report.comparison import Comparison

ClassLike: TypeAlias = int | np.integer[Any] | str

_MODEL_OPTIONS = {field.name for field in fields(ModelOptions)}
_SETTINGS = {field.name for field in fields(Settings)}


def load_model(model: ModelLike, *, gradients: bool = False, **options: Any) -> Model:
    """Load and tune a model once, for many calls. `options` are the fields of `ModelOptions`."""
    if isinstance(model, Model) and options:
        raise UsageError(f"{next(iter(options))!r} has to be given when the model is loaded")
    return loading.load_model(model, _model_options(options), gradients)


def _model_options(options: dict[str, Any]) -> ModelOptions:
    if unknown := sorted(options.keys() - _MODEL_OPTIONS):
        raise UsageError(
            f"{unknown[0]!r} is not an option; choose from {', '.join(sorted(_MODEL_OPTIONS | _SETTINGS))}"
        )
    return ModelOptions(**options)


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
    if isinstance(images, str):
        raise UsageError("attack_many takes a list of images; for one image, call attack")
    chosen = {name: options.pop(name) for name in _SETTINGS & options.keys()}
    groups: Sequence[Sequence[ClassLike]] = chosen.pop("groups", ())
    settings = Settings(method=method, budget=budget, seed=seed, **chosen)
    loaded = load_model(model, gradients=settings.needs_gradients, **options)
    settings = replace(
        settings, groups=tuple(tuple(_index(each, loaded.classes) for each in group) for group in groups)
    )

    images = list(images)
    jobs = [
        Job(image, None if label is None else _index(label, loaded.classes), _target(target, loaded.classes), number)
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


def _index(wanted: ClassLike, classes: Classes | None) -> int:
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


def _target(wanted: ClassLike | None, classes: Classes | None) -> int | TargetRule | None:
    return None if wanted is None else target_rule(wanted) or _index(wanted, classes)


def compare(
    model: ModelLike,
    images: str | Path | Sequence[str | Path],
    methods: Sequence[str | Attack],
    out: str | Path,
    *,
    labels: str | Path | None = None,
    target: ClassLike | None = None,
    limit: int | None = None,
    **options: Any,
) -> "Comparison":
    """Run several methods on the same files or folders, and write `out`/report.html. In a notebook it shows itself."""
    from greedyfool.report.comparison import Comparison  # Matplotlib is slow to import

    settings = Settings(**{name: options.pop(name) for name in _SETTINGS & options.keys()})
    audit = Audit(
        images=[Path(images)] if isinstance(images, str | Path) else list(map(Path, images)),
        model=str(model) if isinstance(model, str | Path) else loading.UNNAMED,
        out=Path(out),
        options=_model_options(options),
        settings=settings,
        labels=None if labels is None else str(labels),
        target=None if target is None else str(target),
        limit=limit,
    )
    loaded = None if isinstance(model, str | Path) else load_model(model, **options)
    comparison = Comparison(run_contest(audit, methods, [], Watcher(), loaded))
    comparison.write(audit.out)
    return comparison


def mulfactor_loss(benign: ImageLike, changed: ImageLike) -> float:
    """The paper's measure of how visible the change is. It is not symmetric."""
    return mulfactor.mulfactor_loss(*measures.read_pair(benign, changed))


def mulfactor_map(benign: ImageLike, changed: ImageLike) -> Floats:
    """Each value's term of MulFactorLoss, as height × width × channels."""
    return mulfactor.mulfactor_map(*measures.read_pair(benign, changed))


def score(benign: ImageLike, changed: ImageLike) -> measures.Measures:
    """MulFactorLoss, L0, L2, L∞, PSNR, SSIM, CIEDE2000 and FLIP."""
    return measures.measure(*measures.read_pair(benign, changed))
