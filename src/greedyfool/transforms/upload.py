"""What a site does to an uploaded photo: scale it, and save it again as JPEG."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Resampling

from greedyfool.core.arrays import Pixels
from greedyfool.core.images import resize, through_jpeg
from greedyfool.core.threads import in_threads
from greedyfool.transforms.base import outputs

# One upload. Whatever varies from one to the next is drawn from the generator.
Steps: TypeAlias = Callable[[Pixels, np.random.Generator], Pixels]

MARGIN = 1.0  # log-odds by which each rehearsed upload must be fooled, so that others are too
UNSEEN = 10  # uploads that measure a result's survival
_FILTERS = (Resampling.NEAREST, Resampling.BOX, Resampling.BILINEAR, Resampling.BICUBIC, Resampling.LANCZOS)
# Scale, filter and quality. Nearest and box alias differently at every scale, and undo the most results.
_REHEARSED = (
    (1.0, Resampling.BICUBIC, 75),
    (0.75, Resampling.BILINEAR, 75),
    (0.87, Resampling.NEAREST, 85),
    (0.78, Resampling.NEAREST, 90),
    (0.83, Resampling.BOX, 78),
    (0.93, Resampling.NEAREST, 80),
)
# A gradient's step goes well past the margin, so it needs fewer. A search from scores only just reaches it.
REHEARSED_WITH_GRADIENTS = 3


def _upload(image: Pixels, scale: float, resample: int, quality: int) -> Pixels:
    height, width = (max(1, round(scale * side)) for side in image.shape[:2])
    return through_jpeg(resize(image, (height, width), resample), quality)


def usual_upload(image: Pixels, rng: np.random.Generator) -> Pixels:
    return _upload(image, rng.uniform(0.75, 1), _FILTERS[rng.integers(len(_FILTERS))], int(rng.integers(75, 96)))


@dataclass(frozen=True)
class Upload:
    """As a transform, it gives the file as it is and after the few uploads that the search rehearses."""

    steps: Steps | None = None  # the user's own
    gradients: bool = False

    def __call__(self, image: Pixels) -> list[Pixels]:
        rehearsed = _REHEARSED[:REHEARSED_WITH_GRADIENTS] if self.gradients else _REHEARSED
        if self.steps is None:
            return [image, *self._each(lambda upload: _upload(image, *upload), rehearsed)]
        return [image, *self._each(lambda number: self._drawn(image, 0, number), range(len(rehearsed)))]

    def unseen(self, image: Pixels, seed: int, prepare: Callable[[Pixels], Pixels], most: int = UNSEEN) -> list[Pixels]:
        """The model's inputs after uploads that no search has met."""
        return self._each(lambda number: prepare(self._drawn(image, 1, seed, number)), range(min(most, UNSEEN)))

    def _drawn(self, image: Pixels, *seed: int) -> Pixels:
        steps = self.steps or usual_upload
        return outputs(lambda copy: steps(copy, np.random.default_rng(seed)), image)[0]

    def _each(self, make: Callable[[Any], Pixels], uploads: Iterable[Any]) -> list[Pixels]:
        """Two at a time, which halves the wait for a large photo. The user's own steps may not allow that."""
        return in_threads(make, uploads, most=2 if self.steps is None else 1)
