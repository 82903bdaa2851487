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
        patience = (15 if task.goal.target is None else 50) * np.sqrt(task.image.size)
        self._horizon = min(T("hurry", 0.6) * task.budget, patience)  # queries by which to succeed
        self._speed: float | None = None
        self._rounds_behind = 0

    def step(self, need: float, queries: int) -> None:
        market = self._market
        due = need * min(1, queries / max(1, self._horizon - self._pace.spent))
        gained = taken = 0.0
        if market.rate:
            before = market.moves
            # Near the end a move must overshoot, or the image creeps up to the boundary and never crosses.
            _, gained = market.trade(need * (1.5 if due == need else 1.05) + 0.02, market.rate, 4 * market.rate)
            taken = (market.moves - before) / queries
        self._speed = gained if self._speed is None else (self._speed + gained) / 2
        urgency = T("press", 0.25) * np.log(max(self._speed / due, 0.3))
        rate = market.rate * float(np.exp(min(1.5 * (taken - T("take", 0.07)), urgency, 0.3)))
        floor = T("floor", 0.4) * market.usual_rate  # below this a move adds more cost than it gains
        market.rate = max(rate, floor)
        self._rounds_behind = self._rounds_behind + 1 if self._speed < 0.6 * due else 0
        if self._rounds_behind >= (2 if rate <= floor else 4):
            market.prospects.widest, self._rounds_behind = min(2 * market.prospects.widest, 64), 0
