"""What an attack on one image found."""

import base64
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from PIL import Image

from greedyfool.core.arrays import Pixels
from greedyfool.core.errors import GreedyFoolError
from greedyfool.core.images import encode, magnified_difference, resize
from greedyfool.core.words import number


class Status(StrEnum):
    FOOLED = "fooled"
    ALREADY_MISCLASSIFIED = "already_misclassified"
    NOT_FOUND = "not_found"
    ERROR = "error"


@dataclass(kw_only=True)
class Outcome:
    """The facts about one attacked image, as they are stored."""

    status: Status
    label: int | None = None
    target: int | None = None
    predicted: int | None = None  # on the adversarial image if there is one, else on the benign one
    queries: int = 0
    gradient_queries: int = 0  # those of `queries` that also gave a gradient
    retries: int = 0
    seconds: float = 0.0
    mulfactor_loss: float | None = None
    cut_short: str | None = None  # "budget" or "time", if the search did not end by itself
    first_success: int | None = None  # queries spent by then
    trace: list[tuple[int, float]] = field(default_factory=list)  # queries, and the best loss by then
    before: list[tuple[int, float]] = field(default_factory=list)  # top classes and their probabilities
    after: list[tuple[int, float]] = field(default_factory=list)
    survives_jpeg: dict[str, bool] = field(default_factory=dict)  # by quality
    size: tuple[int, int] | None = None  # height and width of the saved images
    error: str | None = None


@dataclass(kw_only=True)
class Result(Outcome):
    """An outcome with its images."""

    benign: Pixels | None = field(default=None, repr=False)  # at the size that was attacked
    image: Pixels | None = field(default=None, repr=False)  # only if it fools the model
    attempt: Pixels | None = field(default=None, repr=False)  # the nearest miss of a failed search
    jpeg: bytes | None = field(default=None, repr=False)  # the file behind `image`, when it has to survive JPEG
    exception: GreedyFoolError | None = field(default=None, repr=False)  # behind `error`

    def describe(self) -> str:
        match self.status:
            case Status.FOOLED:
                return (
                    f"fooled: class {self.label} became {self.predicted} "
                    f"in {self.queries:,} queries, MulFactorLoss {number(self.mulfactor_loss)}"
                )
            case Status.ALREADY_MISCLASSIFIED:
                return f"already misclassified: class {self.label} is taken for {self.predicted}"
            case Status.NOT_FOUND:
                return f"not found within {self.queries:,} queries"
        return f"error: {self.error}"

    def __repr__(self) -> str:
        return f"<Result {self.describe()}>"

    def _repr_html_(self) -> str | None:
        """In a notebook: the original, the result and their magnified difference."""
        if self.benign is None or self.image is None:
            return None
        difference, factor = magnified_difference(self.benign, self.image)
        height, width = self.benign.shape[:2]
        size = (256, max(1, round(256 * width / height)))
        panels = [resize(panel, size, Image.Resampling.NEAREST) for panel in (self.benign, self.image, difference)]
        picture = base64.b64encode(encode(np.hstack(panels))).decode()
        return (
            f'<figure><img alt="Original, result and difference" src="data:image/png;base64,{picture}">'
            f"<figcaption>Original, result, difference × {factor}. {self.describe()}.</figcaption></figure>"
        )
