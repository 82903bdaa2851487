"""The cores at hand, and work on large images spread over them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """As many as the process may run on, or fewer if OMP_NUM_THREADS says so, as it does in a Ray worker."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(asked) or cores) if asked.isdecimal() else cores


def in_threads(work: Callable[[T], R], items: Iterable[T], most: int) -> list[R]:
    """In order. NumPy and Pillow release the interpreter's lock. `most` at a time bounds the memory."""
    items = list(items)
    if (threads := min(most, len(items), usable_cores())) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
