"""Score the stored results with every judge, print a table for each case, and plot loss and success against queries."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cases import BASELINES, CASES, name_of, parser, stored

import greedyfool
from greedyfool.core.images import read_image, to_pil
from greedyfool.core.statistics import geometric_mean
from greedyfool.core.words import number
from greedyfool.report.charts import drawing
from greedyfool.report.pages import with_interval

HEADER = ["Method", "Fooled", "Queries", "Gain", "Loss", "Butteraugli", "FLIP", "DSSIM", "CIEDE2000", "PSNR"]


def butteraugli(benign, changed):
    """Needs butteraugli_main, from Debian's libjxl-devtools."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("benign.ppm", "changed.ppm")]
        for file, pixels in zip(files, (benign, changed), strict=True):
            to_pil(pixels).save(file)
        return float(subprocess.check_output(["butteraugli_main", *files], stderr=subprocess.DEVNULL).split()[0])


def judged(benign, row):
    changed = benign.astype(int)
    changed.ravel()[row["indices"]] += row["changes"]
    score = greedyfool.score(benign, changed := changed.astype(np.uint8))
    averages = [1000 * score["flip"], 1000 * (1 - score["ssim"]) / 2, score["ciede2000"], score["psnr"]]
    return [score["mulfactor_loss"], butteraugli(benign, changed), *averages]


def table_row(name, rows, paper, canvases):
    """Gain is over the images that both fool. The judges are medians over all images, a failure counting as worst."""
    fooled = {image: row for image, row in rows.items() if row["status"] == "fooled"}
    gains = [paper[image]["loss"] / row["loss"] for image, row in fooled.items() if paper.get(image, {}).get("loss")]
    gain = (
        with_interval(geometric_mean(gains).as_json()) + f" on {len(gains)}" * (len(gains) < len(rows))
        if gains
        else "–"
    )
    failures = [[np.inf] * 5 + [-np.inf]] * (len(rows) - len(fooled))
    medians = np.median([judged(canvases[image], row) for image, row in fooled.items()] + failures, axis=0)
    queries = np.mean([row["queries"] for row in rows.values()])
    cells = [number(float(value)) if np.isfinite(value) else "–" for value in medians]
    return [name, f"{len(fooled)} of {len(rows)}", number(float(queries)), "1" if name == "paper" else gain, *cells]


def plot(results, path):
    queries = np.geomspace(10, 20_000, 120)
    with drawing(10, 3.8) as figure:
        success, loss = figure.subplots(1, 2)
        for name, rows in results.items():
            best = [
                [min((c for q, c in row["trace"] if q <= n), default=np.inf) for n in queries] for row in rows.values()
            ]
            success.plot(queries, np.isfinite(best).mean(axis=0), label=name, linewidth=2)
            loss.plot(queries, np.median(best, axis=0), linewidth=2)
        success.set(xscale="log", xlabel="Queries", ylabel="Share fooled")
        loss.set(xscale="log", yscale="log", xlabel="Queries", ylabel="Median MulFactorLoss")
        for axis in (success.xaxis, loss.xaxis, loss.yaxis):
            axis.set_major_formatter(lambda value, _: number(value))
            axis.set_minor_formatter("")
        figure.legend(loc="outside right center")
        figure.savefig(path, dpi=100)


command = parser(__doc__)
command.add_argument("cases", nargs="+", choices=CASES)
arguments = command.parse_args()
for case in arguments.cases:
    model = CASES[case].load()
    jobs = CASES[case].jobs(arguments.data, model, count=arguments.images)
    canvases = {name_of(job): model.geometry.canvas(read_image(job.image)) for job in jobs}
    paths = [BASELINES / case / "paper.jsonl", *sorted((arguments.out / case).glob("*.jsonl"), reverse=True)]
    results = {path.stem: {image: row for image, row in stored(path).items() if image in canvases} for path in paths}
    results = {name: rows for name, rows in results.items() if rows}
    rows = [table_row(name, rows, results.get("paper", {}), canvases) for name, rows in results.items()]
    print(f"\n{case}\n", *(f"| {' | '.join(row)} |" for row in (HEADER, ["---"] * len(HEADER), *rows)), sep="\n")
    whole = {name: rows for name, rows in results.items() if not any(word in name for word in ("grad", "FMN", "PerC"))}
    plot(whole, arguments.out / f"{case}.png")
