"""Wording that messages share."""


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "image"), counted(1200, "search")
    ('1 image', '1,200 searches')
    """
    return f"{count:,.0f} {noun}" + ("" if round(count) == 1 else "es" if noun.endswith("ch") else "s")
