"""Each claim of the paper beside our result."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from greedyfool.core.files import write_file, write_json
from greedyfool.core.results import Status
from greedyfool.core.statistics import share
from greedyfool.core.words import counted, number
from greedyfool.distances.measures import TITLES
from greedyfool.report.comparison import Comparison
from greedyfool.report.pages import percent, render, with_interval
from greedyfool.reproduction.experiments import OURS, Reproduction
from greedyfool.reproduction.illustrations import jnd_chart, patches
from greedyfool.reproduction.people import Agreement
from greedyfool.storage.records import Record, Run

PAGE = "report.html"
_UNSETTLED = "not settled"
_NEARLY_ALL = 0.99  # a rate whose interval lies above this counts as 100%
_PAPER_SECONDS = {"untargeted": ("DenseNet", 38.44), "photos": ("Inception V3", 94.62)}


@dataclass(frozen=True)
class Claim:
    item: str
    claim: str
    result: str = "Its runs are not finished, or its images were not given."
    verdict: str = "not measured"
    exhibits: dict[str, Any] = field(default_factory=dict)  # a chart, panels, tables or pictures


def write_page(reproduction: Reproduction, people: Agreement | None) -> list[Claim]:
    classes, photos = (_comparison(reproduction.finished(group)) for group in ("classes", "photos"))
    claims = [
        *_illustrations(),
        _lowest_loss(
            "Figure 4, Table 1",
            "On ImageNet, GreedyFool has a lower loss than L-BFGS, FGSM and Color-and-Edge-Aware.",
            photos,
        ),
        _lowest_loss("Figure 5, Table 2", "On CIFAR-10, GreedyFool has a lower loss than One-pixel and PSD.", classes),
        _norms(classes),
        Claim(
            "Figure 6", "People score GreedyFool as least visible.", "This needs participants: see greedyfool study."
        ),
        _people(people),
        _success(reproduction),
        _time(reproduction),
    ]
    write_file(
        reproduction.out / PAGE,
        render("reproduction.html", claims=claims, size=reproduction.size, name=reproduction.size_name),
    )
    write_json(
        reproduction.out / "claims.json", [vars(claim) | {"exhibits": claim.exhibits.get("tables")} for claim in claims]
    )
    return claims


def _comparison(runs: dict[str, list[Run]] | None) -> Comparison | None:
    return None if runs is None else Comparison({method: run for method, [run] in runs.items()})


def _verdict(holds: bool) -> str:
    return "holds" if holds else "does not hold"


def _all_above(bar: float, estimates: list[dict[str, float | None] | None]) -> str:
    """The verdict on a claim that each of these figures exceeds `bar`, from their intervals."""
    intervals = [(each["low"], each["high"]) if each else (None, None) for each in estimates]
    if any(high is not None and high < bar for _, high in intervals):
        return _verdict(False)
    return _verdict(True) if all(low is not None and low > bar for low, _ in intervals) else _UNSETTLED


def _people(agreement: Agreement | None) -> Claim:
    claim = Claim(
        "People", "MulFactorLoss follows people better than L0, L2 and L∞.", "This needs a study's data: see --people."
    )
    if agreement is None:
        return claim
    leads = {name: agreement.lead("mulfactor_loss", name).as_json() for name in ("l0", "l2", "linf")}
    table = [["Measure", "Spearman's correlation with the share who noticed"]]
    table += [[title, with_interval(agreement.correlation(name).as_json())] for name, title in TITLES.items()]
    listed = "; ".join(f"{TITLES[name]} {with_interval(lead)}" for name, lead in leads.items())
    result = (
        f"On the study of Göpfert and others (2019), its correlation less that of each norm is: {listed}. "
        "That is one study, of dense changes, and MulFactorLoss was made for sparse ones."
    )
    return replace(claim, result=result, verdict=_all_above(0, list(leads.values())), exhibits={"tables": [table]})


def _illustrations() -> list[Claim]:
    places, colours = patches()
    smooth, textured = places
    order = [panel.title for panel in sorted(colours, key=lambda panel: -panel.visibility)]
    return [
        Claim(
            "Figure 1",
            "JND depends on the background's luminance.",
            "The curve is drawn from its equation.",
            "a definition",
            {"chart": jnd_chart()},
        ),
        Claim(
            "Figure 2",
            "Texture hides a 3 × 3 patch of magnitude 100.",
            f"MulFactorLoss is {number(smooth.loss / textured.loss)} times as high in the smooth place. "
            f"In visibility, which decides, the ratio is {number(smooth.visibility / textured.visibility)}.",
            _verdict(smooth.visibility > textured.visibility),
            {"panels": places},
        ),
        Claim(
            "Figure 3",
            "The same change shows most in green and least in blue.",
            f"MulFactorLoss says so by its weights. Visibility, which decides, ranks them {', '.join(order)}.",
            _verdict(order == ["green", "red", "blue"]),
            {"panels": colours},
        ),
    ]


def _lowest_loss(item: str, claim: str, comparison: Comparison | None) -> Claim:
    if comparison is None:
        return Claim(item, claim)
    others = comparison.summary["runs"][1:]
    ratios = {run["name"]: run["paired"]["mulfactor_loss"] for run in others}
    verdict = _all_above(1, [ratio for name, ratio in ratios.items() if name not in OURS])
    listed = "; ".join(f"{run['name']} {with_interval(ratios[run['name']])} on {run['both_fooled']}" for run in others)
    timed = all(record.seconds for record in comparison.records["paper"])  # a stored result has no time
    table = [row for row in comparison.table() if timed or not row[0].startswith("Seconds")]
    exhibits = {"tables": [table], "names": list(comparison.runs), "pictures": comparison.picture_rows(10)}
    return Claim(
        item, claim, f"Loss over that of the paper's method, on the images that both fool: {listed}.", verdict, exhibits
    )


def _norms(comparison: Comparison | None) -> Claim:
    claim = Claim("Table 3", "L0, L2 and L∞ rank GreedyFool's results differently from MulFactorLoss.")
    if comparison is None:
        return claim
    keys = ("mulfactor_loss", "l0", "l2", "linf")
    records = [record for record in comparison.records["paper"] if record.status == Status.FOOLED]
    title = comparison.runs["paper"].classes.title
    table = [["Image", *(TITLES[key] for key in keys)]]
    table += [[title(record.label or 0), *(number(getattr(record, key)) for key in keys)] for record in records]
    pairs = list(combinations(records, 2))
    reversed_pairs = {
        key: sum(
            (getattr(a, key) - getattr(b, key)) * (getattr(a, keys[0]) - getattr(b, keys[0])) < 0 for a, b in pairs
        )
        for key in keys[1:]
    }
    listed = ", ".join(f"{TITLES[key]} {count}" for key, count in reversed_pairs.items())
    verdict = _verdict(True) if all(reversed_pairs.values()) else _UNSETTLED  # more images may show such a pair
    result = f"Pairs of results, out of {len(pairs)}, that a norm orders the other way: {listed}."
    return replace(claim, result=result, verdict=verdict, exhibits={"tables": [table]})


def _attacked(runs: list[Run]) -> list[Record]:
    """An error counts as a failure."""
    return [record for run in runs for record in run.records() if record.status != Status.ALREADY_MISCLASSIFIED]


def _success(reproduction: Reproduction) -> Claim:
    claim = Claim("Success", "GreedyFool fools 100% of 1,000 images, untargeted and targeted.")
    table, results, rates = [["Attack", "Fooled", "Rate", "Mean queries"]], [], []
    for group in ("untargeted", "targeted"):
        if (runs := reproduction.finished(group)) is None:
            return claim
        for method, parts in runs.items():
            if not (records := _attacked(parts)):
                return claim
            fooled = sum(record.status == Status.FOOLED for record in records)
            rate, queries = (
                share(fooled, len(records)).as_json(),
                float(np.mean([record.queries for record in records])),
            )
            table.append(
                [f"{method}, {group}", f"{fooled:,} of {len(records):,}", with_interval(rate, percent), number(queries)]
            )
            results.append(" fools ".join(table[-1][:2]))
            if method == "paper":  # a failure under this size's smaller budget says nothing about the claim
                rates.append(None if reproduction.size.budget and fooled < len(records) else rate)
    verdict = _all_above(_NEARLY_ALL, rates)
    return replace(claim, result="; ".join(results) + ".", verdict=verdict, exhibits={"tables": [table]})


def _time(reproduction: Reproduction) -> Claim:
    stated = " and ".join(f"{seconds} s on {network}" for network, seconds in _PAPER_SECONDS.values())
    claim = Claim("Time", f"An image takes {stated}, on a GTX 1060.")
    results = []
    for group in _PAPER_SECONDS:
        runs = reproduction.finished(group) or {}
        for method in ("paper", *OURS):
            if records := [record for record in _attacked(runs.get(method, [])) if record.seconds]:  # else stored
                model = runs[method][0].manifest.model
                seconds = number(float(np.mean([record.seconds for record in records])))
                results.append(f"{method} {seconds} s on {model['name']} ({counted(len(records), 'image')})")
    return replace(claim, result="; ".join(results) + ".", verdict="other hardware") if results else claim
