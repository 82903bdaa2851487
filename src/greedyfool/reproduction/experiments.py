"""The runs behind the paper's tables. Each is an ordinary run's folder, so it can be resumed, or done elsewhere."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from greedyfool.audits.options import ScaleOptions
from greedyfool.audits.plan import Audit, Plan
from greedyfool.audits.runner import Watcher, carry_out
from greedyfool.core.errors import UsageError
from greedyfool.core.files import MANIFEST, claim_folder, write_json
from greedyfool.core.images import read_image
from greedyfool.data.entries import Entry, shuffled
from greedyfool.models.loading import load_model
from greedyfool.reproduction.cifar import class_folders
from greedyfool.reproduction.stored import StoredResults, by_digest
from greedyfool.storage.records import Run
from greedyfool.storage.writer import changed

_MARKER = "reproduction.json"
_CHUNK = 100  # images in one run of the success rates, so that shards can share them
OURS = ("invisible", "sparse")


@dataclass(frozen=True)
class Size:
    cifar_model: str
    photo_model: str
    photos: int  # for Figure 4 and Table 1; they also give the time
    success_images: int
    budget: int | None = None  # None: each method's own ceiling
    reuses: bool = False  # takes the paper's method from stored results, on the images that have one
    psd_gradients: bool = False  # from scores, each of its steps takes 3,072 queries


SIZES = {
    "quick": Size(
        "cifar10-small",
        "timm:mobilenetv3_small_100.lamb_in1k",
        photos=2,
        success_images=8,
        budget=40_000,
    ),
    "medium": Size(
        "cifar10-densenet", "timm:inception_v3.tv_in1k", photos=9, success_images=32, reuses=True, psd_gradients=True
    ),
    "paper": Size("cifar10-densenet", "timm:inception_v3.tv_in1k", photos=30, success_images=1000),
}


@dataclass(frozen=True)
class Experiment:
    group: str  # "classes", "photos", "untargeted" or "targeted"
    method: str
    audit: Audit


class Reproduction:
    def __init__(self, out: Path, size: str, cifar10: Path, imagenet: Path | None) -> None:
        if size not in SIZES:
            raise UsageError(f"{size!r} is not a size; choose from {', '.join(SIZES)}")
        self.out, self.size_name, self.size = out, size, SIZES[size]
        for path in filter(None, (cifar10, imagenet)):
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
        if not claim_folder(out, _MARKER):
            out.mkdir(parents=True, exist_ok=True)
            write_json(out / _MARKER, {"size": size})
        elif f'"{size}"' not in (stored := (out / _MARKER).read_text()):
            raise changed(out, "--size", " ".join(stored.split()), size)
        self.experiments = self._on_cifar(class_folders(cifar10, out / "data"))
        self.experiments += [] if imagenet is None else self._on_photos(imagenet)

    def _audit(self, model: str, images: Path, gradients: bool = False, **options: Any) -> Audit:
        """With its model loaded, once for all its experiments."""
        audit = Audit.of(model, images, self.out, skip_checks=True, budget=self.size.budget, check_jpeg=(), **options)
        return replace(audit, model=load_model(model, audit.options, gradients))

    def _experiment(
        self, group: str, method: str, plan: Plan, entries: list[Entry], stored: StoredResults, part: str = ""
    ) -> Experiment:
        audit = replace(plan.audit.with_method(method), out=self.out / "runs" / f"{group}-{method}{part}", only=entries)
        if method == "paper" and self.size.reuses:
            audit = replace(audit, known=partial(stored.confirmed, plan.model, audit.settings))
        return Experiment(group, method, audit)

    def _on_cifar(self, images: Path) -> list[Experiment]:
        plan, stored = _plan(self._audit(self.size.cifar_model, images)), StoredResults("densenet")
        found = by_digest(plan.all_entries) if self.size.reuses else {}
        classes = _correct(plan, _candidates(plan, stored.among(found), seed=0), 10, one_a_class=True)
        # The paper treats PSD as a black-box attack, and a model without gradients makes it one.
        psd = _plan(self._audit(self.size.cifar_model, images, gradients=True)) if self.size.psd_gradients else plan
        experiments = [
            self._experiment("classes", method, psd if method == "psd" else plan, classes, stored)
            for method in ("paper", "one-pixel", "psd", *OURS)
        ]
        aimed = _plan(replace(plan.audit, inputs=replace(plan.audit.inputs, target="random")))
        places = {entry.source: place for place, entry in enumerate(plan.entries)}
        for group, each, results in (
            ("untargeted", plan, stored),
            ("targeted", aimed, StoredResults("densenet-targeted")),
        ):
            chosen = _candidates(each, results.among(found), seed=1)[: self.size.success_images]
            chosen.sort(key=lambda entry: places[entry.source])
            for method in ("paper", *OURS):
                for start in range(0, len(chosen), _CHUNK):
                    part, chunk = f"-{start // _CHUNK:02}", chosen[start : start + _CHUNK]
                    experiments.append(self._experiment(group, method, each, chunk, results, part))
        return experiments

    def _on_photos(self, folder: Path) -> list[Experiment]:
        labels = folder / "labels.csv" if (folder / "labels.csv").exists() else None
        plan = _plan(self._audit(self.size.photo_model, folder, size=224, labels=labels, target="none"))
        stored = StoredResults("inception")
        found = by_digest(stored.named_alike(plan.all_entries)) if self.size.reuses else {}
        photos = _correct(plan, _candidates(plan, stored.among(found), seed=0), self.size.photos)
        methods = ("paper", "lbfgs", "fgsm", "color-edge", *OURS)
        return [self._experiment("photos", method, plan, photos, stored) for method in methods]

    def carry_out(self, shard: tuple[int, int], workers: int | None, watcher: Watcher) -> None:
        for experiment in self.experiments[shard[0] - 1 :: shard[1]]:
            audit = replace(experiment.audit, scale=ScaleOptions(workers=workers))
            watcher.say(f"== {audit.out.name}")
            carry_out(audit, watcher)

    def finished(self, group: str) -> dict[str, list[Run]] | None:
        """A group's runs by method. None until all of them are finished."""
        runs = defaultdict(list)
        for experiment in self.experiments:
            if experiment.group == group:
                if not (experiment.audit.out / MANIFEST).exists():
                    return None
                run = Run(experiment.audit.out)
                if sum(1 for _ in run.records()) < run.manifest.attacks:
                    return None
                runs[experiment.method].append(run)
        return dict(runs) or None


def _plan(audit: Audit) -> Plan:
    return Plan(audit, None, Watcher().say)


def _candidates(plan: Plan, reused: list[Entry], seed: int) -> list[Entry]:
    """The images with a stored result, then the others in a seeded order."""
    sources = {entry.source for entry in reused}
    return reused + [entry for entry in shuffled(plan.entries, seed) if entry.source not in sources]


def _correct(plan: Plan, entries: list[Entry], count: int, one_a_class: bool = False) -> list[Entry]:
    """The first images that the model gets right."""
    model, chosen = plan.model, dict[object, Entry]()
    for entry in entries:
        key = entry.label if one_a_class else entry
        if key not in chosen:
            answer = model.classify([model.prepare(read_image(entry.source))]).log_probs.argmax()
            if entry.label in (None, answer):
                chosen[key] = entry
        if len(chosen) == count:
            break
    if not chosen:
        raise UsageError(f"{model.source} gets none of the images in {plan.audit.images[0]} right")
    return list(chosen.values())
