"""What the engine needs from any model."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from greedyfool.core.arrays import Floats, Pixels
from greedyfool.core.classes import Classes
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import GreedyFoolError, ImageError, ModelError, RunStoppedError, UsageError, one_line
from greedyfool.core.images import with_channels
from greedyfool.models.answers import as_table, refuse_embeddings
from greedyfool.models.geometry import Geometry
from greedyfool.models.meter import Booking, Meter
from greedyfool.models.options import MAX_INPUT_PIXELS, ModelOptions
from greedyfool.models.outputs import scores_in
from greedyfool.models.retries import with_retries
from greedyfool.models.scores import ScoreReader
from greedyfool.models.signature import Signature
from greedyfool.models.tensors import InputFormat

_BATCH_VALUES = 40_000_000  # 256 images of 224 × 224


class Model(ABC):
    """A classifier with its preprocessing. Adapters fill in the attributes and `_run`."""

    source: Any  # what it was loaded from: a MODEL string, a module or a function
    given: ModelOptions  # the user's options, before the model's own filled them in
    backend: str
    identity: str = ""  # changes when the weights do
    geometry = Geometry()
    channels: int | None = None  # None: each image as it is
    input_format: InputFormat | None = None  # None: the model takes pixels
    preprocessing_assumed = False
    resize_assumed = False  # nothing says whether photos are squashed or cropped
    has_gradients = False
    offers_gradients = False  # if it is loaded with them
    gradient_concurrency = 1  # batches with gradients in flight
    splits_batches = False  # each stream has its own cores, so a lone image is quicker in several batches
    remote = False  # its work is done on another machine
    _is_classifier = False  # as an answer has shown

    def __init__(self, options: ModelOptions, batch_size: int, concurrency: int = 1) -> None:
        self.options = self.given = options
        self.multi_label = options.multi_label  # each label is on or off, and replies hold each one's log-odds
        self._reader = ScoreReader(options.scores)
        self.batch_size = options.batch_size or batch_size
        self.concurrency = options.concurrency or concurrency
        self.meter: Booking = Meter(options.rate_limit)
        self.abandoned = threading.Event()  # set when nobody waits for the answers any more
        if options.rate_limit:
            self.batch_size = max(1, min(self.batch_size, int(options.rate_limit / 4)))  # no bursts

    def _take_input(self, signature: Signature) -> None:
        self.geometry, self.channels = Geometry(signature.size).with_options(self.options), signature.channels
        self.input_format = signature.input_format
        self.preprocessing_assumed = not self.options.states_preprocessing
        self.resize_assumed = signature.size is not None and self.options.resize is None

    def follow(self, own: Geometry) -> None:
        """Take a geometry that the model states."""
        self.geometry, self.resize_assumed = own.with_options(self.options), False

    @cached_property
    def classes(self) -> Classes | None:
        """None if neither the model nor the user says what they are."""
        given = self.options.classes
        if isinstance(given, int):
            return Classes(given)
        if given is not None and len(given) == 1 and not self.multi_label:  # one output stands for two classes
            given = [f"not {given[0]}", *given]
        return None if given is None else Classes(len(given), list(given))

    def refresh(self) -> None:  # noqa: B027 - most models cannot change once loaded
        """Catch up with weights that changed since loading. Called before each run."""

    @abstractmethod
    def _run(self, parts: Sequence[Edits]) -> Any:
        """Raw scores for the edits, which have one shape. Called from up to `concurrency` threads."""

    def _run_reference(self, parts: Sequence[Edits]) -> Any:
        """Raw scores from the model as its owner runs it, at full precision."""
        return self._run(parts)

    def _differentiate(self, parts: Sequence[Edits]) -> Reply:
        raise UsageError("this model gives no gradients: they need a PyTorch or ONNX model")

    def answer(self, parts: Sequence[Edits], reference: bool = False) -> Reply:
        """One row for each edit. Every failure comes as one of our errors."""
        count = sum(map(len, parts))
        seen, pads = parts[0].base, self.geometry.pads
        parts = [self.geometry.padded(edits) for edits in parts] if pads else parts

        def attempt(retry: bool) -> Reply:
            if (wait := self.meter.book(count, retry)) and self.abandoned.wait(wait):
                raise RunStoppedError("the run was stopped")
            if parts[0].gradient_of is not None:
                return self._differentiate(parts)
            return self._read(self._run_reference(parts) if reference else self._run(parts), count)

        try:
            reply, retries = with_retries(attempt, self.options.retries, self.abandoned)
        except GreedyFoolError:
            raise
        except (Exception, SystemExit) as error:  # the user's code, or a runtime that dislikes the input
            height, width, channels = parts[0].base.shape
            raise ModelError(
                f"the model failed on a {width} × {height} × {channels} image: {one_line(error)}"
            ) from error
        if pads and reply.gradients is not None:
            reply = replace(reply, gradients=self.geometry.without_border(reply.gradients, seen))
        return replace(reply, retries=retries) if retries else reply

    def classify(self, inputs: Sequence[Pixels], reference: bool = False) -> Reply:
        """Answers for images that have been through `prepare`."""
        replies = []
        for _, alike in groupby(inputs, key=np.shape):
            parts = [Edits.unchanged(image) for image in alike]
            rows = self.rows_of(parts[0].base)
            replies += [self.answer(parts[start : start + rows], reference) for start in range(0, len(parts), rows)]
        return Reply.joined(replies)

    def _read(self, answer: Any, count: int) -> Reply:
        table = as_table(scores_in(answer, count, self.options), count, self.classes)
        if not self._is_classifier and self.options.scores == "auto":
            refuse_embeddings(table, self.classes)
        reply = self._reader.read(table)
        self._is_classifier = True
        if self.classes is not None:
            self.classes = self.classes.fitted(reply.log_probs.shape[1])
        return reply

    def _read_for_gradients(self, parts: Sequence[Edits], scores: Floats) -> tuple[Reply, Floats]:
        """The reply, and the derivative of the edits' objectives with respect to the model's own scores."""
        reply = self._read(scores, len(scores))
        rows = np.split(reply.log_probs, np.cumsum([len(edits) for edits in parts[:-1]], dtype=int))
        weights = [edits.gradient_of(row) for edits, row in zip(parts, rows, strict=True) if edits.gradient_of]
        return reply, self._reader.pull_back(scores, reply, np.concatenate(weights))

    def prepare(self, photo: Pixels) -> Pixels:
        """A photo after the model's own resize and crop."""
        pixels = self.geometry.model_input(with_channels(photo, self.channels))
        if pixels.shape[0] * pixels.shape[1] > MAX_INPUT_PIXELS:
            raise ImageError(
                f"the model would get {pixels.shape[1]} × {pixels.shape[0]} pixels, over the limit of "
                f"{MAX_INPUT_PIXELS / 10**6:g} megapixels: give its real input size with --size"
            )
        return pixels

    def rows_of(self, image: Pixels) -> int:
        """How many images like this one go into a batch."""
        return max(1, min(self.batch_size, _BATCH_VALUES // image.size))

    def describe_input(self) -> str:
        return f"{self.geometry.describe()}; {self.input_format.describe() if self.input_format else '8-bit pixels'}"
