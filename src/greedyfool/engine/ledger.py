"""The best successes of one search, and its nearest miss."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from greedyfool.core.arrays import Pixels
from greedyfool.core.edits import Edits

_WORTH_KEEPING = 0.98  # a success replaces the one before unless it is this much cheaper


@dataclass(frozen=True)
class Success:
    view: Pixels
    cost: float  # by the attack's own measure


class Ledger:
    def __init__(self) -> None:
        self.successes: deque[Success] = deque(maxlen=32)  # the cheapest last; the others serve if it does not hold
        self.trace: list[tuple[int, float]] = []
        self._milestone = np.inf
        self._provisional = False
        self._miss: tuple[float, Edits] | None = None

    @property
    def best_cost(self) -> float:
        return self.successes[-1].cost if self.successes else np.inf

    def add_success(self, success: Success, queries: int, loss: float) -> None:
        if self._provisional:
            self.successes.pop()
            self.trace.pop()
        self.successes.append(success)
        self.trace.append((queries, loss))
        self._provisional = success.cost > _WORTH_KEEPING * self._milestone
        if not self._provisional:
            self._milestone = success.cost

    def add_miss(self, edit: Edits, margin: float) -> None:
        if self._miss is None or margin < self._miss[0]:
            self._miss = margin, edit

    def nearest_miss(self) -> Pixels | None:
        return None if self._miss is None else self._miss[1].image(0)

    def candidates(self) -> list[Success]:
        """The cheapest success, then ever older and safer ones."""
        count = len(self.successes)
        steps_back = sorted({min(2**power, count) for power in range(6)}) if count else []
        return [self.successes[-back] for back in steps_back]
