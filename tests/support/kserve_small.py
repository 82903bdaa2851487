"""KServe on loopback, without gRPC: `small` gives logits, `top3` classes and scores, and `label` an index."""

import sys

import kserve
import numpy as np
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.model_repository_extension import ModelRepositoryExtension
from kserve.protocol.rest.server import RESTServer
from onnx_small import logits


class Small(kserve.Model):
    def predict(self, payload, headers=None):
        if isinstance(payload, dict):
            return {"predictions": logits(payload["instances"]).tolist()}
        scores = logits(payload.inputs[0].as_numpy())
        top = np.argsort(-scores, axis=1)[:, :3]
        arrays = {
            "small": [("logits", "FP32", scores)],
            "top3": [("classes", "INT64", top), ("scores", "FP32", np.take_along_axis(scores, top, axis=1))],
            "label": [("label", "INT64", top[:, 0])],
        }[self.name]
        outputs = [kserve.InferOutput(name, list(a.shape), kind, a.ravel().tolist()) for name, kind, a in arrays]
        return kserve.InferResponse("", self.name, outputs)


repository = kserve.ModelRepository()
for model in map(Small, ("small", "top3", "label")):
    model.ready = True
    repository.update(model)
server = RESTServer(
    "kserve.model_server:app", DataPlane(repository), ModelRepositoryExtension(repository), int(sys.argv[1])
)
server.config.host = "127.0.0.1"
server.run()
