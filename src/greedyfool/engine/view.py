"""The image that an attack edits, and how an edit of it is lifted to the photo that is saved."""

from functools import lru_cache

import numpy as np
from PIL import Image

from greedyfool.core.arrays import Array, Floats, Pixels, to_pixels
from greedyfool.core.errors import ImageError
from greedyfool.core.images import with_channels
from greedyfool.core.threads import in_threads
from greedyfool.distances.mulfactor import MulFactorCost
from greedyfool.models.base import Model
from greedyfool.models.geometry import Geometry, Size

_DAMPING = 0.02  # keeps the lift from amplifying detail that the model's resize removes


class View:
    """The part of a photo that the model sees, at no more than the model's size. It is grey if the photo is."""

    def __init__(self, photo: Pixels, model: Model, full_size: bool) -> None:
        self._geometry = model.geometry
        photo = with_channels(photo, model.channels)
        canvas = model.geometry.canvas(photo)
        self.benign = photo if full_size else canvas
        self._canvas_size: Size = canvas.shape[:2]
        self._crop = model.geometry.window(self._canvas_size)
        self.small = self.benign.size < canvas.size  # edited whole, and enlarged for every query
        self.large = not self.small and self.benign.shape != canvas.shape
        surface = self.benign if self.small else canvas
        self._surface = surface[..., :1] if _is_grey(surface) and _is_grey(photo) else surface
        self._window = (slice(None), slice(None)) if self.small else self._crop
        self.pixels = np.ascontiguousarray(self._surface[self._window])

    def mulfactor_cost(self) -> MulFactorCost:
        return MulFactorCost.of(self._surface).within(self._window)

    def lift(self, edited: Pixels) -> Pixels:
        """The benign photo with this edit."""
        surface = self._surface.copy()
        surface[self._window] = edited
        if not self.large:
            return with_channels(surface, self.benign.shape[2])
        if np.array_equal(edited, self.pixels):
            return self.benign
        size = self.benign.shape[:2]
        down, across = (_sharpening(self._geometry, *lengths) for lengths in zip(size, self._canvas_size, strict=True))
        change = down @ np.moveaxis(surface.astype(np.float32) - self._surface, 2, 0) @ across.T
        lifted = np.empty_like(self.benign)
        planes = in_threads(lambda plane: np.rint(_scaled(plane, size)).astype(np.int16), change, most=2)
        for channel in range(lifted.shape[2]):
            lifted[..., channel] = (planes[channel % len(planes)] + self.benign[..., channel]).clip(0, 255)
        return lifted

    def pull_back(self, gradients: Floats) -> Floats:
        """From gradients at the model's input to gradients at the view."""
        if self.pixels.shape[2] < gradients.shape[3]:
            gradients = gradients.sum(axis=3, keepdims=True)
        if not self.small:
            return gradients
        height, width, channels = self.pixels.shape
        canvases = np.zeros((len(gradients), channels, *self._canvas_size), np.float32)
        canvases[(..., *self._crop)] = np.moveaxis(gradients, 3, 1)
        planes = [_scaled(plane, (height, width)) for plane in canvases.reshape(-1, *self._canvas_size)]
        area = self._canvas_size[0] * self._canvas_size[1] / (height * width)
        pulled: Floats = area * np.moveaxis(np.reshape(planes, (-1, channels, height, width)), 1, 3)
        return pulled

    def fitted(self, image: Pixels) -> Pixels:
        """Another tool's result as a whole file. It may be the model's crop, which a second resize would spoil."""
        image = with_channels(image, self.benign.shape[2])
        if image.shape == self.benign.shape:
            return image
        if image.shape != self.benign[self._crop].shape:
            raise ImageError("the ready-made image has neither the size of the original nor that of the model's input")
        whole = self.benign.copy()
        whole[self._crop] = image
        return whole


def _is_grey(image: Pixels) -> bool:
    return all(np.array_equal(image[..., 0], image[..., channel]) for channel in range(1, image.shape[2]))


def _scaled(plane: Array, size: Size) -> Floats:
    return np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BICUBIC))


@lru_cache(maxsize=8)
def _sharpening(geometry: Geometry, full: int, small: int) -> Floats:
    """Along one axis, undoes the blur of enlarging a change and then shrinking it as this model does."""
    impulses = to_pixels(64 + 160 * _scaled(np.eye(small, dtype=np.float32), (full, small)))
    blur = (geometry.resize(with_channels(impulses[..., None], 3), (small, small))[..., 0] - 64.0) / 160
    inverse = np.linalg.solve(blur.T @ blur + _DAMPING * np.eye(small), (1 + _DAMPING) * blur.T)
    return inverse.astype(np.float32)
