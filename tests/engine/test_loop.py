import gc
import weakref

import numpy as np
import pytest
from support.samples import photos, small, small_scores

import greedyfool
from greedyfool import Edits
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job, Settings


@pytest.mark.parametrize(("splits", "expected"), [(True, [7, 7]), (False, [14])])
def test_a_lone_images_probes_are_shared_between_idle_streams(splits, expected):
    model = greedyfool.load_model(lambda images: small_scores(list(images)), concurrency=2)
    model.splits_batches, sizes, answers = splits, [], []
    probes = photos()[0] ^ np.arange(14, dtype=np.uint8)[:, None, None, None]

    def one_round(task):
        sizes.clear()
        reply = yield Edits.of_images(task.image, probes)
        answers.append((list(sizes), reply.log_probs))

    list(run(model, [Job(photos()[0])], Settings(method=one_round), sizes.append))
    [(sent, log_probs)] = answers
    assert sent == expected and np.allclose(log_probs, model.classify(list(probes)).log_probs, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"method": "sparse"}, {"method": "smooth"}, {"survive_upload": True}])
def test_a_finished_photo_is_freed_without_the_garbage_collector(options):
    """With PyTorch loaded, a full collection is so rare that large photos would pile up."""
    model = small()
    gc.disable()
    try:
        benign = weakref.ref(greedyfool.attack(model, photos(1, 48)[0].copy(), budget=120, **options).benign)
        assert benign() is None
    finally:
        gc.enable()
