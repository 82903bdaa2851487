"""ONNX Runtime and OpenVINO, imported with their telemetry off."""

import importlib
import os
import sys
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from greedyfool.core.arrays import Array

Runner = Callable[[Array], Array]  # from a batch to its scores

AGREEMENT = 2e-4  # how closely a faster runtime must match the model, relative to its largest score


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def import_openvino() -> Any:
    """OpenVINO reports its own import, unless its telemetry package is missing: then it uses a stub."""
    before = sys.modules.get("openvino_telemetry")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        del sys.modules["openvino_telemetry"]
        if before is not None:
            sys.modules["openvino_telemetry"] = before


class OpenVinoRunner:
    """A graph compiled in float32 with one stream a core, which beats sharing each batch between the cores."""

    def __init__(self, graph: Any, streams: int) -> None:
        settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": streams, "ENABLE_CPU_PINNING": False}
        settings["INFERENCE_NUM_THREADS"] = streams
        compiled = import_openvino().Core().compile_model(graph, "CPU", settings)
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(streams):
            self._idle.put(compiled.create_infer_request())

    def outputs(self, batch: Array) -> list[Array]:
        request = self._idle.get()
        try:
            return list(request.infer({0: batch}, share_inputs=True).to_tuple())
        finally:
            self._idle.put(request)

    def __call__(self, batch: Array) -> Array:
        return self.outputs(batch)[0]


def agree(runner: Runner, samples: list[tuple[Array, Array]], tolerance: float = AGREEMENT) -> bool:
    try:
        pairs = [(np.asarray(answer, float), np.asarray(runner(batch), float)) for batch, answer in samples]
    except Exception:  # an operator that it lacks, or labels in place of numbers
        return False
    return all(
        ours.shape == theirs.shape and np.abs(theirs - ours).max() <= tolerance * np.abs(theirs).max()
        for theirs, ours in pairs
    )


def faster_runner(build: Callable[[], Runner], samples: list[tuple[Array, Array]]) -> Runner | None:
    """The built runner if it gives the samples' answers.

    The choice rests on answers, never on timing, so that a seed gives the same result every time.
    """
    try:
        runner = build() if samples else None
    except Exception:  # an operator or control flow that OpenVINO lacks: the model's own runtime serves
        return None
    return runner if runner and agree(runner, samples) else None
