"""Results of the paper's method on its own networks, which take hours to make.

A line holds one result as the changed values alone, so the files contain no part of any image.
"""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from greedyfool.core.arrays import Pixels, to_pixels
from greedyfool.core.errors import ImageError
from greedyfool.core.results import Result, Status
from greedyfool.data.entries import Entry
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Settings
from greedyfool.engine.view import View
from greedyfool.models.base import Model

FOLDER = Path(__file__).parent


def digest(photo: Pixels) -> str:
    """Identifies an image, whatever its file's name and format."""
    return hashlib.sha256(photo.tobytes()).hexdigest()[:16]


def by_digest(entries: list[Entry]) -> dict[str, Entry]:
    found = {}
    for entry in entries:
        with suppress(ImageError):  # it has no stored result
            found[digest(entry.source.pixels())] = entry
    return found


def with_change(benign: Pixels, row: dict[str, Any]) -> Pixels:
    changed = benign.astype(int)
    changed.ravel()[row["indices"]] += np.array(row["changes"], int)
    return to_pixels(changed)


class StoredResults:
    """One file's results. Their images were drawn at random from those that the model gets right."""

    def __init__(self, name: str) -> None:
        rows = map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())
        self._rows = {row["pixels"]: row for row in rows}

    def named_alike(self, entries: list[Entry]) -> list[Entry]:
        """The entries whose file is named like a result's. It spares decoding every photo of a large folder."""
        names = {Path(row["image"]).stem for row in self._rows.values()}
        return [entry for entry in entries if Path(entry.source.path).stem in names]

    def among(self, found: dict[str, Entry]) -> list[Entry]:
        """The entries of `by_digest` that have a result, in the file's order, with its targets."""
        return [replace(found[key], target=row["target"]) for key, row in self._rows.items() if key in found]

    def confirmed(self, model: Model, settings: Settings, entry: Entry) -> Result | None:
        """The entry's result, if this model is fooled by it at the stored loss. Its time is unknown, and given as 0."""
        photo = entry.source.pixels()
        if (row := self._rows.get(digest(photo))) is None or row["target"] != entry.target:
            return None
        view = View(photo, model, full_size=False)
        if view.pixels.shape[2] != view.benign.shape[2]:
            return None  # the stored change may colour a grey photo, which no other method is allowed
        job = replace(entry.job(0), ready_made=with_change(view.benign, row))
        [(_, result)] = run(model, [job], settings)
        if result.status != Status.FOOLED or not math.isclose(result.mulfactor_loss or 0, row["loss"], rel_tol=1e-4):
            return None
        trace = [(queries, loss) for queries, loss in row["trace"]]
        first_invisible = trace[-1][0] if result.invisible else None
        counts = {"queries": row["queries"], "first_success": trace[0][0], "first_invisible": first_invisible}
        return replace(result, seconds=0.0, trace=trace, **counts)
