"""Wording that messages share."""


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
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
