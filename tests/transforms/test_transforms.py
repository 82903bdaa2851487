import json

import numpy as np
import pytest
from support.samples import Linear, photos, records, save, small, small_scores

import greedyfool
from greedyfool import Edits
from greedyfool.core.images import read_image, resize
from greedyfool.distances.norms import Linf
from greedyfool.transforms.upload import usual_upload


def mirrored_too(image):
    return [image, image[:, ::-1]]


@pytest.mark.parametrize("budget", [5, 6, 7, 30, 301])
def test_each_output_of_a_transform_is_a_query_and_all_are_fooled(budget):
    linear = Linear(np.hstack([half := photos(1, 8)[0][:, :4], half[:, ::-1]]), margin=0.5)
    result = greedyfool.attack(linear, linear.image, transform=mirrored_too, method="sparse", budget=budget)
    assert result.queries == linear.count <= budget and (budget < 300 or result.status == "fooled")
    if result.status == "fooled":
        assert linear(np.stack(mirrored_too(result.image))).argmax(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("transform", "cause"), [(lambda x: 1 / 0, "ZeroDivision"), (lambda x: [], "no image"), (3, "function")]
)
def test_a_faulty_transform_is_named(transform, cause):
    with pytest.raises(greedyfool.GreedyFoolError, match=cause):
        greedyfool.attack(small(), photos()[0], transform=transform)


def test_a_users_distance_chooses_the_result():
    linear = Linear(np.full((8, 8, 3), (100, 120, 140), np.uint8), margin=0.5)
    faint, speck = (
        linear.image - np.sign(linear.weights),
        linear.image - 90 * np.sign(linear.weights) * (np.abs(linear.weights) > 0.008),
    )

    def both(task):
        yield Edits.of_images(task.image, np.stack([faint, speck]))

    class Count(greedyfool.Distance):
        def __call__(self, changed):
            return np.count_nonzero(changed != self.benign)

    for distance, best in ((Linf, faint), (Count, speck)):
        assert np.array_equal(greedyfool.attack(linear, linear.image, method=both, distance=distance).image, best)


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.slow
def test_a_result_survives_uploads_that_nobody_has_seen(cli, tmp_path, gradients):
    photo = save(tmp_path / "a.png", photos(2, 120)[1])
    flags = ["--survive-upload", "--budget", 2000, *["--gradients"] * gradients]
    assert cli("attack", photo, "--model", "cifar10-small", "--out", tmp_path / "run", *flags).status == 0
    [record] = records(tmp_path / "run")
    assert np.array_equal(read_image(tmp_path / "run" / record["benign"]), photos(2, 120)[1])
    saved, rng = read_image(tmp_path / "run" / record["adversarial"]), np.random.default_rng(7)
    answers = small_scores(
        [resize(image, (32, 32)) for image in (saved, *(usual_upload(saved, rng) for _ in range(20)))]
    )
    assert answers[0].argmax() != record["label"] and (answers.argmax(axis=1) != record["label"]).mean() >= 0.9
    assert record["uploads_tried"] == 10 and record["uploads_held"] >= 9
    again = json.loads(cli("verify", tmp_path / "run", "--json").out)
    assert (again["held"], again["uploads_tried"]) == (1, 10) and again["uploads_held"] >= 9


def test_a_users_own_upload_and_every_query_counts():
    linear, seen = Linear(photos(1, 16)[0], margin=0.5), []

    def darker(image, rng):
        seen.append(rng.integers(1, 10**9))
        return image - np.minimum(image, 2)

    result = greedyfool.attack(linear, linear.image, upload=darker, budget=3000)
    assert result.queries == linear.count and (result.uploads_held, result.uploads_tried) == (10, 10)
    assert len(set(seen[-10:])) == 10 and not set(seen[-10:]) & set(seen[:-10])


@pytest.mark.parametrize("budget", [81, 100, 102, 103, 150])
def test_a_tight_budget_still_ends_in_a_success_through_uploads(budget):
    photo = photos(1, 32)[0]

    def only_heavy_noise_fools(images):
        return np.stack([28 - np.abs(images - photo.astype(float)).mean(axis=(1, 2, 3)), np.zeros(len(images))], 1) - 50

    assert (
        greedyfool.attack(only_heavy_noise_fools, photo, survive_upload=True, size=32, budget=budget).status == "fooled"
    )
