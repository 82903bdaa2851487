"""What an image's goal is, and when an answer meets it."""

from dataclasses import replace

import numpy as np

from greedyfool.core.arrays import Floats
from greedyfool.core.edits import Reply
from greedyfool.core.errors import ImageError
from greedyfool.core.goals import Goal
from greedyfool.engine.settings import Job, Settings

SAFETY = 0.004  # least margin of a success, in log-odds: hundreds of times the noise of float32
NUMERIC_NOISE = SAFETY / 8  # answers that differ by more than this are random
REPEATS = 16  # of the first look and of each confirmation, for a model with random answers


def top_classes(reply: Reply, count: int = 5) -> list[tuple[int, float]]:
    order = np.argsort(-reply.log_probs[0], kind="stable")[:count]
    return [(int(c), float(np.exp(reply.log_probs[0, c]))) for c in order if np.isfinite(reply.resolution[0, c])]


def goal_of(classes: int, label: int, target: int | None, settings: Settings) -> Goal:
    return Goal(classes, label, target, settings.confidence, settings.group_of(label))


def holds(goal: Goal, reply: Reply, noise: float = 0.0) -> bool:
    """Whether an answer at full precision meets the goal by more than the model's noise."""
    return bool(goal.margin(reply.log_probs)[0] < -max(SAFETY / 2, noise))


def settle_goal(job: Job, log_probs: Floats, settings: Settings, rng: np.random.Generator) -> Goal:
    """The label and the target, given the model's answer on the benign image."""
    classes = len(log_probs)
    grouped = max((member for group in settings.groups for member in group), default=None)
    for name, value in (("label", job.label), ("target", job.target), ("grouped class", grouped)):
        if isinstance(value, int) and not 0 <= value < classes:
            raise ImageError(f"the {name} {value} is not one of the model's {classes} classes (0 to {classes - 1})")
    goal = goal_of(classes, int(log_probs.argmax()) if job.label is None else job.label, None, settings)
    wrong = np.flatnonzero(~goal.right)
    if not wrong.size:
        raise ImageError("every class is in the label's group, so no answer would be wrong")
    if isinstance(job.target, str):
        chosen = rng.choice(wrong) if job.target == "random" else wrong[log_probs[wrong].argmin()]
        return replace(goal, target=int(chosen))
    if job.target is not None and goal.right[job.target]:
        relation = "the label" if job.target == goal.label else "in the label's group"
        raise ImageError(f"the target (class {job.target}) is {relation}, so it is not a wrong answer")
    return replace(goal, target=job.target)
