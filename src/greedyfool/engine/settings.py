"""What to attack, and how."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from greedyfool.attacks import METHODS
from greedyfool.attacks.task import Attack
from greedyfool.core.errors import UsageError
from greedyfool.core.images import ImageLike
from greedyfool.models.base import Model

TargetRule = Literal["random", "least-likely"]


def target_rule(target: object) -> TargetRule | None:
    return next((rule for rule in get_args(TargetRule) if isinstance(target, str) and rule == target), None)


@dataclass(frozen=True)
class Job:
    image: ImageLike
    label: int | None = None  # None: the model's own answer
    target: int | TargetRule | None = None
    number: int = 0  # the caller's, to match results to jobs


@dataclass(frozen=True, kw_only=True)
class Settings:
    method: str | Attack = "sparse"
    gradients: bool = False
    budget: int | None = None
    spend_all: bool = False
    confidence: float = 0.0
    seed: int = 0
    groups: tuple[tuple[int, ...], ...] = ()  # classes that may be taken for each other
    time_limit: float | None = None  # seconds an image
    full_size: bool = False
    survive_jpeg: int | None = None  # quality
    check_jpeg: tuple[int, ...] = ()  # qualities at which to try each result

    def __post_init__(self) -> None:
        if isinstance(self.method, str):
            if self.method not in METHODS:
                raise UsageError(f"{self.method!r} is not a method; choose from {', '.join(METHODS)}")
            if self.gradients and METHODS[self.method].gradients == "never":
                raise UsageError(f"{self.method} works from scores alone, so --gradients does not apply")
        if self.budget is not None and (not isinstance(self.budget, Integral) or self.budget < 1):
            raise UsageError(f"the budget must be a whole number of queries, at least 1, not {self.budget}")
        if self.spend_all and self.budget is None:
            raise UsageError("--spend-all needs a --budget to spend")
        if not 0 <= self.confidence < 1:
            raise UsageError(f"the confidence must be a probability from 0 up to, not including, 1: {self.confidence}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise UsageError(f"the seed must be a whole number, 0 or more, not {self.seed}")
        if self.time_limit is not None and not 0 < self.time_limit < math.inf:
            raise UsageError("the time limit must be a positive number of seconds")
        if self.survive_jpeg is not None and not 1 <= self.survive_jpeg <= 100:
            raise UsageError("a JPEG quality lies between 1 and 100")

    @property
    def attack(self) -> Attack:
        return METHODS[self.method].load() if isinstance(self.method, str) else self.method

    @property
    def ceiling(self) -> int:
        return self.budget or METHODS[self.method if isinstance(self.method, str) else "sparse"].ceiling

    @property
    def needs_gradients(self) -> bool:
        return self.gradients or (isinstance(self.method, str) and METHODS[self.method].gradients == "always")

    def uses_gradients(self, model: Model) -> bool:
        preferred = self.method in METHODS and METHODS[str(self.method)].gradients == "preferred"
        return self.needs_gradients or (preferred and model.has_gradients)

    def check_against(self, model: Model) -> None:
        if self.needs_gradients and not model.has_gradients:
            asker = "--gradients" if self.gradients else f"the method {self.method}"
            raise UsageError(f"{asker} needs the model's gradients, and only a PyTorch model gives them")

    def group_of(self, label: int) -> tuple[int, ...]:
        return next((group for group in self.groups if label in group), ())
