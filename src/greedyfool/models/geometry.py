"""A model's own resize and crop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from greedyfool.core.arrays import Pixels
from greedyfool.core.errors import ImageError
from greedyfool.core.images import MAX_PIXELS, resize

Size = tuple[int, int]  # height, width


@dataclass(frozen=True)
class Geometry:
    """Scale a photo to its *canvas*, on which a second resize would do nothing, then crop the centre."""

    crop: Size | None = None  # None: the model takes each image at its own size
    scale: int | Size | None = None  # the canvas's shorter side, or its whole size; None: the crop's size
    resize: Callable[[Pixels, Size], Pixels] = resize
    round_offset: Callable[[float], int] = round  # libraries differ on where an odd pixel of the crop goes

    def canvas_size(self, size: Size) -> Size:
        if not isinstance(self.scale, int):
            return self.scale or self.crop or size
        longer = int(self.scale * max(size) / min(size))
        if longer * self.scale > MAX_PIXELS:
            raise ImageError(f"{size[1]} × {size[0]} is too narrow to scale to this model's size")
        return (self.scale, longer) if size[0] <= size[1] else (longer, self.scale)

    def canvas(self, photo: Pixels) -> Pixels:
        size = self.canvas_size(photo.shape[:2])
        return photo if size == photo.shape[:2] else self.resize(photo, size)

    def window(self, canvas: Size) -> tuple[slice, slice]:
        height, width = self.crop or canvas
        top, left = self.round_offset((canvas[0] - height) / 2), self.round_offset((canvas[1] - width) / 2)
        return slice(top, top + height), slice(left, left + width)

    def model_input(self, photo: Pixels) -> Pixels:
        canvas = self.canvas(photo)
        return np.ascontiguousarray(canvas[self.window(canvas.shape[:2])])

    def describe(self) -> str:
        if self.crop is None:
            return "each image at its own size"
        crop = f"{self.crop[1]} × {self.crop[0]}"
        if isinstance(self.scale, int):
            return f"shorter side scaled to {self.scale}, centre {crop}"
        if self.scale in (None, self.crop):
            return f"scaled to {crop}"
        return f"scaled to {self.scale[1]} × {self.scale[0]}, centre {crop}"
