"""Visibility: how far a change is from the line, 1, below which people do not notice it.

The map is the greater of two: a model of early vision that is fitted to Butteraugli, and mottle, which that one misses.
Up to the line, visibility is the map's peak. Past it, a change that shows over a large area is found sooner:

    visibility³ = peak³ + sum over the image of (map − 1)₊³, in square degrees

>>> benign = np.full((32, 32, 3), 128, np.uint8)
>>> changed = benign.copy()
>>> changed[16, 16, 1] += 2
>>> Visibility(benign)(changed) < 1
True
>>> changed[16, 16, 1] += 100
>>> Visibility(benign)(changed) > 1
True
"""

from functools import cached_property

import numpy as np

from greedyfool.core.arrays import Array, Floats, Ints, Pixels
from greedyfool.core.edits import Edits
from greedyfool.core.results import VISIBLE
from greedyfool.core.threads import in_threads
from greedyfool.distances.base import Distance
from greedyfool.distances.colour import power
from greedyfool.distances.filters import Tile, changed_tiles
from greedyfool.distances.mottle import colours, mottle
from greedyfool.distances.vision import CELL, HALO, VISION, strength

_SQUARE_DEGREE = (40 / CELL) ** 2  # cells, on a desktop screen at arm's length
_FIELD = 8**2  # square degrees; a larger image is not taken in at one look, so it counts by its mean
_NEAR_PEAK = 5  # the exponent by which a place counts as near the peak
_SPREAD = 1 / 12  # the power of their area by which Butteraugli's peak outgrows ours, on results at 224 pixels
_PAST_LINE = 3  # the usual exponent of probability summation over space
_TILE = 640
_SMALL = 64  # up to this side, a call costs more than its arithmetic, so images are measured together
_TOGETHER = 32


class Visibility(Distance):
    """The visibility of changes to one benign image, seen at one image pixel to one screen pixel.

    A changed image has the benign one's shape, and holds 8-bit levels or unrounded ones.
    """

    def __call__(self, changed: Array) -> float:
        return _overall(self._cells(changed))

    def map(self, changed: Array) -> Floats:
        """How strongly the change shows at each pixel, as height × width. It is even over each 2 × 2 cell."""
        height, width, _ = self.benign.shape
        return self._cells(changed).repeat(CELL, axis=1).repeat(CELL, axis=0)[:height, :width]

    def nearest(self, edits: Edits, rows: Ints) -> tuple[int, float]:
        if len(rows) > 2 and max(self.benign.shape[:2]) <= _SMALL:
            parts = np.split(rows, range(_TOGETHER, len(rows), _TOGETHER))
            batches = (self._whole.strengths(np.stack([edits.image(row) for row in part])) for part in parts)
            rows = rows[[np.argmin([_overall(cells * spread(cells)) for batch in batches for cells in batch])]]
        return super().nearest(edits, rows)

    def _cells(self, changed: Array) -> Floats:
        """Tiles bound the memory, so only an image of one tile keeps what it knows of the benign one."""
        cells = np.zeros(self.benign[::CELL, ::CELL].shape[:2], np.float32)

        def fill(windows: Tile) -> None:
            place, outer, inner = windows
            tile = self._whole if max(self.benign.shape[:2]) <= _TILE else _BenignTile(self.benign[outer])
            target, source = (tuple(slice(s.start // CELL, s.stop // CELL) for s in spans) for spans in (place, inner))
            cells[target] = tile.strengths(changed[outer][None])[0][source]

        in_threads(fill, changed_tiles(self.benign, changed, _TILE, HALO), most=4)
        cells *= spread(cells)
        return cells

    @cached_property
    def _whole(self) -> "_BenignTile":
        return _BenignTile(self.benign)


class _BenignTile:
    def __init__(self, benign: Pixels) -> None:
        cones = VISION.cones(benign[None])
        bands = VISION.bands(cones)
        self._textures = VISION.textures(bands)
        self._weights = VISION.weights(self._textures)
        self._responses = VISION.responses(bands)
        self._colours = colours(cones)

    def strengths(self, batch: Array) -> Floats:
        cones = VISION.cones(batch)
        fitted = strength(VISION.differences(self._responses, VISION.responses(VISION.bands(cones))), self._weights)
        return np.maximum(fitted, mottle(self._colours, colours(cones), self._textures[0]))


def spread(cells: Floats) -> float:
    """The factor by which a change shows more for being near its peak at many places: 1 for a speck, 1.4 at most."""
    peak = cells.max()
    area = _square_degrees(power(cells[cells > peak / 2] / peak, _NEAR_PEAK), cells.size)
    return float((1 + area) ** _SPREAD)


def _overall(cells: Floats) -> float:
    peak = float(cells.max())
    if peak <= VISIBLE:
        return peak
    excess = _square_degrees(power(cells[cells > VISIBLE] - VISIBLE, _PAST_LINE), cells.size)
    return float((peak**_PAST_LINE + excess) ** (1 / _PAST_LINE))


def _square_degrees(values: Floats, cells: int) -> float:
    """The integral of values at some of an image's cells."""
    return float(values.sum(dtype=float)) * min(1 / _SQUARE_DEGREE, _FIELD / cells)
