"""The one-pixel attack (Su et al., 2019)."""

from greedyfool.attacks.evolution import PixelEvolution
from greedyfool.attacks.task import Search, Task
from greedyfool.core.edits import Edits


def one_pixel(task: Task, *, pixels: int = 1, population: int = 400, generations: int = 100) -> Search:
    """Evolve a few pixels on the class probability alone, until some member fools the model."""
    evolution = PixelEvolution(task, population, pixels)
    for _ in range(generations):
        reply = yield Edits.of_pixels(task.image, evolution.ask())
        if reply.fooled.any():
            break
        evolution.tell(task.goal.progress(reply.log_probs))
    return None
