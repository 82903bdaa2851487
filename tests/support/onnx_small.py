"""The network inside both test servers. Image by image, so that its scores do not depend on the batch."""

import os

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["MODEL"], options)


def logits(batch):
    return np.concatenate([session.run(None, {"images": image[None]})[0] for image in np.asarray(batch, "f")])
