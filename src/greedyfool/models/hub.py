"""Load from Hugging Face without a connection whenever the files are already here."""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from greedyfool.core.errors import UsageError, one_line

T = TypeVar("T")


def from_hub(name: str, load: Callable[[], T], download: bool) -> T:
    constants: Any = importlib.import_module("huggingface_hub.constants")
    constants.HF_HUB_DISABLE_TELEMETRY = True
    was_offline = constants.HF_HUB_OFFLINE
    try:
        for constants.HF_HUB_OFFLINE in (True, was_offline) if download else (True,):
            try:
                return load()
            except Exception as error:  # an unknown name, a missing file or any failure of the download
                failure = error
    finally:
        constants.HF_HUB_OFFLINE = was_offline
    advice = "" if download else "; name it with --model to download it"
    raise UsageError(f"cannot load {name} ({one_line(failure)}){advice}") from failure
