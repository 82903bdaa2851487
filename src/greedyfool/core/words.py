"""Wording that messages share."""

import math


def number(value: float | None) -> str:
    """Three significant digits, or the whole number."""
    if value is None or math.isnan(value):
        return "–"
    if 0.99 < value < 1:  # SSIM lives here
        return f"{value:.5f}"
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.3g}"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "image"), counted(1200, "search")
    ('1 image', '1,200 searches')
    """
    return f"{count:,.0f} {noun}" + ("" if round(count) == 1 else "es" if noun.endswith("ch") else "s")


def duration(seconds: float) -> str:
    """
    >>> duration(42.4), duration(600), duration(9000)
    ('42 s', '10 min', '2.5 h')
    """
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
