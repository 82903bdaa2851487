"""The radius of the next round: held at the line, or following the decision boundary."""

import math

import numpy as np

from greedyfool.attacks.smooth.ascent import Round
from greedyfool.attacks.smooth.parameters import SmoothParameters
from greedyfool.attacks.task import Task
from greedyfool.core.results import VISIBLE


class RadiusSchedule:
    def __init__(self, task: Task, parameters: SmoothParameters, thumbnail: bool, hold: bool) -> None:
        """`hold` keeps the radius under the line until the effort is spent."""
        self._task, self._parameters = task, parameters
        self.effort: float = parameters.gradient_effort
        if not task.gradients:
            self.effort = parameters.effort[not thumbnail]
        if task.goal.target is not None and (task.lossy or not task.gradients):
            self.effort *= parameters.targeted_effort
        self.effort *= parameters.lossy_effort if task.lossy else 1
        self.held_until = hold * min(self.effort, (1 - parameters.fallback_share) * task.budget)
        self.deadline = task.budget if task.spend_all else min(task.budget, parameters.patience * self.effort)
        self._whole_margin = max(float(task.goal.margin(task.first.log_probs)[0]) + task.safety, 1e-6)

    @property
    def holding(self) -> bool:
        return self._task.spent < self.held_until

    def next(self, radius: float, first_radius: float, latest: Round, queries: int) -> float:
        """`latest` is the round that has just taken `queries` at this radius."""
        task, parameters = self._task, self._parameters
        last_radius = VISIBLE * parameters.last_radius
        growth, ceiling = self._towards_boundary(latest, queries, radius > last_radius), parameters.largest_radius
        if self.holding and latest.off_plateau is None:
            risen = min(1, task.spent / (parameters.rise_share * self.held_until))
            ceiling = max(radius, last_radius * (first_radius / last_radius) ** (1 - risen))
        elif not self.holding and task.best == math.inf:
            # Reach a success by the deadline, however visible.
            left = self.deadline - task.spent
            rounds_left = max(1, min(left // task.look_cost, max(parameters.last_looks, left / queries)))
            growth = max(growth, math.log(ceiling / radius) / rounds_left**parameters.delay)
        return max(min(radius * math.exp(growth), ceiling), parameters.least_radius)

    def _towards_boundary(self, latest: Round, queries: int, over_the_line: bool) -> float:
        """As a logarithm. For a linear model, the margin falls by its whole as the radius grows by its whole."""
        parameters = self._parameters
        if latest.off_plateau is not None:
            return parameters.fastest_shrink * (0.5 - latest.off_plateau)
        # Only coarse scores take a held radius over the line. It comes back as fast as they still show slopes.
        need = latest.margin - parameters.plateau_margin * (self.holding and over_the_line)
        least = parameters.slowest_growth if need >= 0 else -parameters.fastest_shrink
        most = math.log(2) * queries / (parameters.doubling_share * self.effort)
        return float(np.clip(parameters.tracking * need / self._whole_margin, least, max(most, least)))
