"""The sparse search with true gradients: proximal steps that keep to the decision boundary."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from greedyfool.attacks.search.readings import contest
from greedyfool.attacks.search.tune import T
from greedyfool.attacks.task import Task
from greedyfool.core.arrays import Floats, Pixels, largest, to_pixels
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.goals import Goal

_STRIDE = 60  # levels, at the start


@dataclass
class _Descent:
    """One run towards one goal."""

    task: Task
    goal: Goal
    prices: Floats  # of a level down, and of a level up
    change: Floats
    momentum: Floats
    cost: float = np.inf
    best: Pixels | None = None

    def run(self, strides: Floats) -> Generator[Edits, Reply, None]:
        task = self.task
        for stride in strides:
            image = to_pixels(task.image + self.change.reshape(task.image.shape))
            reply = yield Edits.unchanged(image).with_gradient(partial(contest, self.goal))
            if reply.fooled[0] and (cost := task.sensitivity.loss(image)) < self.cost:
                self.cost, self.best = cost, image
            keep = T("mom", 0.7) if self.momentum.any() else 0
            self.momentum = keep * self.momentum + (1 - keep) * reply.gradient.ravel()
            margin = self.goal.margin(reply.log_probs)[0] + task.safety
            self._step(
                T("damp", 0.9) * (margin + T("push", 0.005) * task.goal.margin(task.first.log_probs)[0]),
                stride,
                reply.gradient.ravel(),
            )

    def _step(self, need: float, stride: float, gradient: Floats) -> None:
        """Move each value by how much its gain for cost exceeds a rate. The rate is set to gain `need`."""
        ratio = np.abs(self.momentum) / np.where(self.momentum > 0, self.prices[1], self.prices[0])
        benign = self.task.image.ravel()
        ratio[benign == np.where(self.momentum > 0, 255, 0)] = 0
        active = np.flatnonzero(self.change)
        values = np.union1d(active, largest(ratio, int(T("fresh", 0.005) * ratio.size) + 8 + len(active) // 4))
        change, (down, up) = self.change[values], self.prices[:, values]
        rates = (ratio.max() + 1e-30) * np.geomspace(1, 3e-3, 64)[:, None]
        pull = self.momentum[values] / rates
        limit = T("limit", 2.0)
        rising = np.maximum(change + stride * np.clip(pull / up - 1, -limit, limit), 0)
        falling = np.minimum(change + stride * np.clip(pull / down + 1, -limit, limit), 0)
        moved = np.clip(
            np.where((change > 0) | ((change == 0) & (pull > 0)), rising, falling),
            -1.0 * benign[values],
            255 - benign[values],
        )
        mix = T("mix", 0.2)
        gains = np.maximum.accumulate((moved - change) @ (mix * gradient[values] + (1 - mix) * self.momentum[values]))
        place = np.interp(need, gains, np.arange(len(gains)))
        below, share = int(place), place % 1
        self.change[values] = (1 - share) * moved[below] + share * moved[min(below + 1, len(gains) - 1)]


def descend(task: Task, queries: int) -> Generator[Edits, Reply, tuple[Pixels | None, int]]:
    """The best success, and the queries spent. Leaves most of `queries` unspent if it has few moves."""
    room = np.stack([-1 * task.image.ravel().astype(int), 255 - task.image.ravel()]).clip(-96, 96)
    room = np.where(room == 0, [[-1], [1]], room)
    prices = np.stack([task.sensitivity.terms(slice(None), moves) / np.abs(moves) for moves in room])
    goals = [task.goal]
    if task.goal.target is None and queries >= 200:
        # The nearest rival is not always the cheapest to reach, so a few get a short trial.
        rivals = np.argsort(-np.where(task.goal.wanted, task.first.log_probs[0], -np.inf))[: task.goal.wanted.sum()]
        goals += [replace(task.goal, target=int(rival)) for rival in rivals[1 : T("rivals", 3)]]
    runs = [
        _Descent(task, goal, prices.astype(np.float32), *np.zeros((2, task.image.size), np.float32)) for goal in goals
    ]
    trial = min(T("trial", 25), queries // 4)
    for run in runs:
        yield from run.run(np.geomspace(_STRIDE, _STRIDE / 4, trial))
    run, spent = min(runs, key=lambda run: run.cost), len(runs) * trial
    few = np.count_nonzero(run.change) < T("few", 60) and run.best is not None
    steps = (queries - spent) // T("part", 6) if few else (queries - spent) * 3 // 4
    while True:
        yield from run.run(1 + T("stride", _STRIDE) * np.linspace(1, 0, max(steps, 10)) ** T("curve", 1.3))
        spent += max(steps, 10)
        if run.best is not None or spent >= task.budget:
            return run.best, spent
