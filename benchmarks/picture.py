"""Draw docs/images/methods.png: one photo under three methods."""

from pathlib import Path

import skimage.data

import greedyfool
from greedyfool.core.images import magnified_difference
from greedyfool.core.words import number
from greedyfool.report.charts import drawing

model = greedyfool.load_model("cifar10-small")
with drawing(10, 5.6) as figure:
    top, bottom = figure.subplots(2, 4)
    for method, above, below in zip(("paper", "sparse", "smooth"), top[1:], bottom[1:], strict=True):
        result = greedyfool.attack(model, skimage.data.chelsea()[:, 75:375], "cat", method=method)
        difference, factor = magnified_difference(result.benign, result.image)
        flip = greedyfool.score(result.benign, result.image)["flip"]
        above.imshow(result.image, interpolation="nearest")
        above.set_title(f"{method}: {model.classes.title(result.predicted)}\n{result.queries:,} queries")
        below.imshow(difference, interpolation="nearest")
        below.set_title(f"× {factor}; loss {number(result.mulfactor_loss)}, FLIP {flip:.4f}", fontsize=10)
    top[0].imshow(result.benign, interpolation="nearest")
    top[0].set_title("original: cat")
    for axes in figure.axes:
        axes.axis("off")
    figure.savefig(Path(__file__).parents[1] / "docs/images/methods.png", dpi=100)
