"""What counts as a wrong answer, and how far an answer is from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greedyfool.core.arrays import Flags, Floats, Ints, log_sum_exp


@dataclass(frozen=True)
class Goal:
    """Make the model prefer `target` or, without one, any class outside the label's group."""

    classes: int
    label: int
    target: int | None = None
    confidence: float = 0.0  # the least probability of the wrong answer
    group: tuple[int, ...] = ()  # other classes that count as right

    @cached_property
    def right(self) -> Flags:
        return np.isin(np.arange(self.classes), (self.label, *self.group))

    @cached_property
    def wanted(self) -> Flags:
        """The classes that would be a success."""
        wanted: Flags = ~self.right if self.target is None else np.arange(self.classes) == self.target
        return wanted

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """The indices of the wanted classes, and of the others."""
        return np.flatnonzero(self.wanted), np.flatnonzero(~self.wanted)

    def margin(self, log_probs: Floats) -> Floats:
        """Log-odds still to be overcome, for each row: negative once the goal is met."""
        best, rival = (log_probs.take(side, axis=-1).max(axis=-1) for side in self.sides)
        margin: Floats = rival - best
        if self.confidence:
            odds = best - np.log(-np.expm1(np.minimum(best, -1e-15)))
            margin = np.maximum(margin, np.log(self.confidence / (1 - self.confidence)) - odds)
        return margin

    def progress(self, log_probs: Floats) -> Floats:
        """The probability of a wanted class, summed so that it stays exact where 1 - P would round to 0."""
        total: Floats = np.exp(log_probs[..., self.wanted]).sum(axis=-1)
        return total

    def cross_entropy(self, log_probs: Floats) -> Floats:
        """The training loss whose fall is progress: of the target, or of the label with its sign turned."""
        return log_sum_exp(log_probs[..., self.right]) if self.target is None else -log_probs[..., self.target]

    def cross_entropy_slope(self, log_probs: Floats) -> Floats:
        """The derivative of `cross_entropy` with respect to the log-probabilities."""
        return shares(log_probs, self.right) if self.target is None else -shares(log_probs, self.wanted)


def shares(log_probs: Floats, classes: Flags, sharpness: float = 1.0) -> Floats:
    """The softmax within some classes, and 0 for the others."""
    masked = np.where(classes, sharpness * log_probs, -np.inf)
    weights = np.exp(masked - masked.max(axis=-1, keepdims=True))
    normalised: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return normalised
