"""Charts, as SVG images to put in a page."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from greedyfool.core.statistics import Estimate
from greedyfool.core.words import number
from greedyfool.report.pages import data_uri

INK, FAINT = "#1c2430", "#dde2e8"
_COLOURS = ["#0b6e8a", "#d9641e", "#3a8f4b", "#8b4bb0", "#c23b5a", "#8a7a1c", "#5a6472", "#2aa9c9"]
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={_COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eef1f4",
    "font.size": 10,
    "legend.frameon": False,
    "svg.hashsalt": "greedyfool",
    "text.color": INK,
    "text.parse_math": False,  # a name may hold dollar signs
}
_MOST_STEPS = 400


@contextmanager
def drawing(width: float = 5.4, height: float = 3.3) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield Figure((width, height), layout="constrained")


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return data_uri(buffer.getvalue(), "svg+xml")


def share_curves(
    series: Mapping[str, tuple[Sequence[float], int]], x: str, y: str, falling_from: float = 0
) -> str | None:
    """For each series of values and its total: the share of the total at or below each value.

    With `falling_from`, that share is taken off it instead.
    """
    everything = np.concatenate([np.asarray(values, float) for values, _ in series.values()])
    if not (everything > 0).any():
        return None
    low, high = everything[everything > 0].min() / 2, everything.max() * 2
    with drawing() as figure:
        axes = figure.subplots()
        lines = []
        for values, total in series.values():
            ordered = np.sort(np.clip(values, low, None))
            steps = np.concatenate([[low], ordered[:: 1 + len(ordered) // _MOST_STEPS], ordered[-1:], [high]])
            shares = np.searchsorted(ordered, steps, side="right") / max(total, 1)
            lines += axes.step(
                steps, falling_from * (1 - shares) if falling_from else shares, where="post", linewidth=2
            )
        axes.set(xscale="log", xlim=(low, high), ylim=(-0.02, 1.02), xlabel=x, ylabel=y)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: number(value)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if len(series) > 1:
            axes.legend(lines, list(series))
        return _svg(figure)


def curve(xs: Sequence[float], ys: Sequence[float], x: str, y: str) -> str:
    with drawing() as figure:
        axes = figure.subplots()
        axes.plot(xs, ys, linewidth=2)
        axes.set(xlabel=x, ylabel=y, ylim=(0, None))
        return _svg(figure)


def grouped_bars(series: Mapping[str, Mapping[str, Estimate]], y: str) -> str:
    """A group for each inner key, and a bar with its interval for each series."""
    groups = list(dict.fromkeys(group for bars in series.values() for group in bars))
    width = 0.8 / len(series)
    with drawing(10, 3.8) as figure:
        axes = figure.subplots()
        drawn: list[Any] = []
        for place, bars in enumerate(series.values()):
            value, low, high = np.array(list(bars.values())).T
            centres = np.array([groups.index(group) for group in bars]) + (place + 0.5) * width - 0.4
            drawn.append(axes.bar(centres, value, width, yerr=[value - low, high - value], error_kw={"linewidth": 1}))
        axes.set_xticks(range(len(groups)), groups)
        axes.set(ylabel=y, ylim=(0, None))
        axes.legend(drawn, list(series), loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(series))
        return _svg(figure)
