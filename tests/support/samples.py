"""Photos that scikit-image ships, and models small enough to reason about."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import greedyfool
from greedyfool.core.images import resize

BUNDLED = Path(greedyfool.__file__).parent / "models/bundled"


@cache
def photos(count=8, side=32):
    """Squares cut from real photos at seeded places."""
    rng = np.random.default_rng(0)
    wholes = [skimage.data.chelsea(), skimage.data.astronaut(), skimage.data.coffee(), skimage.data.rocket()]
    squares = []
    for number in range(count):
        whole, cut = wholes[number % 4], int(rng.integers(160, 290))
        top, left = (int(rng.integers(0, length - cut)) for length in whole.shape[:2])
        squares.append(resize(whole[top : top + cut, left : left + cut], (side, side)))
    return squares


@cache
def small():
    return greedyfool.load_model("cifar10-small")


def small_scores(images):
    """The bundled small network as a plain function, which gives log-probabilities."""
    return small().classify(list(images)).log_probs


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def class_folders(root, count):
    """Photos in folders named after what the small network calls them."""
    for number, (photo, scores) in enumerate(zip(photos(count), small_scores(photos(count)), strict=True)):
        save(root / small().classes.title(scores.argmax()) / f"{number}.png", photo)
    return root


def records(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def findings(folder):
    """All that a run found, for comparing two runs."""
    return [
        (
            r["number"],
            r["status"],
            r["queries"],
            r["mulfactor_loss"],
            r["adversarial"] and (folder / r["adversarial"]).read_bytes(),
        )
        for r in records(folder)
    ]


class Linear:
    """Two classes. Class 0 leads by `margin` on `image`, and each level moves the margin by its weight."""

    def __init__(self, image, margin=3.0, seed=0):
        self.image, self.margin, self.count = image, margin, 0
        self.weights = np.random.default_rng(seed).normal(0, 0.004, image.shape)

    def __call__(self, images):
        self.count += len(images)
        lead = self.margin + ((images - self.image.astype(float)) * self.weights).sum(axis=(1, 2, 3))
        return np.stack([lead - 50, np.full(len(images), -50.0)], axis=1)
