"""The time and memory of a result that survives uploads, on large photos and on the same ones at 299 pixels."""

import argparse
import tempfile
from pathlib import Path

from cases import CASES
from clock import command, timed

import greedyfool
from greedyfool.core.images import read_image, resize, to_pil

line = argparse.ArgumentParser(description=__doc__)
line.add_argument("photos", nargs="+", type=Path)
case, flags = CASES["inception"], ("--size", 224, "--gradients", "--survive-upload", "--labels", "none")

for path in line.parse_args().photos:
    photo = read_image(path)
    small = resize(photo, (299, round(299 * photo.shape[1] / photo.shape[0])))
    greedyfool.attack(case.load(True), small, gradients=True)  # so that Python's times have no imports
    with tempfile.TemporaryDirectory() as scratch:
        to_pil(small).save(small_path := Path(scratch, "small.png"))
        for file, pixels in (small_path, small), (path, photo):
            whole, megabytes = command("attack", file, "--model", case.model, "--out", Path(scratch, file.stem), *flags)
            alone, result = timed(greedyfool.attack, case.load(True), pixels, gradients=True, survive_upload=True)
            print(f"{path.name} at {pixels.shape[1]} × {pixels.shape[0]}: {result.describe()};", end=" ")
            print(f"command {whole} s, {megabytes} MB; Python {alone:.1f} s; holds {result.uploads_held} of 10")
