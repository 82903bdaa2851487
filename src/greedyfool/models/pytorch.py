"""A PyTorch module: searched on the GPU or through OpenVINO, and confirmed on the module itself."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from greedyfool.core.arrays import Array
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import NoGradientsError, UsageError
from greedyfool.core.threads import usable_cores
from greedyfool.models.base import Model
from greedyfool.models.modules import ModuleRunner, gradient_batch
from greedyfool.models.options import ModelOptions
from greedyfool.models.outputs import WRAP_IT, as_numpy
from greedyfool.models.runtimes import OpenVinoRunner, agree, faster_runner, import_openvino
from greedyfool.models.scores import ScoreReader
from greedyfool.models.signature import Signature
from greedyfool.models.tensors import InputFormat

_HEADS = ("fc", "head", "heads", "classifier")


class _Snapshot:
    """All that is made from a module's weights at one moment."""

    def __init__(
        self, module: nn.Module, options: ModelOptions, signature: Signature, convert: bool, shared: bool
    ) -> None:
        self.runner = runner = ModuleRunner(module, options, signature, shared)
        self._signature, self.identity = signature, _weights_hash(module)
        self.samples = signature.samples(runner)
        if self.samples:
            runner.try_channels_last(self.samples[0][0])
        self.streams = options.concurrency or usable_cores()
        converts = convert and runner.device.type == "cpu"
        self.fast = faster_runner(lambda: self._compile(shared), self.samples) if converts else None
        self._checksums = _checksums(module) if shared else None

    def _compile(self, shared: bool) -> OpenVinoRunner:
        signature, example = self._signature, torch.from_numpy(self.samples[0][0])
        free = [signature.fixed_batch or -1, *example.shape[1:]]
        if signature.size is None:
            free[1:] = [signature.channels, -1, -1][:: 1 if signature.input_format.channels_first else -1]
        with self.runner.evaluating(), warnings.catch_warnings(action="ignore"):
            # Tracing freezes a branch that depends on the pixels, and warns if it meets one.
            warnings.filterwarnings("error", "Converting a tensor to a (NumPy array|Python (float|number|list))")
            openvino = import_openvino()
            from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

            # Checking a trace takes as long again. It finds modules that keep state, which only the user's may do.
            traced = TorchScriptPythonDecoder(
                self.runner.scores, example_input=example, trace_kwargs={"check_trace": shared}
            )
            graph = openvino.convert_model(traced, example_input=example, input=[free])
        return OpenVinoRunner(graph, self.streams)

    def is_of(self, module: nn.Module) -> bool:
        """The weights show training. Where there is a copy, a sample also shows a changed layer or attribute."""
        if self._checksums is None:
            return True
        if self._checksums != _checksums(module):
            return False
        if self.runner.copied:
            return self._plain_state == _plain_state(module)
        return self.fast is None or agree(self.runner, self.samples[-1:])

    @property
    def _plain_state(self) -> list[object]:
        return _plain_state(self.runner.scores.module)


class TorchModel(Model):
    has_gradients = offers_gradients = True
    input_format: InputFormat

    def __init__(
        self,
        module: nn.Module,
        options: ModelOptions,
        signature: Signature | None = None,
        gradients: bool = False,
        shared: bool = False,
    ) -> None:
        """A `shared` module is the user's, who may change it. With `gradients`, converting would not pay."""
        _refuse_headless(module, options)
        self._module, self._shared = module, shared
        self._convert = options.backend == "auto" and not gradients
        self._signature = signature or Signature.of([None] * 4, "float32", _with_channels(module, options))
        self._newest = [_Snapshot(module, options, self._signature, self._convert, shared)]  # copies share the list
        on_cpu = self._newest[0].runner.device.type == "cpu"
        usual = (
            8 if self._newest[0].fast else 256 if not on_cpu else gradient_batch(self._signature) if gradients else 16
        )
        super().__init__(options, self._signature.fixed_batch or usual)
        self._overlaps = not on_cpu or (gradients and options.backend == "auto") or bool(options.concurrency)
        self.splits_batches = on_cpu and not self._signature.fixed_batch
        self._take_input(self._signature)
        self._adopt(self._newest[0])
        if gradients:
            self._runner.tune_for_gradients()
            if any(self._runner.last_step(torch.from_numpy(batch)) is None for batch, _ in self._snapshot.samples[-1:]):
                raise NoGradientsError("this module's scores have no gradient: leave out --gradients")

    def refresh(self) -> None:
        if not self._newest[0].is_of(self._module):
            self._newest[0] = _Snapshot(self._module, self.options, self._signature, self._convert, self._shared)
        if self._snapshot is not self._newest[0]:
            self._adopt(self._newest[0])

    def _adopt(self, snapshot: _Snapshot) -> None:
        self._snapshot, self._fast, self._runner = snapshot, snapshot.fast, snapshot.runner
        self.identity = snapshot.identity
        self.backend = "openvino" if self._fast else f"torch-{self._runner.device.type}"
        self.concurrency = snapshot.streams if self._fast else self._runner.streams if self._overlaps else 1
        self.gradient_concurrency = min(self.concurrency, self._runner.streams)
        self._reader = ScoreReader(self.options.scores, snapshot.samples)

    def _run(self, parts: Sequence[Edits]) -> Array:
        if self._fast is None:
            return self._run_reference(parts)
        return self._noting_logits(self._signature.run(self._fast, self.input_format.batch(parts)), parts)

    def _run_reference(self, parts: Sequence[Edits]) -> Array:
        return self._noting_logits(self._runner(self._runner.batch(parts, self.input_format)), parts)

    def _noting_logits(self, scores: Array, parts: Sequence[Edits]) -> Array:
        """What comes straight from a linear layer is logits, even if it is small enough to pass for probabilities."""
        if self._reader.in_doubt_about(scores):
            step = self._runner.last_step(self._runner.batch(parts[:1], self.input_format))
            if step is not None and step.startswith("Addmm"):
                self._reader.take_for_logits()
        return scores

    def _differentiate(self, parts: Sequence[Edits]) -> Reply:
        return self._runner.differentiate(parts, self.input_format, self._read_for_gradients)


def _refuse_headless(module: nn.Module, options: ModelOptions) -> None:
    """timm has a count of 0 classes for that, and users of torchvision replace the last layer."""
    name, last = ([("", module), *module.named_children()])[-1]
    headless = getattr(module, "num_classes", None) == 0 or (name in _HEADS and isinstance(last, nn.Identity))
    if headless and options.scores == "auto":
        raise UsageError(
            f"the module has no classification head, so its outputs are an embedding: add its head, or {WRAP_IT}. "
            "If they are class scores, pass --scores logits"
        )


def _with_channels(module: nn.Module, options: ModelOptions) -> ModelOptions:
    """A module declares no shape, but its first convolution shows whether it takes grey images."""
    first = next((part for part in module.modules() if isinstance(part, nn.Conv2d)), None)
    grey = first is not None and first.in_channels == 1
    return replace(options, channels=options.channels or (1 if grey else 3))


def _weights(module: nn.Module) -> dict[str, torch.Tensor]:
    state = module.state_dict()
    return {name: tensor for name, tensor in state.items() if torch.is_tensor(tensor) and not tensor.is_quantized}


def _weights_hash(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in _weights(module).items():
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(as_numpy(tensor)).data)
    return digest.hexdigest()


def _checksums(module: nn.Module) -> list[tuple[object, ...]]:
    """Much quicker than a hash, and made where the weights are. A version counter would miss writes to `.data`."""
    sums: list[tuple[object, ...]] = []
    for name, tensor in _weights(module).items():
        flat = tensor.float().flatten().nan_to_num()
        sums.append((name, tensor.device, tensor.dtype, float(flat.sum()), float(flat[1:] @ flat[:-1])))
    return sums


def _plain_state(module: nn.Module) -> list[object]:
    """Each layer's type, with its numbers and words."""
    return [
        (type(part), {name: value for name, value in vars(part).items() if np.isscalar(value) and name != "training"})
        for part in module.modules()
    ]
