"""The two wire formats: the Open Inference Protocol, and TensorFlow Serving's REST predict."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import orjson

from greedyfool.core.arrays import Array
from greedyfool.core.errors import UsageError
from greedyfool.models.served.transport import RejectedError, Transport

_JSON = {"Content-Type": "application/json"}
_HEADER_LENGTH = "Inference-Header-Content-Length"
_OPEN_TYPES = {"FP16": "float16", "FP32": "float32", "FP64": "float64"} | {
    f"{kind}INT{bits}": f"{kind.lower()}int{bits}" for kind in ("", "U") for bits in (8, 16, 32, 64)
}
_TENSORFLOW_TYPES = {"DT_HALF": "float16", "DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_UINT8": "uint8"}


@dataclass(frozen=True)
class Metadata:
    """What a server says about its input. It often says nothing."""

    name: str | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    largest_batch: int | None = None


class Wire(Protocol):
    has_binary: bool

    def metadata(self) -> Metadata: ...

    def infer(self, name: str, batch: Array, binary: bool) -> dict[str, Any]:
        """The model's outputs by name."""


def wire_for(path: str, transport: Transport) -> Wire:
    if re.search(r"/v2/models/[^/]+", path):
        return OpenInference(path.removesuffix("/infer"), transport)
    if re.search(r"/v1/models/[^/]+", path):
        return TensorFlowServing(path.removesuffix(":predict"), transport)
    raise UsageError("a model's URL ends in /v2/models/NAME (Open Inference) or /v1/models/NAME (TensorFlow Serving)")


def _to_json(message: dict[str, Any]) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)


@dataclass
class OpenInference:
    path: str
    transport: Transport
    has_binary = True

    def metadata(self) -> Metadata:
        inputs = self.transport.send(self.path).json().get("inputs") or []
        if len(inputs) > 1:
            raise UsageError(f"a classifier has one input; this has {', '.join(entry['name'] for entry in inputs)}")
        largest = None
        with suppress(RejectedError, ValueError):  # only Triton has this page
            largest = self.transport.send(f"{self.path}/config").json().get("max_batch_size") or None
        if not inputs:
            return Metadata(largest_batch=largest)
        if inputs[0]["datatype"] not in _OPEN_TYPES:
            raise UsageError(f"the model takes {inputs[0]['datatype']}, not numbers: wrap its API in a function")
        return Metadata(inputs[0]["name"], inputs[0]["shape"], _OPEN_TYPES[inputs[0]["datatype"]], largest)

    def infer(self, name: str, batch: Array, binary: bool) -> dict[str, Any]:
        datatype = next(key for key, dtype in _OPEN_TYPES.items() if dtype == batch.dtype)
        tensor = {"name": name, "shape": batch.shape, "datatype": datatype}
        if binary:
            head = _to_json({"inputs": [tensor | {"parameters": {"binary_data_size": batch.nbytes}}]})
            body = head + batch.astype(batch.dtype.newbyteorder("<"), copy=False).tobytes()
            headers = {"Content-Type": "application/octet-stream", _HEADER_LENGTH: str(len(head))}
        else:
            body, headers = _to_json({"inputs": [tensor | {"data": batch.ravel()}]}), _JSON
        # Scores are small, so they are not asked for in binary.
        outputs = self.transport.send(f"{self.path}/infer", body, headers).json()["outputs"]
        return {
            output["name"]: np.array(output["data"], _OPEN_TYPES.get(output["datatype"])).reshape(output["shape"])
            for output in outputs
        }


@dataclass
class TensorFlowServing:
    path: str
    transport: Transport
    has_binary = False

    def metadata(self) -> Metadata:
        self.transport.send(self.path)  # shows a wrong name at once
        try:
            signatures = self.transport.send(f"{self.path}/metadata").json()["metadata"]["signature_def"]
            [(name, entry)] = signatures["signature_def"]["serving_default"]["inputs"].items()
            shape = [int(dimension["size"]) for dimension in entry["tensor_shape"]["dim"]]
        except (RejectedError, KeyError, ValueError):  # KServe's V1 has no metadata
            return Metadata()
        return Metadata(name, shape, _TENSORFLOW_TYPES.get(entry["dtype"]))

    def infer(self, name: str, batch: Array, binary: bool) -> dict[str, Any]:
        body = _to_json({"instances": np.ascontiguousarray(batch)})
        rows = self.transport.send(f"{self.path}:predict", body, _JSON).json()["predictions"]
        if isinstance(rows[0], dict):  # several outputs, row by row
            return {key: np.array([row[key] for row in rows]) for key in rows[0]}
        return {"predictions": np.array(rows)}
