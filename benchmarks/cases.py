"""The models and images that the benchmarks share, and the store of their results as pixel edits."""

import argparse
import csv
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from greedyfool.core.edits import Edits
from greedyfool.core.images import read_image
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job
from greedyfool.engine.view import View
from greedyfool.models.bundled import CIFAR10_CLASSES
from greedyfool.models.loading import load_model
from greedyfool.models.options import ModelOptions
from greedyfool.reproduction.stored import FOLDER, digest, with_change

MOBILENET = "timm:mobilenetv3_small_100.lamb_in1k"

_load = cache(load_model)


@dataclass(frozen=True)
class Case:
    model: str
    images: int
    targeted: bool = False

    @property
    def photos(self):
        return not self.model.startswith("cifar10")

    def load(self, gradients=False):
        return _load(self.model, ModelOptions(size=224 if self.photos else None), gradients)

    def jobs(self, data, model, tuning=False, count=None):
        """Correctly classified images in a fixed random order. Tuning draws from the other half of each set."""
        listed = _photos(data) if self.photos else _cifar10(data)
        order = np.random.default_rng(0).permutation(len(listed))
        jobs = []
        for number in np.array_split(order, 2)[int(tuning)]:
            path, label, target = listed[number]
            if model.answer([Edits.unchanged(model.prepare(read_image(path)))]).log_probs.argmax() == label:
                jobs.append(Job(path, label, target if self.targeted else None, len(jobs)))
            if len(jobs) == (count or self.images):
                break
        return jobs


CASES = {
    "densenet": Case("cifar10-densenet", 100),
    "densenet-targeted": Case("cifar10-densenet", 32, targeted=True),
    "inception": Case("timm:inception_v3.tv_in1k", 24),
    "resnet50": Case("timm:resnet50.a1_in1k", 12),
    "resnet50-targeted": Case("timm:resnet50.a1_in1k", 12, targeted=True),
    "vit": Case("hf:google/vit-base-patch16-224", 6),
    "mobilenet-targeted": Case(MOBILENET, 8, targeted=True),
    "small": Case("cifar10-small", 32),
    "small-targeted": Case("cifar10-small", 32, targeted=True),
    "mobilenet": Case(MOBILENET, 8),
}


def _cifar10(data):
    rng = np.random.default_rng(1)
    return [
        (path, label, (label + int(rng.integers(1, 10))) % 10)
        for label, name in enumerate(CIFAR10_CLASSES)
        for path in sorted((data / "cifar10" / name).glob("*.png"))
    ]


def _photos(data):
    with (data / "nips2017/labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [(data / "nips2017/images" / row["file"], int(row["label"]), int(row["target"])) for row in rows]


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder with cifar10/ and nips2017/")
    made.add_argument("--out", type=Path, default=Path("build/benchmarks"), help="where results are kept")
    made.add_argument("--images", type=int, help="only the first so many of each case")
    return made


def results_file(arguments, case, variant):
    """Those of `paper` are committed. The package holds the ones on the paper's networks, for `reproduce`."""
    if variant != "paper":
        return arguments.out / case / f"{variant}.jsonl"
    packaged = FOLDER / f"{case}.jsonl"
    return packaged if packaged.exists() else Path(__file__).with_name("baselines") / case / "paper.jsonl"


def run_case(arguments, case, variant, model, settings):
    """Add each result to the variant's file as it ends. Images that are in it already are left out."""
    path = results_file(arguments, case, variant)
    done = stored(path)
    jobs = CASES[case].jobs(arguments.data, CASES[case].load(), count=arguments.images)
    for job, result in run(model, [job for job in jobs if name_of(job) not in done], settings):
        store(path, job, result)
        print(case, variant, name_of(job), result.describe(), flush=True)
    return stored(path)


def pairs(arguments, case, rows):
    """The benign and the changed image of each stored success, by name."""
    model, found = CASES[case].load(), {}
    for name, row in rows.items():
        if row["status"] == "fooled":
            path = arguments.data / ("nips2017" if CASES[case].photos else "cifar10") / name
            benign = View(read_image(path), model, False).benign
            found[name] = benign, with_change(benign, row)
    return found


def name_of(job):
    return f"{job.image.parent.name}/{job.image.name}"


def stored(path):
    """Earlier results by image name."""
    rows = map(json.loads, path.read_text().splitlines()) if path.exists() else []
    return {row["image"]: row for row in rows}


def store(path, job, result):
    """Keep the change alone, so that the file holds no part of the image and any judge can score it later."""
    change = np.zeros(0, int) if result.image is None else (result.image.astype(int) - result.benign).ravel()
    indices = np.flatnonzero(change)
    row = {
        "image": name_of(job),
        "pixels": digest(read_image(job.image)),
        "target": job.target,
        "status": result.status,
        "queries": result.queries,
        "seconds": round(result.seconds, 2),
        "loss": result.mulfactor_loss,
        "visibility": result.visibility,
        "trace": [(queries, float(f"{loss:.5g}")) for queries, loss in result.trace],
        "indices": indices.tolist(),
        "changes": change[indices].tolist(),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(json.dumps(row, separators=(",", ":")), file=file)
