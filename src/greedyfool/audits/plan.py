"""What the user asked for, and the plan of attacks that follows from it."""

import json
import platform
import sys
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

import msgspec

from greedyfool.attacks import DEFAULT_METHOD, METHODS
from greedyfool.audits.checks import FirstLook
from greedyfool.audits.gate import Gate
from greedyfool.audits.options import InputOptions, ScaleOptions
from greedyfool.core.classes import Classes, class_groups, imagenet_classes
from greedyfool.core.errors import NoGradientsError, UsageError
from greedyfool.core.files import MANIFEST, QUERIES
from greedyfool.core.options import split_keywords
from greedyfool.core.results import Result
from greedyfool.data.class_files import read_classes, read_groups
from greedyfool.data.datasets import is_paths, sources_of
from greedyfool.data.entries import Entry, Say, labelled, sample, targeted
from greedyfool.data.label_file import LabelFile
from greedyfool.data.sources import Found, find_images
from greedyfool.engine.settings import Settings
from greedyfool.models.base import Model
from greedyfool.models.loading import ModelLike, load_model, public_name
from greedyfool.models.meter import Meter
from greedyfool.models.options import ModelOptions
from greedyfool.storage.records import Checks, Manifest, Run

JPEG_CHECKS = (95, 75)  # the qualities at which an audit tries each result
WITH_GRADIENTS = "+gradients"

_PACKAGES = ("greedyfool", "numpy", "pillow", "onnxruntime", "openvino", "torch", "timm", "transformers")


@dataclass(frozen=True)
class Audit:
    """One call of `greedyfool attack`."""

    model: ModelLike
    images: Any  # a list of files and folders, or data in memory
    out: Path
    options: ModelOptions
    settings: Settings
    inputs: InputOptions
    scale: ScaleOptions
    gate: Gate
    only: Sequence[Entry] | None = None  # the attacks to make, in place of a sample of those found
    known: Callable[[Entry], Result | None] = lambda entry: None  # a result that needs no search
    ready_made: Path | None = None  # judge the images in this folder instead of searching

    @classmethod
    def of(cls, model: ModelLike, images: Any, out: str | Path, method: Any = None, **keywords: Any) -> Self:
        """`keywords` are the flags of the command. Without a method, a stored run goes on with its own."""
        options, settings, inputs, scale, gate = split_keywords(
            keywords, ModelOptions, Settings, InputOptions, ScaleOptions, Gate
        )
        if is_paths(images):
            images = [Path(path) for path in (images if isinstance(images, list | tuple) else [images])]
        if method is None:
            stored = Run(Path(out)).manifest.settings["method"] if Path(out, MANIFEST).is_file() else None
            method = stored if stored in METHODS else "sparse" if gate.get("fail_below") else DEFAULT_METHOD
        return cls(
            model,
            images,
            Path(out),
            with_class_names(ModelOptions(**options), images),
            Settings(**{"check_jpeg": JPEG_CHECKS, **settings, **_method(method, settings.get("gradients", False))}),
            InputOptions(**inputs),
            ScaleOptions(**scale),
            Gate(**gate),
        )

    def with_method(self, method: Any) -> Self:
        return replace(self, settings=replace(self.settings, **_method(method, self.settings.gradients)))


def _method(method: Any, gradients: bool) -> dict[str, Any]:
    """A method's name may end in "+gradients"."""
    if isinstance(method, str) and method.endswith(WITH_GRADIENTS):
        return {"method": method.removesuffix(WITH_GRADIENTS), "gradients": True}
    return {"method": method, "gradients": gradients}


def with_class_names(options: ModelOptions, images: Any = ()) -> ModelOptions:
    """`classes` read, if it is what the flag takes. That may be the images' folders."""
    if not isinstance(options.classes, str | Path):
        return options
    sources = find_images(images).sources if options.classes == "sorted" and is_paths(images) and images else []
    return replace(options, classes=read_classes(str(options.classes), sources))


def with_groups(settings: Settings, classes: Classes | None) -> Settings:
    """`groups` as indices."""
    groups = settings.groups
    if isinstance(groups, str | Path):
        if classes is None:
            raise UsageError("a file of groups needs the model's classes: pass classes=[...] or their number")
        groups = read_groups(Path(groups), classes)
    return replace(settings, groups=class_groups(() if groups is None else groups, classes))


class Plan:
    """The audit with its files read and its model loaded."""

    def __init__(self, audit: Audit, earlier: Manifest | None, say: Say) -> None:
        self.audit, self.settings = audit, audit.settings
        inputs = audit.inputs
        named = isinstance(inputs.labels, str | Path)
        ignored = named and inputs.labels == "none"
        table = LabelFile(Path(inputs.labels), inputs.label_column) if named and not ignored else None
        if is_paths(audit.images):
            found = find_images(audit.images, audit.out, inputs.bit_depth)
            if not named and inputs.labels is not None:
                found = replace(
                    found, sources=sources_of([s.path for s in found.sources], inputs.labels, inputs.bit_depth)
                )
        else:
            found = Found(sources_of(audit.images, None if named else inputs.labels, inputs.bit_depth))
        sources = found.sources
        self.no_gradients: str | None = None
        self.model = model = copy(self._load())  # the run fits it with a meter of its own
        self.settings.check_against(model)
        model.refresh()
        if earlier is not None and model.given.batch_size is None and not model.given.rate_limit:
            model.batch_size = earlier.model["batch_size"]  # it can change the scores
        self.meter = Meter(model.given.rate_limit, audit.scale.max_queries, earlier.queries_spent if earlier else 0)
        if audit.scale.max_queries is not None or earlier is not None:
            self.meter.keep_in(audit.out / QUERIES)
        model.meter = self.meter
        self.look = FirstLook.at(model, sources)
        if model.channels is None and self.look.image.shape[2] == 3:
            # A function does not say what it takes. If that is colour, a stray grey photo must not reach it as grey.
            model.channels, model.given = 3, replace(model.given, channels=3)
        self.classes = self._classes(say)

        self.settings = with_groups(self.settings, self.classes)
        if ignored:
            self.all_entries = [Entry(source) for source in sources]
        else:
            self.all_entries = labelled(sources, table, self.classes, say, inputs.labels_from, model.multi_label)
        chosen = audit.only or sample(self.all_entries, inputs.limit, self.settings.seed)
        self.entries = audit.only or targeted(chosen, inputs.target, self.classes, self.settings, say)
        self.passed_over = found.passed_over(entry.source for entry in chosen)

    def _load(self) -> Model:
        """A pass needs the strongest attack, so a gate on accuracy takes gradients wherever there are any."""
        audit, settings = self.audit, self.settings
        if audit.gate.min_accuracy is not None and settings.traits.stops_when_invisible and settings.transform is None:
            try:
                model = load_model(audit.model, audit.options, gradients=True)
                if model.has_gradients:
                    self.settings = replace(settings, gradients=True, then_scores=True)
                return model
            except NoGradientsError as error:
                self.no_gradients = str(error).replace(sys.executable, "python")  # the report may be sent on
        return load_model(audit.model, audit.options, settings.needs_gradients)

    def _classes(self, say: Say) -> Classes:
        classes = self.model.classes or Classes(self.look.reply.log_probs.shape[1])
        if classes.names is None and classes.count in (1000, 1001):
            say(f"The model has {classes.count:,} unnamed classes, taken to be ImageNet's (--classes gives others).")
            return Classes(1000, imagenet_classes()).fitted(classes.count)
        return classes

    def manifest(self, checks: Checks) -> Manifest:
        audit, model = self.audit, self.model
        settings = self.settings.stored() | audit.inputs.stored() | {"ceiling": self.settings.ceiling}
        opaque = f"a {'server' if model.remote else 'function'} gives none" * (model.backend in ("served", "callable"))
        described: dict[str, Any] = {
            "model": {
                "name": public_name(model.source),
                "identity": model.identity,
                "backend": model.backend,
                "batch_size": model.batch_size,
                "preprocessing": model.describe_input(),
                "preprocessing_assumed": model.preprocessing_assumed,
                "options": model.given.stored(),
                "no_gradients": self.no_gradients or opaque or None,
            },
            "settings": settings | ({"method": audit.ready_made.resolve().name} if audit.ready_made else {}),
            "class_count": self.classes.count,
            "class_names": self.classes.names,
            "attacks": len(self.entries),
            "checks": vars(checks),
            "passed_over": [vars(each) for each in self.passed_over],
            "versions": {"python": platform.python_version(), **dict(filter(None, map(_version, _PACKAGES)))},
        }
        return msgspec.convert(json.loads(json.dumps(described)), Manifest)  # as it will be read back


def _version(package: str) -> tuple[str, str] | None:
    try:
        return package, version(package)
    except PackageNotFoundError:
        return None
