"""The fast gradient sign method (Goodfellow et al., 2015)."""

import numpy as np

from greedyfool.attacks.task import Search, Task
from greedyfool.core.edits import Edits


def fgsm(task: Task, *, epsilon: int | None = None) -> Search:
    """One step of `epsilon` levels along the gradient's sign. By default, the least whole step that fools."""
    reply = yield Edits.unchanged(task.image).with_gradient(task.goal.cross_entropy_slope)
    direction = -np.sign(reply.gradient)
    # Success does not grow steadily with the step, so the steps are tried in order, not bisected.
    for steps in np.array_split(np.arange(1, 256), 32) if epsilon is None else [np.array([epsilon])]:
        reply = yield Edits.of_images(task.image, task.image + steps[:, None, None, None] * direction)
        if reply.fooled.any():
            break
    return None
