"""The sparse search with true gradients: proximal steps that keep to the decision boundary."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial

import numpy as np

from greedyfool.attacks.search.readings import contest
from greedyfool.attacks.task import Task
from greedyfool.core.arrays import Floats, Ints, Pixels, largest, to_pixels
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.goals import Goal

_FEW_MOVES = 60
_STRIDE = 200  # levels, at the start: long strides shake values out of poor local optima
_MOMENTUM = 0.6
_TRIAL_STEPS = 25
_RIVALS = 3
_RATES = np.geomspace(1, 3e-3, 64, dtype=np.float32)[:, None]


def descend(task: Task, queries: int) -> Generator[Edits, Reply, tuple[Pixels, int]]:
    """The best success, and the queries spent. Most of `queries` is left over if that success has few moves."""
    goals = [task.goal]
    if task.goal.target is None and queries >= 8 * _TRIAL_STEPS:
        # The nearest rival is not always the cheapest to reach, so a few get a short trial.
        rivals = np.argsort(-np.where(task.goal.wanted, task.first.log_probs[0], -np.inf))[: task.goal.wanted.sum()]
        goals += [replace(task.goal, target=int(rival)) for rival in rivals[1:_RIVALS]]
    runs, trial = [_Descent(task, goal) for goal in goals], min(_TRIAL_STEPS, queries // 4)
    for run in runs:
        yield from run.run(np.geomspace(_STRIDE / 2, _STRIDE / 16, trial))
    run, spent = min(runs, key=lambda run: run.cost), len(runs) * trial
    few = task.goal.target is None and run.best is not None and np.count_nonzero(run.best != task.image) < _FEW_MOVES
    steps = max(10, int((queries - spent) * (0.2 if few else 0.92)))
    while True:
        yield from run.run(1 + _STRIDE * np.linspace(1, 0, steps) ** 1.3)
        spent += steps
        if run.best is not None:
            return run.best, spent


class _Descent:
    """One run towards one goal."""

    def __init__(self, task: Task, goal: Goal) -> None:
        self._task, self._goal = task, goal
        self._change, self._momentum = np.zeros((2, task.image.size), np.float32)
        everything = np.arange(task.image.size)
        self._first_prices = np.stack([self._prices(everything, 0, sign * 96) for sign in (-1, 1)])
        self.cost = np.inf
        self.best: Pixels | None = None

    def _prices(self, values: Ints, start: Ints | int, end: Ints | int) -> Floats:
        """What a level costs between two moves, as far as the values' range allows."""
        benign, terms = self._task.image.ravel()[values].astype(int), self._task.sensitivity.terms
        end = np.clip(end, -np.maximum(benign, 1), np.maximum(255 - benign, 1))
        added = np.abs(terms(values, end) - terms(values, np.broadcast_to(start, values.shape)))
        prices: Floats = added / np.maximum(np.abs(end - start), 1)
        return np.maximum(prices, 1e-6).astype(np.float32)

    def run(self, strides: Floats) -> Generator[Edits, Reply, None]:
        task = self._task
        overshoot = task.safety + 0.005 * task.goal.margin(task.first.log_probs)[0]
        for stride in strides:
            image = to_pixels(task.image + self._change.reshape(task.image.shape))
            reply = yield Edits.unchanged(image).with_gradient(partial(contest, self._goal))
            if reply.fooled[0] and (cost := task.sensitivity.loss(image)) < self.cost:
                self.cost, self.best = cost, image
            self._momentum += (reply.gradient.ravel() - self._momentum) * (1 - _MOMENTUM * self._momentum.any())
            self._step(1.1 * (self._goal.margin(reply.log_probs)[0] + overshoot), stride)

    def _step(self, need: float, stride: float) -> None:
        """Move each value by how far its gain for cost exceeds a rate. The rate is set to gain `need`."""
        benign, rising = self._task.image.ravel(), self._momentum > 0
        ratio = np.abs(self._momentum) / np.where(rising, self._first_prices[1], self._first_prices[0])
        ratio[benign == 255 * rising] = 0
        active = np.flatnonzero(self._change)
        values = np.union1d(active, largest(ratio, ratio.size // 200 + 8 + len(active) // 4))
        change, slope = self._change[values], self._momentum[values]
        # A value keeps to its side of the benign level. To cross, it has to pass through 0.
        side = np.where(change != 0, np.sign(change), np.where(slope > 0, 1, -1)).astype(int)
        size = np.abs(change)
        whole = np.rint(size).astype(int)
        price = self._prices(values, side * np.maximum(whole - 24, 0), side * np.where(size > 0, whole + 24, 96))
        room = np.where(side > 0, 255 - benign[values], benign[values])
        rates = (max(ratio.max(), (side * slope / price).max()) + 1e-30) * _RATES
        sizes = np.clip(size + stride * (side * slope / price / rates - 1), 0, room)
        gains = np.maximum.accumulate((sizes - size) @ (side * slope))
        place = np.interp(need, gains, np.arange(len(gains)))
        below, share = int(place), place % 1
        self._change[values] = side * ((1 - share) * sizes[below] + share * sizes[min(below + 1, len(gains) - 1)])
