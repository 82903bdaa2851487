"""Every failure that is reported as one line, with no traceback."""

import gc
import importlib
import sys
from types import ModuleType


class GreedyFoolError(Exception):
    """A failure whose message tells the user its cause."""


class UsageError(GreedyFoolError, ValueError):
    """The call was wrong, so nothing can be attacked."""


class NoGradientsError(UsageError):
    """Gradients were asked for, and this model's file cannot be turned into one that gives them."""


class ImageError(GreedyFoolError, ValueError):
    """One image cannot be attacked. The others go on."""


class ModelError(GreedyFoolError):
    """The model failed, or gave an answer that is not class scores."""


class UnstableModelError(ModelError):
    """The model changed, or its answers depend on their batch. No verdict on it can be trusted."""


class RunStoppedError(GreedyFoolError):
    """The whole run has to stop now. Finished images are kept, and the same command goes on."""


class TryAgainError(GreedyFoolError):
    """Raised by a model that is busy or out of reach. The request is sent again, no sooner than `after` seconds."""

    def __init__(self, message: str = "the model asked for another try", after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


def one_line(error: BaseException) -> str:
    """Another library's exception, fit for the end of our own message."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    collecting = gc.isenabled()
    gc.disable()  # a quarter of the time to import PyTorch goes on collections that free nothing
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        # This interpreter has GreedyFool already, however it was installed, so pip adds only what the extra needs.
        raise UsageError(
            f"this needs {error.name}, which comes with the '{extra}' extra: "
            f'{sys.executable} -m pip install "greedyfool[{extra}]"'
        ) from error
    finally:
        if collecting:
            gc.enable()
