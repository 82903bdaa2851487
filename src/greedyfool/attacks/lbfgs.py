"""Box-constrained L-BFGS (Szegedy et al., 2014)."""

import numpy as np
from scipy.optimize import Bounds, minimize

from greedyfool.attacks.bridge import Ask, calling
from greedyfool.attacks.task import Task
from greedyfool.core.arrays import Floats, to_pixels
from greedyfool.core.edits import Edits

_ITERATIONS = 20
_BISECTIONS = 6


@calling
def lbfgs(task: Task, ask: Ask) -> None:
    """Find the least weight on the cross-entropy at which the optimum fools the model."""
    low, high = 0.0, 0.01
    while not _fools(task, ask, high):
        low, high = high, 10 * high
        if high > 1e16:  # even a saturated softmax has a slope by now
            return
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if _fools(task, ask, middle) else (middle, high)


def _fools(task: Task, ask: Ask, weight: float) -> bool:
    """Minimise ‖r‖² + weight · cross-entropy, with pixels in [0, 1]. True if a point on the way fools the model."""
    benign, fooled = task.image.ravel() / 255, False

    def objective(point: Floats) -> tuple[float, Floats]:
        nonlocal fooled
        image = to_pixels(255 * point).reshape(task.image.shape)
        reply = ask(Edits.unchanged(image).with_gradient(task.goal.cross_entropy_slope))
        fooled |= bool(reply.fooled[0])
        slope = 255 * reply.gradient.ravel().astype(float)
        # The model only takes 8-bit images. The slope bridges the rounding, or the line search would see steps.
        entropy = task.goal.cross_entropy(reply.log_probs)[0] + slope @ (point - image.ravel() / 255)
        return np.square(point - benign).sum() + weight * entropy, 2 * (point - benign) + weight * slope

    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS}
    minimize(objective, benign, jac=True, method="L-BFGS-B", bounds=Bounds(0, 1), options=options)
    return fooled
