"""An attack of your own: `--method examples/my_attack.py:random_pixels`."""

import numpy as np

from greedyfool import Edits, Search, Task


def random_pixels(task: Task) -> Search:
    """Try 32 random pixels a round, and keep the one that helps most."""
    image, margin = task.image, task.goal.margin(task.first.log_probs)[0]
    height, width, channels = image.shape
    while True:
        edits = Edits.of_pixels(image, task.rng.integers(0, [width, height] + [256] * channels, (32, 2 + channels)))
        reply = yield edits
        if reply.fooled.any():
            return None  # the engine has kept the cheapest success
        margins = task.goal.margin(reply.log_probs)
        if margins.min() < margin:
            image, margin = edits.image(int(np.argmin(margins))), margins.min()
