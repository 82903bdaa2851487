"""What the commands do with runs' folders."""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from greedyfool.api.keywords import ClassLike, class_groups, loaded_model, split_keywords, with_class_names
from greedyfool.attacks.task import Attack
from greedyfool.engine.settings import Settings
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.loading import UNNAMED, ModelLike
from greedyfool.report.audit import Report
from greedyfool.report.comparison import Comparison
from greedyfool.runs import verify as verifying
from greedyfool.runs.audit import Watcher, carry_out
from greedyfool.runs.contest import run_contest
from greedyfool.runs.plan import JPEG_CHECKS, Audit, entered, with_method
from greedyfool.runs.records import Record, Run, named_runs

Place: TypeAlias = str | Path


class _Log(Watcher):
    def say(self, text: str) -> None:
        logging.getLogger("greedyfool").info(text)

    def ended(self, record: Record) -> None:
        self.say(f"{record.source}: {record.error or record.status}")


def audit(
    model: ModelLike, images: Place | Sequence[Place], out: Place, method: str | Attack = "sparse", **options: Any
) -> Report:
    """`greedyfool attack`: check the set-up, attack files or folders, and store it all in `out`.

    The same call goes on after a stop. `options` are those of `attack`, and `labels` (a file), `target`, `limit` and
    `skip_checks`.
    """
    planned, loaded = _prepare(model, images, out, [method], **options)
    return Report.write(carry_out(entered(planned, method), _Log(), loaded))


def compare(
    model: ModelLike, images: Place | Sequence[Place], methods: Sequence[str | Attack], out: Place, **options: Any
) -> Comparison:
    """`audit` with several methods on the same images, and `out`/report.html to set them side by side."""
    planned, loaded = _prepare(model, images, out, methods, **options)
    runs = run_contest(planned, methods, [], _Log(), loaded)
    for run in runs.values():
        Report.write(run)
    return Comparison(runs).write(Path(out))


def compare_runs(folders: Sequence[Place], out: Place) -> Comparison:
    """Set finished runs side by side in `out`/report.html."""
    return Comparison(named_runs([Run(Path(folder)) for folder in folders])).write(Path(out))


def write_report(folder: Place) -> Report:
    """Write a run's report.html, results.csv and summary.json again."""
    return Report.write(Run(Path(folder)))


def verify(folder: Place, model: ModelLike | None = None, **options: Any) -> verifying.Verification:
    """Classify a run's saved files again. `model` is needed if the run's own is code or a URL."""
    run, [given] = Run(Path(folder)), split_keywords(options, ModelOptions)
    return verifying.verify(run, verifying.model_of(run, model, with_class_names(given)))


def _prepare(
    model: ModelLike,
    images: Place | Sequence[Place],
    out: Place,
    methods: Sequence[str | Attack],
    *,
    labels: Place | None = None,
    target: ClassLike | None = None,
    limit: int | None = None,
    skip_checks: bool = False,
    **options: Any,
) -> tuple[Audit, Model]:
    chosen, model_options = split_keywords(options, Settings, ModelOptions)
    groups = chosen.pop("groups", ())
    chosen.setdefault("check_jpeg", JPEG_CHECKS)
    planned = Audit(
        images=[Path(images)] if isinstance(images, str | Path) else list(map(Path, images)),
        model=str(model) if isinstance(model, str | Path) else UNNAMED,
        out=Path(out),
        settings=Settings(**chosen),
        labels=None if labels is None else str(labels),
        target=None if target is None else str(target),
        limit=limit,
        skip_checks=skip_checks,
    )
    entrants = [entered(planned, method) for method in methods]
    gradients = any(with_method(each.settings, each.method).needs_gradients for each in entrants)
    model_options = with_class_names(model_options, planned.images)
    loaded = copy(loaded_model(model, model_options, gradients))  # a run fits it with a meter of its own
    # A loaded model brings its options along, its rate limit among them.
    own = model.options if isinstance(model, Model) else ModelOptions(**model_options)
    settings = replace(planned.settings, groups=class_groups(groups, loaded.classes))
    return replace(planned, options=own, settings=settings), loaded
