"""The handwritten digits that scikit-learn ships (UCI, Alpaydin and Kaynak), as uint8 [N, 8, 8, 1] images."""

import numpy as np
from sklearn.datasets import load_digits

_digits = load_digits()
images, labels = np.rint(_digits.images[..., None] * 255 / 16).astype(np.uint8), _digits.target
