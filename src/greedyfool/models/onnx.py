"""An ONNX file: searched on the fastest runtime that agrees with ONNX Runtime, and confirmed on that."""

import hashlib
import mmap
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from greedyfool.core.arrays import Array
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import NoGradientsError, UsageError, one_line, require
from greedyfool.core.files import sha256_of
from greedyfool.core.threads import usable_cores
from greedyfool.models.base import Model
from greedyfool.models.hub import config_of
from greedyfool.models.huggingface import described
from greedyfool.models.metadata import with_metadata
from greedyfool.models.options import ModelOptions
from greedyfool.models.outputs import scores_in
from greedyfool.models.runtimes import (
    OpenVinoRunner,
    Runner,
    faster_runner,
    import_onnxruntime,
    import_openvino,
)
from greedyfool.models.scores import ScoreReader
from greedyfool.models.signature import Signature
from greedyfool.models.tensors import InputFormat

_DTYPES = {"float": "float32", "double": "float64", "float16": "float16", "uint8": "uint8", "int8": "int8"}
# A tensor's external_data entry as protobuf writes it: the key "location", then the length of a file's name.
_LOCATION = re.compile(rb"\n\x08location\x12([\x00-\x7f]|[\x80-\xff][\x00-\x7f])")


class OnnxModel(Model):
    offers_gradients = True
    input_format: InputFormat

    def __init__(self, path: Path, options: ModelOptions, gradients: bool = False) -> None:
        self._session = _open_session(path, options.device)
        inputs = self._session.get_inputs()
        dtype = _DTYPES.get(inputs[0].type.removeprefix("tensor(").removesuffix(")")) if len(inputs) == 1 else None
        if dtype is None:
            found = ", ".join(f"{entry.name}: {entry.type}" for entry in inputs)
            raise UsageError(f"{path}: a classifier has one input, of floats or bytes; this has {found or 'none'}")
        self._input, self._outputs = inputs[0].name, [output.name for output in self._session.get_outputs()]
        own, fixed = None, Signature.of(inputs[0].shape, dtype, options).size
        if folder := _transformers_folder(path, self._input, options):
            own, options = described(folder, options, config_of(folder, offline=True), download=False)
        options = with_metadata(options, self._session.get_modelmeta().custom_metadata_map, fixed)
        self._signature = signature = Signature.of(inputs[0].shape, dtype, options)
        self.options = options
        samples = signature.samples(self._on_onnxruntime)
        on_gpu = "CUDAExecutionProvider" in self._session.get_providers()
        batch, streams, fast = 256 if on_gpu else 8, options.concurrency or usable_cores(), None
        if gradients:
            require_gradients("torch", "onnx", "onnx2pytorch")
            from greedyfool.models.modules import gradient_batch
            from greedyfool.models.onnx_gradients import converted

            self._copy = converted(path, options, signature, samples)
            self.has_gradients, self.gradient_concurrency = True, self._copy.streams
            batch = gradient_batch(signature) if self._copy.device.type == "cpu" else 64
        if options.backend == "auto" and not on_gpu and not gradients:
            fast = faster_runner(lambda: self._on_openvino(path, streams), samples)
        self._runner = fast or self._on_onnxruntime
        super().__init__(options, signature.fixed_batch or batch, streams if fast else self.gradient_concurrency)
        self.splits_batches = not (on_gpu or signature.fixed_batch)
        self.backend = "openvino" if fast else "onnxruntime-cuda" if on_gpu else "onnxruntime"
        self._reader, self.identity = ScoreReader(options.scores, samples), identity_of(path)
        self._take_input(signature)
        if own is not None:
            self.follow(own)

    def _scores(self, outputs: list[Any], count: int) -> Array:
        scores: Array = scores_in(dict(zip(self._outputs, outputs, strict=True)), count, self.options)
        return scores

    def _on_onnxruntime(self, batch: Array) -> Array:
        return self._scores(self._session.run(None, {self._input: batch}), len(batch))

    def _on_openvino(self, path: Path, streams: int) -> Runner:
        compiled = OpenVinoRunner(import_openvino().Core().read_model(path), streams)
        return lambda batch: self._scores(compiled.outputs(batch), len(batch))

    def _run(self, parts: Sequence[Edits]) -> Any:
        return self._signature.run(self._runner, self.input_format.batch(parts))

    def _run_reference(self, parts: Sequence[Edits]) -> Any:
        return self._signature.run(self._on_onnxruntime, self.input_format.batch(parts))

    def _differentiate(self, parts: Sequence[Edits]) -> Reply:
        return self._copy.differentiate(parts, self.input_format, self._read_for_gradients)


def require_gradients(*modules: str) -> None:
    try:
        for module in modules:
            require(module, "torch")
    except UsageError as error:
        raise NoGradientsError(str(error)) from error


def identity_of(path: Path) -> str:
    """The file's hash, or if it keeps its weights in other files, a hash of all their hashes."""
    hashes = [sha256_of(file) or "" for file in (path, *_external_files(path))]
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()


def _external_files(path: Path) -> list[Path]:
    """ONNX Runtime does not list them, and the onnx package is not in the plain install."""
    names = set()
    with path.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for found in _LOCATION.finditer(content):
            length = sum((byte & 127) << 7 * place for place, byte in enumerate(found[1]))
            names.add(content[found.end() : found.end() + length].decode(errors="replace"))
    return [file for name in sorted(names) if "\0" not in name and (file := path.parent / name).is_file()]


def _transformers_folder(path: Path, input_name: str, options: ModelOptions) -> str | None:
    """Optimum leaves a model's description beside the file, or beside its folder "onnx"."""
    if input_name != "pixel_values" or options.states_preprocessing:
        return None
    folders = path.absolute().parents[: 1 + (path.absolute().parent.name == "onnx")]
    needed = ("config.json", "preprocessor_config.json")
    return next((str(folder) for folder in folders if all((folder / name).is_file() for name in needed)), None)


def _open_session(path: Path, device: str | None) -> Any:
    onnxruntime = import_onnxruntime()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = usable_cores()
    settings.log_severity_level = 4
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would slow the search
    providers: list[Any] = ["CPUExecutionProvider"]
    if device != "cpu" and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"use_tf32": 0}))
    elif device not in (None, "cpu"):
        raise UsageError(f"--device {device}: ONNX models need the onnxruntime-gpu package to use a GPU")
    try:
        return onnxruntime.InferenceSession(path, settings, providers)
    except Exception as error:  # ONNX Runtime's exceptions share no base class
        raise UsageError(f"{path}: not a usable ONNX model ({one_line(error)})") from error
