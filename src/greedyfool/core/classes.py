"""A model's classes, found by name, synonym, synset or index."""

import difflib
import operator
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from greedyfool.core.errors import UsageError

ClassLike: TypeAlias = int | np.integer[Any] | str
Groups: TypeAlias = Sequence[Iterable[ClassLike]]

_SYNSET = re.compile(r"n\d{8}\b")


@cache
def imagenet_classes() -> list[str]:
    """The 1,000 classes of ILSVRC 2012 in their usual order: a WordNet synset, then its synonyms."""
    return Path(__file__).with_name("imagenet_classes.txt").read_text(encoding="utf-8").splitlines()


def _plain(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


class Classes:
    """A name may be a synset id followed by comma-separated synonyms, as in ImageNet's lists."""

    def __init__(self, count: int, names: Sequence[str] | None = None) -> None:
        self.count, self.names = count, names

    def title(self, index: int) -> str:
        """A short name to show."""
        if self.names is None or not 0 <= index < self.count:
            return f"class {index}"
        name = self.names[index]
        return name[10:].partition(",")[0] or name if _SYNSET.match(name) else name

    @cached_property
    def _tiers(self) -> list[dict[str, set[int]]]:
        """Whole names are preferred to first synonyms, and those to later ones."""
        tiers: list[dict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
        for index, name in enumerate(self.names or ()):
            synset, words = (name[:9], name[10:]) if _SYNSET.match(name) else (name, name)
            synonyms = words.split(",")
            whole = [name, synset, *([words] if len(synonyms) > 1 else [])]
            for tier, keys in zip(tiers, (whole, synonyms[:1], synonyms[1:]), strict=True):
                for key in keys:
                    tier[_plain(key)].add(index)
        return tiers

    def named(self, text: str) -> int | None:
        """The class of this name, if there is one."""
        key = _plain(text)
        key = key[:9] if _SYNSET.match(key) and key[:9] in self._tiers[0] else key
        matches = sorted(next((tier[key] for tier in self._tiers if key in tier), ()))
        if len(matches) > 1:
            matches = [index for index in matches if self.title(index) == text.strip()] or matches
        if len(matches) > 1:
            raise UsageError(f'"{text}" names classes {" and ".join(map(str, matches))}: use the index or the synset')
        return matches[0] if matches else None

    def lookup(self, text: str) -> int | None:
        """By name, or else by zero-based index. Spreadsheets write 3 as 3.0."""
        if re.fullmatch(r"-\d+", text.strip()) and text.strip() not in (self.names or ()):
            return None
        if (index := self.named(text)) is not None:
            return index
        number = re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?", text.strip())
        return int(number[1]) if number and int(number[1]) < self.count else None

    def find(self, wanted: str | int) -> int:
        if isinstance(wanted, Integral) and 0 <= int(wanted) < self.count:
            return int(wanted)
        if isinstance(wanted, str) and (index := self.lookup(wanted)) is not None:
            return index
        problem = f'"{wanted}" is not one of the model\'s {self.count:,} classes'
        if re.fullmatch(r"[-+\d.,\s]+", str(wanted)):
            raise UsageError(f"{problem}, which are numbered from 0 to {self.count - 1}")
        if self.names is None:
            raise UsageError(f"{problem}, which have no names: list them in a file for --classes")
        close = difflib.get_close_matches(_plain(str(wanted)), [key for tier in self._tiers for key in tier], n=1)
        raise UsageError(f'{problem}. Did you mean "{close[0]}"?' if close else problem)


def class_index(wanted: ClassLike, classes: Classes | None) -> int:
    if not isinstance(wanted, str):
        try:
            return operator.index(wanted)
        except TypeError:
            raise UsageError(f"a class is an index or a name, not {wanted!r}") from None
    if classes is None:
        raise UsageError(
            f'the model does not name its classes, so "{wanted}" is unknown: pass classes=[...] or an index'
        )
    return classes.find(wanted)


def class_groups(groups: Groups, classes: Classes | None) -> tuple[tuple[int, ...], ...]:
    if not isinstance(groups, Iterable) or any(isinstance(g, str) or not isinstance(g, Iterable) for g in groups):
        raise UsageError('groups are lists of classes, as in groups=[["cat", "dog"], ["truck", "automobile"]]')
    found = tuple(tuple(class_index(each, classes) for each in group) for group in groups)
    for member, times in Counter(member for group in found for member in set(group)).items():
        if member < 0 or (classes is not None and member >= classes.count):
            raise UsageError(f"a group holds {member}, which is not one of the model's classes")
        if times > 1:
            raise UsageError(f"class {member} is in two groups")
    return found
