"""Differential evolution over pixels, shared by the paper's method and the one-pixel attack."""

import numpy as np

from greedyfool.attacks.task import Task
from greedyfool.core.arrays import Floats


class PixelEvolution:
    """DE/rand/1 without crossover, by ask and tell. A member is x, y and a colour, for each of its pixels."""

    def __init__(self, task: Task, population: int, pixels: int = 1) -> None:
        height, width, channels = task.image.shape
        self._rng = task.rng
        self._upper = np.tile([width - 1, height - 1] + [255] * channels, pixels)
        places = task.rng.integers(0, [width, height], (population, pixels, 2))
        colours = task.rng.normal(128, 127, (population, pixels, channels)).clip(0, 255)
        self._members = self._children = np.concatenate([places, colours], axis=2).reshape(population, -1)
        self._fitness = np.full(population, -np.inf)

    def ask(self) -> Floats:
        return self._children

    def tell(self, fitness: Floats) -> None:
        better = fitness > self._fitness
        self._members = np.where(better[:, None], self._children, self._members)
        self._fitness = np.where(better, fitness, self._fitness)
        size = len(self._members)
        a, b, c = self._members[self._rng.random((size, size)).argpartition(range(3), axis=1)[:, :3].T]
        self._children = np.clip(a + 0.5 * (b - c), 0, self._upper)
