"""Which of some paired runs won, in a sentence, and whether a later one is worse than the first."""

import math
from typing import NamedTuple

import numpy as np

from greedyfool.attacks import METHODS
from greedyfool.audits.gate import Verdict
from greedyfool.audits.pairing import Difference, Pairing
from greedyfool.core.results import Status
from greedyfool.core.words import counted, number
from greedyfool.report.pages import whole_percent


class Point(NamedTuple):
    """One figure of a run against another's."""

    sign: int  # 1 if it is clearly better, -1 if clearly worse
    text: str


def model_points(pairing: Pairing, name: str, other: str) -> list[Point]:
    """A better model is right more often, and takes a more visible change to fool."""
    right = "is right" if pairing.labelled else "keeps its answer"
    held = _shares(
        pairing, name, other, "attacked_accuracy", f"{right} on {{}} under changes that people do not notice"
    )
    clean = _shares(pairing, name, other, "clean_accuracy", "is right on {} untouched")
    visibility = pairing.ratio(name, other, "visibility")
    harder = Point(
        visibility.sign,
        _by_image(visibility, "is fooled by a less visible change", "takes a more visible change to fool"),
    )
    return [held, *([clean] if pairing.labelled else []), harder]


def attack_points(pairing: Pairing, name: str, other: str) -> list[Point]:
    """A better attack fools the model more often and less visibly. Queries decide only between equals."""
    visibility, queries = (pairing.ratio(name, other, measure) for measure in ("visibility", "queries"))
    points = [
        _shares(pairing, name, other, "attacked_accuracy", "fools the model invisibly on {}", fooling=True),
        _shares(pairing, name, other, "accuracy_under_any_change", "finds a change for {}", fooling=True),
        Point(
            -visibility.sign,
            _by_image(visibility, "finds a less visible change", "finds a more visible change or none"),
        ),
    ]
    # Images from another tool are only checked here, so their queries are not that tool's.
    searched = all(pairing.runs[each].manifest.settings["method"] in METHODS for each in (name, other))
    if any(point.sign for point in points) or not searched:
        return points
    return [*points, Point(-queries.sign, _by_image(queries, "does as well in fewer queries", "takes more queries"))]


def _shares(pairing: Pairing, name: str, other: str, figure: str, words: str, fooling: bool = False) -> Point:
    flags = [pairing.right(each, figure) for each in (name, other)]
    if fooling:
        attacked = pairing.right(name, "clean_accuracy")
        flags = [~each[attacked] for each in flags]
    ours, theirs = (whole_percent(float(each.mean()) if each.size else 0) for each in flags)
    sign = pairing.accuracy_difference(name, other, figure).sign
    return Point(-sign if fooling else sign, f"{words.format(f'{ours} of the photos')} (against {theirs})")


def _by_image(ratio: Difference, lower: str, higher: str) -> str:
    if not ratio.higher + ratio.lower:
        return "does the same on every photo"
    words, count = (higher, ratio.higher) if ratio.higher > ratio.lower else (lower, ratio.lower)
    value = float(f"{ratio.estimate.value:.2g}")
    typical = f" (typically {number(value)} times the other's)" if 0 < value < math.inf and value != 1 else ""
    return f"{words} on {count:,} of the {counted(ratio.higher + ratio.lower, 'photo')} where they differ{typical}"


def winner(pairing: Pairing) -> tuple[str | None, str]:
    """The run that is clearly better than every other, if there is one, and the sentence that says so."""
    attacks = pairing.one_model
    points_of = attack_points if attacks else model_points
    points = {(a, b): points_of(pairing, a, b) for a in pairing.runs for b in pairing.runs if a != b}
    beaten = {a: [b for b in pairing.runs if a != b and _beats(points[a, b])] for a in pairing.runs}

    def standing(name: str) -> tuple[float, ...]:
        visibility = pairing.least(name, "visibility")
        figures = float(pairing.right(name, "attacked_accuracy").mean()), float(np.median(visibility))
        return len(beaten[name]), *(-figure if attacks else figure for figure in figures)

    leader, *others = sorted(pairing.runs, key=standing, reverse=True)
    rival = next((name for name in others if name not in beaten[leader]), others[0])
    better, worse = ([point.text for point in points[leader, rival] if point.sign == sign] for sign in (1, -1))
    photos = counted(pairing.images, "photo")
    if rival in beaten[leader]:
        kind, against = "attack" if attacks else "model", f"against {rival}, " * (len(others) > 1)
        compared = "stronger" if attacks else "better"
        return (
            leader,
            f"{leader} is a {compared} {kind} than {_listed(others)} on {photos}: {against}it {_listed(better[:2])}.",
        )
    rest = f" {leader} beats {_listed(beaten[leader])}." if beaten[leader] else ""
    if worse:
        but = f"{_listed(better[:2])}, but " if better else ""
        return None, f"Neither {leader} nor {rival} wins on {photos}: {leader} {but}{_listed(worse[:2])}.{rest}"
    level, visibility = points[leader, rival][0], points[leader, rival][2 if attacks else -1]
    seen = _listed([level.text, visibility.text])
    undecided = f"No clear winner between {leader} and {rival} on {photos}"
    return None, f"{undecided}: {leader} {seen}. Any difference may be chance.{rest}"


def _beats(points: list[Point]) -> bool:
    signs = {point.sign for point in points}
    return 1 in signs and -1 not in signs


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def unlike_attacks(pairing: Pairing) -> str | None:
    """Two models are compared fairly only under one attack."""
    unlike = [] if pairing.one_model else pairing.unlike_settings()
    return f"the runs differ in their attack ({', '.join(unlike)}) as well as in their model" if unlike else None


def no_worse(pairing: Pairing) -> Verdict:
    """Fails if a later run's model is clearly worse than the first on any figure. A part of a run cannot pass."""
    first, *later = pairing.runs
    worse = [f"{name} {point.text}" for name in later for point in model_points(pairing, name, first) if point.sign < 0]
    if worse:
        return Verdict("fail", "; ".join(worse))
    doubts = [
        f"{name} has {counted(count, 'image')} {state}"
        for name, tally in pairing.tallies.items()
        for state, count in (
            ("in error", tally.statuses[Status.ERROR] * (name != first)),
            ("unfinished", tally.unfinished),
            ("whose saved files are missing", tally.totals["unmeasured"]),
        )
        if count
    ]
    doubts += filter(None, [unlike_attacks(pairing)])
    if doubts:
        return Verdict("inconclusive", "; ".join(doubts))
    return Verdict("pass", f"no run is clearly worse than {first} on {counted(pairing.images, 'photo')}")
