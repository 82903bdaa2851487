"""What the engine needs from any model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from greedyfool.core.arrays import Pixels
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import GreedyFoolError, ModelError, UsageError, one_line
from greedyfool.core.images import with_channels
from greedyfool.models.geometry import Geometry, Size
from greedyfool.models.scores import ScoreKind, read_scores
from greedyfool.models.tensors import InputFormat


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What a model does not say about itself. `None` keeps the model's own value, or the default."""

    size: int | Size | None = None
    channels: int | None = None
    layout: Literal["nchw", "nhwc"] | None = None
    dtype: str | None = None
    range: tuple[float, float] | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    bgr: bool = False
    scores: ScoreKind = "auto"
    classes: Sequence[str] | None = None
    backend: Literal["auto", "native"] = "auto"  # native: no conversion to a faster runtime
    device: str | None = None
    batch_size: int | None = None
    concurrency: int | None = None  # batches in flight
    input_name: str | None = None
    output_name: str | None = None
    timeout: float = 30.0
    retries: int = 8

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            values = getattr(self, name)
            if values is not None and len(values) not in (1, 3):
                raise UsageError(f"--{name} takes one number or three, not {len(values)}")
        if self.std is not None and min(self.std) <= 0:
            raise UsageError("--std must be positive")
        if self.range is not None and (len(self.range) != 2 or self.range[0] >= self.range[1]):
            raise UsageError("--range takes the numbers for black and white, such as 0,255 or -1,1")
        for name, value in (("size", self.crop and min(self.crop)), ("batch-size", self.batch_size),
                            ("concurrency", self.concurrency)):
            if value is not None and value < 1:
                raise UsageError(f"--{name} must be at least 1")

    @property
    def crop(self) -> Size | None:
        return (self.size, self.size) if isinstance(self.size, int) else self.size and (self.size[0], self.size[1])

    @property
    def states_preprocessing(self) -> bool:
        return self.bgr or any(value is not None for value in (self.range, self.mean, self.std))

    def input_format(self, default: InputFormat) -> InputFormat:
        return InputFormat(
            default.channels_first if self.layout is None else self.layout == "nchw",
            default.dtype,
            self.range or default.range,
            tuple(self.mean or default.mean),
            tuple(self.std or default.std),
            self.bgr or default.bgr,
        )


class Model(ABC):
    """A classifier with its preprocessing. Adapters fill in the attributes and `_run`."""

    backend: str
    identity: str = ""  # changes when the weights do
    geometry = Geometry()
    channels: int | None = None  # None: each image as it is
    input_format: InputFormat | None = None  # None: the model takes pixels
    preprocessing_assumed = False
    has_gradients = False

    def __init__(self, options: ModelOptions, batch_size: int, concurrency: int = 1) -> None:
        self.options = options
        self.batch_size = options.batch_size or batch_size
        self.concurrency = options.concurrency or concurrency
        self.score_kind = options.scores
        self.class_names = None if options.classes is None else list(options.classes)

    @abstractmethod
    def _run(self, parts: Sequence[Edits]) -> Any:
        """Raw scores for the edits, which have one shape. Called from up to `concurrency` threads."""

    def _run_reference(self, parts: Sequence[Edits]) -> Any:
        """Raw scores from the model as its owner runs it, at full precision."""
        return self._run(parts)

    def _differentiate(self, parts: Sequence[Edits]) -> Reply:
        raise UsageError("this model gives no gradients: they need a PyTorch model")

    def raw_scores(self, parts: Sequence[Edits], reference: bool = False) -> Any:
        return self._run_reference(parts) if reference else self._run(parts)

    def answer(self, parts: Sequence[Edits], reference: bool = False) -> Reply:
        """One row for each edit. Every failure comes as one of our errors."""
        try:
            if parts[0].gradient_of is not None:
                return self._differentiate(parts)
            return self._read(self.raw_scores(parts, reference), sum(map(len, parts)))
        except GreedyFoolError:
            raise
        except Exception as error:  # the user's code, or a runtime that dislikes the input
            height, width, channels = parts[0].base.shape
            message = f"the model failed on a {width} × {height} × {channels} image: {one_line(error)}"
            raise ModelError(message) from error

    def _read(self, raw: Any, count: int) -> Reply:
        named = None if self.class_names is None else len(self.class_names)
        reply = read_scores(raw, count, self.score_kind, named)
        if named not in (None, reply.log_probs.shape[1]):
            raise UsageError(f"{named} classes are named, but the model scores {reply.log_probs.shape[1]}")
        return reply

    def prepare(self, photo: Pixels) -> Pixels:
        """A photo after the model's own resize and crop."""
        return self.geometry.model_input(with_channels(photo, self.channels))

    def describe_input(self) -> str:
        return f"{self.geometry.describe()}; {self.input_format.describe() if self.input_format else '8-bit pixels'}"
