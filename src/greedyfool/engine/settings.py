"""What to attack, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from msgspec import Meta

from greedyfool.attacks import DEFAULT_METHOD, METHODS, Method
from greedyfool.core.errors import UsageError
from greedyfool.core.options import Count, Natural, Options, Positive, Share, option
from greedyfool.core.references import Reference, resolved

if TYPE_CHECKING:
    from greedyfool.attacks.task import Attack
    from greedyfool.core.arrays import Pixels
    from greedyfool.core.classes import Classes
    from greedyfool.core.images import ImageLike
    from greedyfool.criteria.base import Criterion
    from greedyfool.distances.base import Distance
    from greedyfool.models.base import Model
    from greedyfool.transforms.base import Transform
    from greedyfool.transforms.upload import Steps, Upload

TargetRule = Literal["random", "least-likely"]
Quality = Annotated[int, Meta(ge=1, le=100)]

JUDGING_CODE = ("criterion", "transform", "upload")  # the settings of a run that verifying needs again
_OWN_METHOD = Method("", "optional", 0)


def target_rule(target: object) -> TargetRule | None:
    return next((rule for rule in get_args(TargetRule) if isinstance(target, str) and rule == target), None)


@dataclass(frozen=True)
class Job:
    image: "ImageLike"
    label: int | tuple[int, ...] | None = None  # None: the model's own answer
    target: int | TargetRule | None = None
    number: int = 0  # the caller's, to match results to jobs
    ready_made: "ImageLike | None" = None  # another tool's result, to judge
    # Gives `label` and `target` after the first answer, which may show that the model has a background class.
    classes: "Callable[[Classes | None], dict[str, Any]] | None" = None


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    method: "str | Attack" = option(DEFAULT_METHOD, f"{', '.join(METHODS)} or file.py:attack", "NAME", code=True)
    gradients: bool = option(False, "use the gradients of a PyTorch or ONNX model, for far fewer queries")
    then_scores: bool = option(False)  # where gradients find nothing invisible, search again from scores
    budget: Count | None = option(None, "a hard ceiling for each image (default: 100,000)", "QUERIES")
    spend_all: bool = option(False, "use the whole budget, even when queries no longer pay")
    time_limit: Positive | None = option(None, "for each image", "SECONDS")
    seed: Natural = option(0, "of every random choice (default: 0)", "N")
    confidence: Share = option(0.0, "the least probability of the wrong answer", "P")
    threshold: Annotated[float, Meta(gt=0, lt=1)] = option(0.5, "above which a multi-label model's label is on", "P")
    groups: Any = option(  # as given, until the model's classes turn them into tuples of indices
        (), "a line for each set of classes that may be taken for each other", "FILE", parse=Path, checked=False
    )
    full_size: bool = option(False, "save files of the original size, which fool through the resize")
    survive_jpeg: Quality | None = option(None, "find a change that holds as a JPEG of this quality", "Q")
    survive_upload: bool = option(False, "find a file of the original size that holds through JPEG and rescaling")
    upload: "str | Steps | None" = option(None, "your own upload, for --survive-upload", "FILE.py:NAME", code=True)
    transform: "str | Transform | None" = option(
        None, "what your pipeline does to a file before the model's own preprocessing", "FILE.py:NAME", code=True
    )
    criterion: "str | Callable[..., Criterion] | None" = option(
        None, "your own rule for when the model is wrong", "FILE.py:NAME", code=True
    )
    distance: "str | Callable[[Pixels], Distance] | None" = option(
        None, "your own measure, by which the best success is chosen", "FILE.py:NAME", code=True
    )
    check_jpeg: tuple[Quality, ...] = option(())  # qualities at which to try each result

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.method, str) and self.method not in METHODS and not Reference.of(self.method):
            raise UsageError(f"{self.method!r} is not a method; choose from {', '.join(METHODS)}")
        if self.gradients and self.traits.gradients == "never":
            raise UsageError(f"{self.method} works from scores alone, so --gradients does not apply")
        if self.spend_all and self.budget is None:
            raise UsageError("--spend-all needs a --budget to spend")
        if self.upload is not None:
            object.__setattr__(self, "survive_upload", True)
        if self.survive_upload and (self.survive_jpeg or self.transform):
            raise UsageError("--survive-upload excludes --survive-jpeg and --transform: give your steps with --upload")
        if self.transform is not None and self.needs_gradients:
            raise UsageError("gradients cannot pass through --transform: put its steps in the model, or use scores")

    @cached_property
    def code(self) -> dict[str, Any]:
        """The settings that are the user's own code, loaded."""
        given = {each.name: getattr(self, each.name) for each in self.declared() if each.code}
        loaded = {name: resolved(value) for name, value in given.items() if value not in (None, *METHODS)}
        for name, value in loaded.items():
            if not callable(value):
                raise UsageError(f"--{name} is a function or a class, or file.py:name for one, not {given[name]!r}")
        return loaded

    def objects(self) -> list[str]:
        """The settings that hold code itself, which a folder cannot tell from an edited version."""
        return [each.name for each in self.declared() if each.code and callable(getattr(self, each.name))]

    @property
    def traits(self) -> Method:
        """One of our methods keeps its own when it comes as a function, or a partial with other parameters."""
        if isinstance(self.method, str):
            return METHODS.get(self.method, _OWN_METHOD)
        function = getattr(self.method, "func", self.method)
        ours = str(getattr(function, "__module__", "")).startswith("greedyfool.attacks.")
        return METHODS.get(function.__name__.replace("_", "-"), _OWN_METHOD) if ours else _OWN_METHOD

    @property
    def attack(self) -> "Attack":
        return self.code.get("method") or self.traits.load()

    @property
    def measure(self) -> "Callable[[Pixels], Distance]":
        kind: Any = self.code.get("distance") or resolve_name(f"greedyfool.distances.{self.traits.distance}")
        return kind  # type: ignore[no-any-return]

    @property
    def uploads(self) -> "Upload | None":
        from greedyfool.transforms.upload import Upload

        return Upload(self.code.get("upload"), self.gradients) if self.survive_upload else None

    @property
    def pipeline(self) -> "Transform | None":
        return self.uploads or self.code.get("transform")

    @property
    def ceiling(self) -> int:
        return self.budget or self.traits.ceiling

    @property
    def needs_gradients(self) -> bool:
        return self.gradients or self.traits.gradients == "always"

    def uses_gradients(self, model: "Model") -> bool:
        return self.needs_gradients or (
            self.traits.gradients == "preferred" and model.has_gradients and self.transform is None
        )

    def check_against(self, model: "Model") -> None:
        """Refuse what cannot work before any query is made, faults in the user's files among it."""
        if "criterion" not in self.code and model.multi_label and self.groups:
            raise UsageError("--groups does not apply to a multi-label model")
        if self.needs_gradients and not model.has_gradients:
            asker = "--gradients" if self.gradients else f"the method {self.method}"
            raise UsageError(
                f"{asker} needs the model's gradients: a function or a server has none, "
                "and a file has them if it is loaded with gradients=True"
            )

    def group_of(self, label: int) -> tuple[int, ...]:
        return next((tuple(group) for group in self.groups if label in group), ())
