"""Read whatever a model returns as log-probabilities, or as each label's log-odds, and judge how exact they are."""

from collections.abc import Iterable

import numpy as np

from greedyfool.core.arrays import Array, Flags, Floats, log_sum_exp
from greedyfool.core.edits import Reply
from greedyfool.core.errors import ModelError, UsageError
from greedyfool.models.options import ScoreKind
from greedyfool.models.rounding import grid_step, half_precision_step

_TINY = 1e-45  # float32 rounds a smaller probability to 0
_BELOW_ONE = 2.0**-24  # and a probability closer to 1 than this to 1
_SLACK = 1e-6
_SUM_SLACK = 0.02
_SCALE_SLACK = 2e-3  # tighter, as logits may sum to about 100 by chance
_LOGITS = 0  # in place of a scale, which is the number that stands for a probability of 1
_SAY_WHICH = (
    "say what they are with --scores logits, --scores probabilities or, for a multi-label model, --scores sigmoids"
)


class ScoreReader:
    """Settles what a model's numbers are by its first answer, and stops the run if a later one says otherwise.

    A probability of 0 or a logit of minus infinity is a class that the model left out, as in a top-k answer.
    """

    def __init__(self, kind: ScoreKind = "auto", samples: Iterable[tuple[Array, Array]] = ()) -> None:
        """`samples` are inputs with their scores. A negative one rules out probabilities, whatever a photo gets."""
        self._kind, self._multi_label = kind, kind.startswith("sigmoid")
        self._scale: float | None = _LOGITS if kind.endswith("logits") else None
        for _, scores in samples:
            if self.in_doubt_about(scores) and (scores[np.isfinite(scores)] < -_SLACK).any():
                self.take_for_logits()

    def in_doubt_about(self, scores: Array) -> bool:
        """Whether other evidence may still say that these are logits. A single one could as well be a regression."""
        undecided = self._scale is None and self._kind != "probabilities"
        return undecided and scores.dtype.kind == "f" and (scores[0].size > 1 or self._multi_label)

    def take_for_logits(self) -> None:
        self._scale = _LOGITS

    def read(self, table: Array) -> Reply:
        quantised, scores = table.dtype.kind != "f", table.astype(np.float64, copy=False)
        if self._scale != _LOGITS:
            stated = scores + 128 if table.dtype == np.int8 else np.where(np.isneginf(scores), 0, scores)
            if self._scale is None and not stated.any() and self._kind == "auto" and scores.shape[1] > 1:
                return _from_logits(np.zeros(scores.shape))  # which shows nothing
            if self._scale is None:
                self._scale = self._settle(stated, quantised)
        if not self._scale:
            return _log_odds_of_logits(scores) if self._multi_label else _from_logits(scores)
        probabilities = stated / self._scale
        step = np.maximum(grid_step(probabilities.clip(0, 1)), half_precision_step(stated) / self._scale)
        self._check(probabilities, step)
        return (_log_odds if self._multi_label else _from_probabilities)(probabilities.clip(0, 1), step)

    def pull_back(self, scores: Floats, reply: Reply, weights: Floats) -> Floats:
        """From a derivative with respect to `reply.log_probs`, to one with respect to the scores that gave them."""
        values, slopes = reply.log_probs, weights
        if self._scale:
            # The logarithm of p, or for log-odds of p(1 - p). A class at 0 has lost its gradient already.
            logs = -np.logaddexp(0, values) - np.logaddexp(0, -values) if self._multi_label else values
            slopes = np.where(logs > -80, weights * np.exp(-logs), 0) / self._scale
        elif not self._multi_label:
            slopes = weights - np.exp(values) * weights.sum(axis=1, keepdims=True)
        if slopes.size > scores.size:  # one output stands for two classes
            slopes = slopes[:, 1] - slopes[:, 0] * bool(self._scale)
        return slopes.reshape(scores.shape)

    def _settle(self, scores: Floats, quantised: bool) -> float:
        negative, bounded = scores.min() < -_SLACK, scores.max() <= 1 + _SLACK
        if self._multi_label:
            if not (quantised or negative or bounded):
                raise UsageError(
                    "the model's scores are all positive and some are over 1, so they may be logits or on another "
                    "scale: pass --scores sigmoid-logits, or divide them into [0, 1]"
                )
            return 255 if quantised and not bounded else _LOGITS if negative else 1
        if not negative and (scale := 1 if bounded else _scale_by_sum(scores)):
            return scale
        if self._kind == "probabilities":
            return 1 if negative else 255 if quantised else 100
        if scores.shape[1] == 1:
            raise UsageError("the model's single output is not a probability; if it is a logit, pass --scores logits")
        if quantised:
            raise UsageError(f"the model's scores are bytes that do not sum to 255: {_SAY_WHICH}")
        return _LOGITS

    def _check(self, probabilities: Floats, step: Floats) -> None:
        if probabilities.min() < -_SLACK or probabilities.max() > 1 + _SLACK + 1 / 255 * (self._scale == 255):
            found = f"a score of {probabilities.flat[np.abs(probabilities - 0.5).argmax()] * (self._scale or 1):.3g}"
            if self._kind == "probabilities":
                raise ModelError(f"the model returned {found}, so its scores are not probabilities")
            kind = "sigmoid-logits" if self._multi_label else "logits"
            raise UsageError(f"the model's scores looked like probabilities until {found}: pass --scores {kind}")
        if self._kind == "auto" and probabilities.shape[1] > 1:
            sums = probabilities.sum(axis=1)[~_sum_to_one(probabilities, step)]
            if sums.size:
                raise UsageError(f"the model's scores look like probabilities but sum to {sums[0]:.3g}: {_SAY_WHICH}")


def _sum_to_one(probabilities: Floats, step: Floats) -> Flags:
    """Or to what is left after rounding, or after dropping classes."""
    excess, slack = probabilities.sum(axis=1) - 1, (step * (probabilities > 0)).sum(axis=1)
    listed = probabilities > 0
    # A class is dropped only if it scores below all that are listed.
    dropped = (~listed).sum(axis=1) * np.where(listed, probabilities, 1).min(axis=1)
    fits: Flags = (excess <= _SUM_SLACK + slack / 2) & (-excess <= _SUM_SLACK + slack + dropped)
    return fits


def _scale_by_sum(scores: Floats) -> float | None:
    """Per cent, or the bytes of a quantised softmax, whose scale is 255 or 256."""
    for scale, top in ((100, 100), (255, 256)):
        shares, sums = (scores / scale).clip(0, 1), scores.sum(axis=1)
        step = np.maximum(grid_step(shares), half_precision_step(scores) / scale)
        slack = scale * (_SCALE_SLACK + np.minimum(step.sum(axis=1) / 2, 0.25))
        if (
            scores.shape[1] > 1
            and scores.max() <= top + _SLACK
            and (np.abs(sums - sums.clip(scale, top)) <= slack).all()
        ):
            return scale
    return None


def _fill_missing(logits: Floats, resolution: Floats, ceiling: float = np.inf) -> Reply:
    missing = np.isneginf(logits)
    if not missing.any():
        return Reply(logits, resolution)
    least = np.where(missing, ceiling, logits).min(axis=1, keepdims=True)
    if np.isinf(least).any():
        raise ModelError("the model gave no class a score")
    return Reply(np.where(missing, least - np.log(2), logits), np.where(missing, np.inf, resolution))


def _from_logits(logits: Floats) -> Reply:
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    reply = _fill_missing(logits, half_precision_step(logits))
    return Reply(reply.log_probs - log_sum_exp(logits)[:, None], reply.resolution)


def _log_odds_of_logits(logits: Floats) -> Reply:
    return _fill_missing(logits, half_precision_step(logits), ceiling=-10)


def _from_probabilities(probabilities: Floats, step: Floats) -> Reply:
    """They stay as stated: scaling a top-k answer to a sum of 1 would overstate the model's confidence."""
    if probabilities.shape[1] == 1:
        probabilities, step = np.hstack([1 - probabilities, probabilities]), step.repeat(2, axis=1)
    listed = probabilities > 0
    least = np.where(listed, probabilities, 1).min(axis=1, keepdims=True)
    # A missing class has at most what is left over, and less than any class that is listed.
    left = np.maximum(1 - probabilities.sum(axis=1, keepdims=True), np.minimum(step.min(axis=1, keepdims=True), 1e-6))
    filled = np.where(listed, probabilities, np.maximum(np.minimum(least, np.where(left > 0, left, least)) / 2, _TINY))
    filled[~listed.any(axis=1)] = 1 / listed.shape[1]  # every class was rounded to 0
    return Reply(np.log(filled), np.where(listed, step / filled, np.inf))


def _log_odds(probabilities: Floats, step: Floats) -> Reply:
    step = np.maximum(step, _BELOW_ONE * (probabilities > 0.9999))
    on, off = np.maximum(probabilities, np.maximum(step / 4, _TINY)), np.maximum(1 - probabilities, step / 4)
    saturated = (probabilities == 0) | (probabilities == 1)
    return Reply(np.log(on / off), np.where(saturated, np.inf, step / (on * off)))
