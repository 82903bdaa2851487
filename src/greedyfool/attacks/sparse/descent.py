"""The sparse search with true gradients: proximal steps that keep to the decision boundary."""

from collections.abc import Generator

import numpy as np

from greedyfool.attacks.sparse.parameters import SparseParameters
from greedyfool.attacks.sparse.perturbation import LONG_MOVE
from greedyfool.attacks.task import Search, Task
from greedyfool.core.arrays import Floats, Ints, distinct, largest, to_pixels
from greedyfool.core.edits import Edits, Reply
from greedyfool.criteria.base import Criterion

_MULTIPLIERS = np.geomspace(1, 3e-3, 64, dtype=np.float32)[:, None]  # of the highest gain for cost
_SECANT = 24  # levels each way, over which the cost's slope is taken


def descend(task: Task, parameters: SparseParameters) -> Search:
    """Short trials, restarts around the best of them, and a last fine run."""
    tuning, goals = parameters.descent, [task.goal]
    limit = task.budget if task.spend_all else min(task.budget, tuning.queries)
    if task.goal.target is None and limit >= 8 * tuning.trial_steps:
        goals += task.goal.rivals(task.first.log_probs[0], tuning.rivals)
    runs, trial = [_Descent(task, goal, parameters) for goal in goals], min(tuning.trial_steps, limit // 4 + 1)
    for run in runs:
        yield from run.run(tuning.step_size, tuning.last_step_size[0], trial)
    per_step = task.spent / (len(runs) * trial)  # queries; a transform can make it several
    run = min(runs, key=lambda run: run.cost)
    while not run.best.any():
        if task.spent >= tuning.patience * tuning.queries * per_step and not task.spend_all:
            return None
        yield from run.run(tuning.step_size, tuning.last_step_size[0], trial)

    limit = task.budget if task.spend_all else min(task.budget, int(tuning.queries * per_step))
    while True:
        steps = int(tuning.restart_steps * np.sqrt(max(int(np.count_nonzero(run.best)), 9)))
        if task.spent + steps * per_step >= tuning.restart_share * limit:
            break
        run.restart()
        yield from run.run(tuning.step_size, tuning.last_step_size[1], steps)
    run.change = run.best.copy()
    yield from run.run(*tuning.final_step_size, max(0, int((limit - task.spent) / per_step)))
    return "budget" if task.budget < tuning.queries * per_step else None


class _Descent:
    """The way towards one goal, and the change of its best success."""

    def __init__(self, task: Task, goal: Criterion, parameters: SparseParameters) -> None:
        self._task, self._goal, self._parameters = task, goal, parameters.descent
        self._overshoot = task.safety + parameters.overshoot * task.goal.margin(task.first.log_probs)[0]
        self.best, self.change, self._momentum = np.zeros((3, task.image.size), np.float32)
        everything = np.arange(task.image.size)
        self._falling, self._rising = (self._unit_costs(everything, 0, sign * LONG_MOVE) for sign in (-1, 1))
        self.cost = np.inf

    def restart(self) -> None:
        """Start from some of the best moves, and from random cheap values set to an end of their range."""
        rng, benign = self._task.rng, self._task.image.ravel()
        self.change = self.best * (rng.random(benign.size) < self._parameters.restart_keeps)
        self._momentum[:] = 0
        rising = rng.random(benign.size) * 255 > benign
        costs = np.where(rising, self._rising, self._falling)
        values = np.argsort(costs * np.exp(0.3 * rng.normal(size=benign.size)))
        moves = 255.0 * rising[values] - benign[values]
        count = np.searchsorted(np.cumsum(costs[values] * np.abs(moves)), self._parameters.restart_cost * self.cost)
        self.change[values[:count]] = moves[:count]

    def _unit_costs(self, values: Ints, start: Ints | int, end: Ints | int) -> Floats:
        """What a level costs between two moves, as far as the values' range allows."""
        benign, terms = self._task.image.ravel()[values].astype(int), self._task.sensitivity.terms
        end = np.clip(end, -np.maximum(benign, 1), np.maximum(255 - benign, 1))
        added = np.abs(terms(values, end) - terms(values, np.broadcast_to(start, values.shape)))
        costs: Floats = added / np.maximum(np.abs(end - start), 1)
        return np.maximum(costs, 1e-6).astype(np.float32)

    def run(self, first_size: float, last_size: float, steps: int) -> Generator[Edits, Reply, None]:
        task, parameters = self._task, self._parameters
        for size in np.geomspace(first_size, last_size, steps):
            image = to_pixels(task.image + self.change.reshape(task.image.shape))
            reply = yield Edits.unchanged(image).with_gradient(self._goal.weights)
            if reply.fooled[0] and (cost := task.sensitivity.loss(image)) < self.cost:
                self.cost, self.best = cost, (image.astype(np.float32) - task.image).ravel()
            renewed = 1 - parameters.momentum * self._momentum.any()
            self._momentum += (reply.gradient.ravel() - self._momentum) * renewed
            self._step(parameters.overshoot * (self._goal.margin(reply.log_probs)[0] + self._overshoot), size)

    def _step(self, need: float, step_size: float) -> None:
        """Move each value by how far its gain for cost exceeds a multiplier, which is set to gain `need`."""
        benign, rising = self._task.image.ravel(), self._momentum > 0
        ratio = np.abs(self._momentum) / np.where(rising, self._rising, self._falling)
        ratio[benign == 255 * rising] = 0
        active = np.flatnonzero(self.change)
        values = distinct(np.concatenate([active, largest(ratio, int(0.15 * ratio.size**0.5) + 4 + len(active) // 4)]))
        change, slope = self.change[values], self._momentum[values]
        # A value keeps to its side of the benign level. To cross, it has to pass through 0.
        side = np.where(change != 0, np.sign(change), np.where(slope > 0, 1, -1)).astype(int)
        size = np.abs(change)
        whole = np.rint(size).astype(int)
        start, end = np.maximum(whole - _SECANT, 0), np.where(size > 0, whole + _SECANT, LONG_MOVE)
        ratios = side * slope / self._unit_costs(values, side * start, side * end)
        room = np.where(side > 0, 255 - benign[values], benign[values])
        multipliers = (max(ratio.max(), ratios.max()) + 1e-30) * _MULTIPLIERS
        sizes = np.clip(size + step_size * (ratios / multipliers - 1), 0, room)
        gains = np.maximum.accumulate((sizes - size) @ (side * slope))
        place = np.interp(need, gains, np.arange(len(gains)))
        below, share = int(place), place % 1
        self.change[values] = side * ((1 - share) * sizes[below] + share * sizes[min(below + 1, len(gains) - 1)])
