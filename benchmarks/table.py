"""Score the stored results with every judge, and print each case's tables: by visibility, and by MulFactorLoss."""

import numpy as np
from cases import CASES, name_of, pairs, parser, results_file, stored
from judges import butteraugli, colour_video_vdp
from peer_attacks import GRADIENT_BASED

import greedyfool
from greedyfool.core.statistics import geometric_mean
from greedyfool.core.words import number
from greedyfool.report.charts import drawing
from greedyfool.report.pages import with_interval

BY_VISIBILITY = "Fooled", "Invisible", "Median queries", "Mean", "Visibility", "Butteraugli", "90th", "ColorVideoVDP"
BY_LOSS = "Fooled", "Queries", "Gain", "Loss", "Butteraugli", "FLIP", "DSSIM"


def judged(benign, changed):
    score = greedyfool.score(benign, changed)
    return {
        "visibility": score["visibility"],
        "butteraugli": butteraugli(benign, changed),
        "vdp": colour_video_vdp(benign, changed) if arguments.vdp else np.inf,
        "loss": score["mulfactor_loss"],
        "flip": 1000 * score["flip"],
        "dssim": 1000 * (1 - score["ssim"]) / 2,
    }


def cells(rows, found, paper):
    """A row of each table. Gain is over the images that both fool. For a judge, a failure counts as worst."""
    scores = [judged(*pair) for pair in found.values()]

    def quantile(judge, share=0.5):
        with np.errstate(invalid="ignore"):
            value = np.quantile([score[judge] for score in scores] + [np.inf] * (len(rows) - len(found)), share)
        return number(float(value)) if np.isfinite(value) else "–"

    gains = [paper[image]["loss"] / rows[image]["loss"] for image in found if paper.get(image, {}).get("loss")]
    gain = with_interval(geometric_mean(gains).as_json()) if gains else "–"
    gain += f" on {len(gains)}" * (0 < len(gains) < len(rows))
    fooled, invisible = f"{len(found)} of {len(rows)}", str(sum(score["visibility"] <= 1 for score in scores))
    median, mean = (f"{middle([row['queries'] for row in rows.values()]):,.0f}" for middle in (np.median, np.mean))
    worst = quantile("butteraugli"), quantile("butteraugli", 0.9), quantile("vdp")
    return (
        [fooled, invisible, median, mean, quantile("visibility"), *worst],
        [fooled, mean, gain, *map(quantile, ("loss", "butteraugli", "flip", "dssim"))],
    )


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
command.add_argument("--vdp", action="store_true", help="judge with ColorVideoVDP too")
arguments = command.parse_args()
for case in arguments.cases:
    names = set(map(name_of, CASES[case].jobs(arguments.data, CASES[case].load(), count=arguments.images)))
    variants = ["paper", *sorted((path.stem for path in (arguments.out / case).glob("*.jsonl")), reverse=True)]
    results = {name: stored(results_file(arguments, case, name)) for name in variants}
    results = {name: {image: row for image, row in rows.items() if image in names} for name, rows in results.items()}
    results = {name: rows for name, rows in results.items() if rows}
    both = {name: cells(rows, pairs(arguments, case, rows), results.get("paper", {})) for name, rows in results.items()}
    for table, header in enumerate((BY_VISIBILITY, BY_LOSS)):
        lines = [[case, *header], ["---"] * (1 + len(header)), *([name, *both[name][table]] for name in both)]
        print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")
    whole = {
        name: rows for name, rows in results.items() if not any(word in name for word in ("grad", *GRADIENT_BASED))
    }
    plot(whole, arguments.out / f"{case}.png")
