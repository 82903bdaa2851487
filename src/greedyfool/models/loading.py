"""From a MODEL string, a module or a function to its adapter."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

from greedyfool.core.errors import UsageError, one_line, require
from greedyfool.models.base import Model, ModelOptions
from greedyfool.models.bundled import BUNDLED, load_bundled
from greedyfool.models.callables import CallableModel
from greedyfool.models.served.address import Address, is_url

ModelLike: TypeAlias = Model | str | os.PathLike[str] | Callable[..., Any]

UNNAMED = "python:object"  # stands for a model that was passed in, not named
# Adapters by a name's prefix and by a file's suffix. They are imported on use.
_HUBS = {"timm": "timm:load_timm", "hf": "huggingface:load_huggingface"}
_FILES = {".onnx": "onnx:OnnxModel", ".pt2": "exported:load_exported"}
_PICKLES = (".pt", ".pth", ".pkl", ".ckpt", ".bin")


def load_model(source: ModelLike, options: ModelOptions, gradients: bool = False, download: bool = True) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return _load_named(os.fspath(source), options, gradients, download)
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        from greedyfool.models.pytorch import TorchModel

        return TorchModel(source, options)
    if not callable(source):
        raise UsageError(f"a model is a name, a file, a PyTorch module or a function, not a {type(source).__name__}")
    return CallableModel(source, options)


def public_name(name: str) -> str:
    """A MODEL string as it may be stored and shown: without credentials, and good from any folder."""
    if is_url(name):
        return str(Address.of(name))
    file = model_file(name)
    return name if file is None else name.replace(name.rpartition(":")[0] if ".py:" in name else name, str(file), 1)


def model_file(name: str) -> Path | None:
    """The file that a MODEL string names, if it names one."""
    if name in BUNDLED or name.startswith((*(f"{hub}:" for hub in _HUBS), UNNAMED)) or is_url(name):
        return None
    return Path(name.rpartition(":")[0] if ".py:" in name else name).resolve()


def _load_named(name: str, options: ModelOptions, gradients: bool, download: bool) -> Model:
    scheme, _, rest = name.partition(":")
    if name in BUNDLED:
        return load_bundled(name, options, gradients)
    if scheme in _HUBS:
        return _adapter(_HUBS[scheme])(rest, options, download)
    if is_url(name):
        require("httpx", "served")
        require("orjson", "served")
        from greedyfool.models.served.model import ServedModel

        return ServedModel(name, options)
    if ".py:" in name:
        model = load_model(load_object(name), options)
        model.identity = hashlib.sha256(
            Path(name.rpartition(":")[0]).read_bytes() + model.identity.encode()
        ).hexdigest()
        return model
    return _load_file(Path(name), options)


def _load_file(path: Path, options: ModelOptions) -> Model:
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise UsageError(
            f"{path} is a pickle, which can run any code, so it is never loaded. Export the model with "
            "torch.export.save(torch.export.export(model.eval(), (example,)), 'model.pt2'), or pass file.py:object"
        )
    if suffix not in _FILES:
        kinds = [*BUNDLED, *(f"x{ending}" for ending in _FILES), *(f"{hub}:NAME" for hub in _HUBS)]
        raise UsageError(f"{path} is not a model. Use {', '.join(kinds)}, file.py:object or a URL")
    if not path.is_file():
        raise UsageError(f"{path}: no such model file")
    return _adapter(_FILES[suffix])(path, options)


def _adapter(path: str) -> Callable[..., Model]:
    adapter: Callable[..., Model] = resolve_name(f"{__package__}.{path}")
    return adapter


def load_object(name: str) -> Any:
    """Run the user's `file.py:object`, and return the object."""
    file, _, attribute = name.rpartition(":")
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(f"greedyfool_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise UsageError(f"{file}: no such Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # the file may import its neighbours
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(f"{file} failed: {one_line(error)}") from error
    if not hasattr(module, attribute):
        raise UsageError(f"{file} defines no {attribute!r}")
    if isinstance(getattr(module, attribute), type):
        raise UsageError(f"{name} is a class: name an instance of it, with its weights loaded")
    return getattr(module, attribute)
