"""Visibility against Butteraugli on the results that run.py has stored, which it was not fitted on; and its speed."""

import time
import tracemalloc
from itertools import product

import numpy as np
from cases import CASES, pairs, parser, results_file, stored
from judges import butteraugli

from greedyfool.core.images import read_image, resize
from greedyfool.distances.measures import measure
from greedyfool.distances.visibility import Visibility

NEAR = 0.5, 2  # on Butteraugli
METHODS = "invisible", "invisible-gradients", "smooth", "sparse", "paper"

arguments = parser(__doc__).parse_args()

print("| Method | Images | Results | Near the line | Of those, within 1.2 | Ratio: least, median, most |")
for method, photos in product(METHODS, (False, True)):
    names = [name for name, case in CASES.items() if case.photos == photos]
    rows = {name: stored(results_file(arguments, name, method)) for name in names}
    found = [pair for case in rows if rows[case] for pair in pairs(arguments, case, rows[case]).values()]
    judged = [(*pair, butteraugli(*pair)) for pair in found]
    ratios = [Visibility(benign)(changed) / size for benign, changed, size in judged if NEAR[0] <= size <= NEAR[1]]
    if found:
        cells = ["photos" if photos else "CIFAR-10", len(found), len(ratios), "–", "–"]
        if ratios:
            cells[3] = f"{np.mean(np.abs(np.log(ratios)) <= np.log(1.2)):.0%}"
            cells[4] = ", ".join(f"{ratio:.2f}" for ratio in np.quantile(ratios, [0, 0.5, 1]))
        print(f"| `{method.replace('-', ' --')}` |", " | ".join(map(str, cells)), "|", flush=True)


def milliseconds(call, repeats):
    call()
    start = time.process_time()
    for _ in range(repeats):
        call()
    return f"{(time.process_time() - start) * 1000 / repeats:,.1f}"


def speed(size):
    benign = resize(read_image(min((arguments.data / "nips2017/images").iterdir())), size)
    changed, known = benign ^ np.random.default_rng(0).integers(0, 4, benign.shape, np.uint8), Visibility(benign)
    calls = lambda: Visibility(benign)(changed), lambda: known(changed), lambda: measure(benign, changed, False)
    cells = [milliseconds(call, 1 if benign.size > 1e6 else 50) for call in calls]
    tracemalloc.start()
    calls[0]()
    cells.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.1f}")
    tracemalloc.stop()
    print(f"| {size[1]} × {size[0]} |", " | ".join(cells), "|")


print("\n| Image | Visibility, ms | Again for the same benign image, ms | Every measure, ms | Memory, MB |")
for size in (32, 32), (224, 224), (299, 299), (3000, 4000):
    speed(size)
