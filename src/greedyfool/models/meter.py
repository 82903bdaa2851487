"""The rate limit and the ceiling that all the queries of a run share."""

import threading
import time
from typing import Protocol

from greedyfool.core.errors import RunStoppedError


class Booking(Protocol):
    def book(self, queries: int, retry: bool) -> float:
        """Take a turn for some queries, and return the seconds to wait for it."""


class Meter:
    def __init__(self, rate_limit: float | None = None, ceiling: int | None = None, spent: int = 0) -> None:
        self._rate_limit, self._ceiling, self._spent = rate_limit, ceiling, spent
        self._free_at = 0.0
        self._lock = threading.Lock()

    def spent(self) -> int:
        return self._spent

    def count(self, queries: int) -> None:
        """Add queries that were booked elsewhere."""
        self._spent += queries

    def book(self, queries: int, retry: bool) -> float:
        """A retry waits its turn like any request, but is not counted again."""
        with self._lock:
            if not retry:
                if self._ceiling is not None and self._spent + queries > self._ceiling:
                    raise RunStoppedError(
                        f"the run has used its {self._ceiling:,} queries: raise --max-queries to go on"
                    )
                self._spent += queries
            if self._rate_limit is None:
                return 0.0
            now = time.monotonic()
            start = max(now, self._free_at)
            self._free_at = start + queries / self._rate_limit
            return start - now
