"""The one loop that calls a model: it packs the requests of many images into the model's batches."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import ModelError
from greedyfool.core.results import Result
from greedyfool.engine.requests import Request
from greedyfool.engine.session import Session
from greedyfool.engine.settings import Job, Settings
from greedyfool.models.base import Model

_MAX_OPEN_IMAGES = 256
_MAX_OPEN_VALUES = 8_000_000  # a search holds about 200 bytes for each
_TYPICAL_REQUEST = 16
_LEAST_SHARE = 4 * 32 * 32 * 3  # values; a smaller batch costs more in calls than an idle core saves


class _Kind(NamedTuple):
    """Requests of one kind can share a batch."""

    shape: tuple[int, ...]
    reference: bool
    gradients: bool
    alone: bool


class _Slot:
    """An image under attack, with the request that it is waiting on."""

    def __init__(self, session: Session) -> None:
        self.session, self._steps = session, session.steps()
        self.request: Request | None = None
        self._classes: int | None = None
        self._begin(next(self._steps, None))
        self.values = 0  # that it holds in memory; a photo's count for less than the model's input's
        if self.request is not None and session.result.benign is not None:
            self.values = self.request.edits.base.size + session.result.benign.size // 16

    def _begin(self, request: Request | None) -> None:
        self.request, self.sent, self._answered = request, 0, 0
        self._replies: list[Reply] = []
        self._error: ModelError | None = None
        if request is not None:
            self.size = len(request.edits)
            gradients = request.edits.gradient_of is not None
            self.kind = _Kind(request.edits.base.shape, request.reference, gradients, request.alone)

    @property
    def backlog(self) -> int:
        """Queries that it has yet to send. A new image's first looks are small, but its search is about to start."""
        return _TYPICAL_REQUEST if self.session.result.queries < 2 else self.size - self.sent

    def take(self, most: int) -> Edits:
        assert self.request is not None
        edits = self.request.edits[self.sent : self.sent + most]
        self.sent += len(edits)
        return edits

    def receive(self, edits: Edits, answer: Reply | ModelError) -> None:
        """Count an answer, and move the session on if it completes the request."""
        result = self.session.result
        self._answered += len(edits)
        if isinstance(answer, Reply):
            self._classes = self._classes or answer.log_probs.shape[1]
            if answer.log_probs.shape[1] != self._classes:
                answer = ModelError(f"the model scored {self._classes} classes, then {answer.log_probs.shape[1]}")
        if isinstance(answer, ModelError):
            self._error = answer
        else:
            self._replies.append(answer)
            result.queries += len(edits)
            result.gradient_queries += len(edits) * (answer.gradients is not None)
            result.retries += len(edits) * answer.retries
        if self._answered < self.size:
            return
        try:
            self._begin(
                self._steps.throw(self._error) if self._error else self._steps.send(Reply.joined(self._replies))
            )
        except StopIteration:
            self.request = None

    def close(self) -> None:
        self._steps.close()


@dataclass
class _Batch:
    slots: list[_Slot] = field(default_factory=list)
    parts: list[Edits] = field(default_factory=list)


class _Callers:
    """Daemon threads, so that Ctrl-C need not wait for a hung server.

    A model that takes one batch at a time is called from the caller's thread, as its owner would call it.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._pool = ThreadPool(model.concurrency) if model.concurrency > 1 else None

    def submit(self, parts: list[Edits], reference: bool) -> Callable[[], list[Reply | ModelError]]:
        if self._pool is not None:
            return self._pool.apply_async(_ask, (self._model, parts, reference)).get
        answers = _ask(self._model, parts, reference)
        return lambda: answers

    def close(self) -> None:
        model = self._model
        model.abandoned.set()
        if self._pool is not None:
            self._pool.terminate()
            if model.backend not in ("served", "callable"):
                self._pool.join()  # a runtime's own threads must not be cut off by the end of the process
        model.abandoned = threading.Event()


def run(
    model: Model, jobs: Iterable[Job], settings: Settings, on_batch: Callable[[int], None] = lambda queries: None
) -> Generator[tuple[Job, Result], None, None]:
    """Attack every job, and yield each result as it ends.

    `on_batch` is told the size of each batch before it is sent.
    Answers are taken in the order asked, so the packing does not depend on timing.
    """
    settings.check_against(model)
    model.refresh()
    fresh = iter(jobs)
    slots: list[_Slot] = []  # oldest first, and served in that order, so that results come steadily
    clock = time.monotonic()
    flying: deque[tuple[_Batch, Callable[[], list[Reply | ModelError]]]] = deque()
    depth = 1 if model.concurrency == 1 else 2 * model.concurrency  # a thread that ends finds its next batch ready
    callers = _Callers(model)
    try:
        while True:
            while len(flying) < depth:
                room = model.batch_size * (depth - len(flying))
                while sum(slot.backlog for slot in slots) < room and _has_room(slots):
                    if (job := next(fresh, None)) is None:
                        break
                    slot = _Slot(Session(job, model, settings))
                    if slot.request is None:
                        yield job, slot.session.result
                    else:
                        slots.append(slot)
                if not (waiting := [slot for slot in slots if slot.sent < slot.size]):
                    break
                waiting.sort(key=lambda slot: not slot.kind.alone)  # so that those images can join the next full batch
                if waiting[0].kind.gradients and (
                    sum(sent.slots[0].kind.gradients for sent, _ in flying) >= model.gradient_concurrency
                ):
                    break  # sending more would only split the batches
                streams = model.gradient_concurrency if waiting[0].kind.gradients else model.concurrency
                batch = _pack(waiting, model, idle=streams - len(flying))
                on_batch(sum(map(len, batch.parts)))
                flying.append((batch, callers.submit(batch.parts, batch.slots[0].kind.reference)))
            if not flying:
                return
            batch, answers = flying.popleft()
            parts = list(zip(batch.slots, batch.parts, answers(), strict=True))
            before, clock = clock, time.monotonic()
            for slot, edits, answer in parts:
                slot.session.result.seconds += (clock - before) * len(edits) / sum(map(len, batch.parts))
                slot.receive(edits, answer)
                if slot.request is None:
                    slots.remove(slot)
                    yield slot.session.job, slot.session.result
    finally:
        callers.close()
        for slot in slots:
            slot.close()


def _has_room(slots: list[_Slot]) -> bool:
    """For one more image like the largest."""
    values = [slot.values for slot in slots]
    return len(slots) < _MAX_OPEN_IMAGES and sum(values) + max(values, default=0) <= _MAX_OPEN_VALUES


def _pack(waiting: list[_Slot], model: Model, idle: int) -> _Batch:
    """Fill a batch from the oldest request and those of its kind. `idle` streams have no batch yet."""
    assert waiting[0].request is not None
    batch, kind, image = _Batch(), waiting[0].kind, waiting[0].request.edits.base
    room, alike = model.rows_of(image), [slot for slot in waiting if slot.kind == kind]
    if idle > 1 and model.splits_batches and not kind.alone:
        share = math.ceil(sum(slot.size - slot.sent for slot in alike) / idle)
        room = min(room, max(share, _LEAST_SHARE // image.size))
    for slot in alike:
        batch.slots.append(slot)
        batch.parts.append(slot.take(room))
        room -= len(batch.parts[-1])
        if not room or kind.alone:
            break
    return batch


def _ask(model: Model, parts: list[Edits], reference: bool) -> list[Reply | ModelError]:
    """An answer for each part. If the batch fails, only the images that fail alone are blamed."""
    try:
        reply = model.answer(parts, reference)
    except ModelError as error:
        return [error] if len(parts) == 1 else [_ask(model, [edits], reference)[0] for edits in parts]
    answers: list[Reply | ModelError] = []
    start = 0
    for edits in parts:
        answers.append(reply[start : start + len(edits)])
        start += len(edits)
    return answers
