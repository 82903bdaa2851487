"""The two CIFAR-10 classifiers that ship with the package. `MODEL_CARD.md` describes them."""

from dataclasses import replace
from pathlib import Path

from greedyfool.core.errors import require
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.onnx import OnnxModel

CIFAR10_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
BUNDLED = {"cifar10-densenet": "densenet", "cifar10-small": "small"}


def load_bundled(name: str, options: ModelOptions, gradients: bool) -> Model:
    """The ONNX form, which needs no PyTorch, unless gradients or a named device call for the module."""
    options = replace(options, size=options.size or 32, classes=options.classes or CIFAR10_CLASSES)
    model: Model
    if gradients or options.device not in (None, "cpu"):
        require("torch", "torch")
        from greedyfool.models.bundled.networks import pretrained
        from greedyfool.models.pytorch import TorchModel

        model = TorchModel(pretrained(BUNDLED[name]), options)
    else:
        model = OnnxModel(Path(__file__).with_name(f"{BUNDLED[name]}.onnx"), options)
    model.preprocessing_assumed = False
    model.identity = name
    return model
