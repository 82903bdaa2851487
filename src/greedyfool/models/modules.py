"""Run a PyTorch module forwards and backwards on one device, and leave it as it was."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from greedyfool.core.arrays import Array, Floats
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import NoGradientsError
from greedyfool.core.threads import usable_cores
from greedyfool.models.devices import device_of, limit_this_thread, pick_device, streams_on, true_float32
from greedyfool.models.options import ModelOptions
from greedyfool.models.outputs import as_numpy, scores_in
from greedyfool.models.signature import Signature
from greedyfool.models.tensors import InputFormat


class _Scores(nn.Module):
    """The module with its class scores as its only output, which is what a converter needs."""

    def __init__(self, module: nn.Module, options: ModelOptions) -> None:
        super().__init__()
        self.module, self._options = module, options

    def forward(self, batch: Tensor) -> Any:
        return scores_in(self.module(batch), len(batch), self._options)


class ModuleRunner:
    def __init__(self, module: nn.Module, options: ModelOptions, signature: Signature, shared: bool) -> None:
        """A `shared` module is the user's. Any other is ours alone, and in evaluation mode."""
        self.device = pick_device(options.device, module)
        self.copied = shared and device_of(module) != self.device  # `to` works in place
        self.scores = _Scores((deepcopy(module) if self.copied else module), options)
        if device_of(module) != self.device:
            self.scores.to(self.device)
        self._signature, self._shared, self._lock = signature, shared, threading.Lock()
        self._dtype = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
        self._layout = torch.preserve_format
        # Two batches in flight keep the device busy while the search works. On a CPU each has half the cores.
        on_cpu = self.device.type == "cpu"
        self.streams = streams_on(self.device, options.concurrency, min(2, usable_cores()) if on_cpu else 2)
        self._threads = max(1, usable_cores() // self.streams) if on_cpu else None
        self._home = threading.get_ident()

    def try_channels_last(self, batch: Array) -> None:
        """Convolutions on a CPU are up to three times as fast so, but a module that calls `view` may refuse it."""
        if self.device.type == "cpu" and self._signature.input_format.channels_first:
            self._layout = torch.channels_last
            try:
                self(batch)
            except Exception:
                self._layout = torch.preserve_format

    def tune_for_gradients(self) -> None:
        """Spare a module of our own from keeping what its weights' gradients need, and from reordering its weights."""
        if not self._shared:
            self.scores.requires_grad_(False)
            for layer in self.scores.modules():
                if type(layer) is nn.Conv2d and self._layout == torch.channels_last:
                    layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Evaluation mode and true float32 for a moment, with the user's settings put back."""
        if self._threads and threading.get_ident() != self._home:
            limit_this_thread(self._threads)
        with ExitStack() as stack:
            if self._shared or self.device.type != "cpu":
                stack.enter_context(self._lock)
            if self.device.type == "cuda":
                stack.enter_context(true_float32())
            for part in self.scores.modules() if self._shared else ():
                if part.training:
                    stack.callback(setattr, part, "training", True)
                    part.training = False
            yield

    def batch(self, parts: Sequence[Edits], input_format: InputFormat) -> Tensor:
        if self.device.type == "cpu":
            return torch.from_numpy(input_format.batch(parts))
        return edited_on(self.device, parts, input_format)

    def _forward(self, piece: Tensor) -> Any:
        return self.scores(
            piece.to(self._dtype if piece.is_floating_point() else piece.dtype, memory_format=self._layout)
        )

    def __call__(self, batch: Array | Tensor) -> Array:
        with self.evaluating(), torch.no_grad():
            on_device = torch.as_tensor(batch, device=self.device)
            scores: Array = self._signature.run(lambda piece: as_numpy(self._forward(piece)), on_device)
            return scores

    def last_step(self, batch: Tensor) -> str | None:
        """Autograd's name for the operation that gives the scores, or None if they have no gradient."""
        try:
            with self.evaluating(), torch.enable_grad():
                example = batch[[0] * (self._signature.fixed_batch or 1)].to(self.device).requires_grad_()
                return str(self._forward(example).grad_fn.name())
        except Exception:  # integers, a detour through NumPy, or scores that were detached
            return None

    def differentiate(
        self,
        parts: Sequence[Edits],
        input_format: InputFormat,
        read: Callable[[Sequence[Edits], Floats], tuple[Reply, Floats]],
    ) -> Reply:
        """`read` turns the scores into a reply, and gives the derivative with respect to them."""
        batch = self.batch(parts, input_format)
        if not batch.is_floating_point():
            raise NoGradientsError("this model takes integers, which have no gradient")
        with self.evaluating(), torch.enable_grad():
            scores = self._signature.run(self._forward, batch.requires_grad_(), torch.cat)
        if not getattr(scores, "requires_grad", False):
            raise NoGradientsError("this model's scores have no gradient")
        reply, slopes = read(parts, as_numpy(scores))
        # A confident model's slopes are out of float32's range, so they pass through the module at a size of 1.
        sizes = np.abs(slopes).reshape(len(slopes), -1).max(axis=1).clip(1e-300)
        unit = torch.from_numpy((slopes.T / sizes).T.astype(np.float32)).to(scores)
        [gradients] = torch.autograd.grad(scores, batch, unit)
        per_level = input_format.per_level(np.nan_to_num(as_numpy(gradients)))
        return replace(reply, gradients=per_level * sizes.clip(1e-30, 1e30).astype(np.float32)[:, None, None, None])


def edited_on(device: torch.device, parts: Sequence[Edits], input_format: InputFormat) -> Tensor:
    """Send each base once, and apply its edits where the model lives."""
    batches = []
    for edits in parts:
        arrays = (input_format.tensor(edits.base), edits.rows, *input_format.locate(edits))
        base, rows, places, numbers = (torch.from_numpy(array).to(device) for array in arrays)
        batch = base.reshape(1, -1).repeat(len(edits), 1)
        batch[rows, places] = numbers
        batches.append(batch.reshape(len(edits), *base.shape))
    return torch.cat(batches)


def gradient_batch(signature: Signature) -> int:
    """On a CPU. More than a few photos at once gain nothing, and their activations fill the memory."""
    return 4 if signature.size and min(signature.size) > 100 else 16
