"""The way to the first success of the sparse search: how choosy to be about moves."""

import numpy as np

from greedyfool.attacks.search.market import Market
from greedyfool.attacks.search.pace import Pace
from greedyfool.attacks.search.tune import T
from greedyfool.attacks.task import Task


class Approach:
    """Buys the best few of the probes. Behind its schedule it lowers the rate, and then turns to larger atoms."""

    def __init__(self, task: Task, market: Market, pace: Pace) -> None:
        self._market, self._pace = market, pace
        self._deadline = T("hurry", 0.5) * task.budget
        # A success is wanted in about this many queries, but not at any price.
        self._patience = (T("pat", 80) if task.goal.target is None else 600) * task.image.size**0.25
        self._speed: float | None = None
        self._rounds_behind = 0

    def step(self, need: float, queries: int) -> None:
        market, spent = self._market, self._pace.spent
        required = need * queries / max(queries, min(self._deadline - spent, 5 * self._patience))
        due = max(required, need * queries / max(queries, self._patience - spent, spent / 3))
        hurried = self._speed is not None and self._speed < T("hur", 1.0) * required
        gained = taken = 0.0
        if market.rate:
            before = market.moves
            # Near the end a move must overshoot, or the image creeps up to the boundary and never crosses.
            _, gained = market.trade(
                need * (1.5 if required >= need else 1.05) + 0.02, market.rate, 4 * market.rate, hurried
            )
            taken = (market.moves - before) / queries
        self._speed = gained if self._speed is None else (self._speed + gained) / 2
        urgency = T("press", 0.4) * np.log(max(self._speed / due, 0.3))
        rate = market.rate * float(np.exp(min(1.5 * (taken - T("take", 0.07)), urgency, 0.3)))
        floor = (
            T("hfloor", 0.1) if hurried else T("floor", 0.4)
        ) * market.usual_rate  # below this a move adds more cost than it gains
        market.rate = max(rate, floor)
        self._rounds_behind = self._rounds_behind + 1 if self._speed < T("lag", 0.7) * required else 0
        if self._rounds_behind >= (2 if rate <= floor else 3):
            market.widen()
            self._rounds_behind = 0
