import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from support.samples import photos, save

import greedyfool
from greedyfool.core.arrays import to_pixels
from greedyfool.core.edits import Edits
from greedyfool.distances import visibility
from greedyfool.distances.visibility import Visibility

FLAT = np.full((96, 96, 3), 128, np.uint8)


def noise(shape, sigma=0.0, seed=0):
    field = np.random.default_rng(seed).normal(size=shape[:2])
    if sigma:
        field = gaussian_filter(field, sigma) - gaussian_filter(field, 2 * sigma)
    return (field / field.std())[..., None]


def with_speck(benign, place, change):
    changed = benign.astype(int)
    changed[place] += change
    return to_pixels(changed)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 3]), st.sampled_from([1, 256]))
def test_any_change_has_a_size_and_a_map_that_gives_it(seed, height, width, channels, levels):
    rng = np.random.default_rng(seed)
    benign = rng.integers(0, levels, (height, width, channels), np.uint8)
    changed, measure = benign ^ rng.integers(1, 2 ** (1 + seed % 8), benign.shape, np.uint8), Visibility(benign)
    assert measure(benign.copy()) == 0
    assert not measure.map(benign).any()
    shown = measure.map(changed)
    assert shown.shape == (height, width)
    assert 0 < shown.max() <= measure(changed) < np.inf
    assert measure(changed.astype(float)) == pytest.approx(measure(changed), rel=1e-3)


def test_grey_is_measured_as_three_equal_channels():
    benign = photos()[0][..., :1]
    changed = to_pixels(benign + 3 * noise(benign.shape))
    in_colour = greedyfool.visibility(benign.repeat(3, 2), changed.repeat(3, 2))
    assert greedyfool.visibility(benign, changed) == pytest.approx(in_colour, rel=1e-3)


@pytest.mark.parametrize("benign", photos(4))
def test_a_stronger_change_is_more_visible(benign):
    values = [Visibility(benign)(to_pixels(benign + size * noise(benign.shape))) for size in (0.5, 1, 2, 4, 8, 16, 32)]
    assert values == sorted(values)
    assert values[0] < 1 < values[-1]


def test_the_map_is_where_the_change_is():
    shown = greedyfool.visibility_map(FLAT, with_speck(FLAT, (20, 71), 60))
    assert shown[20, 71] == shown.max() > 20 * shown[70:, :30].max()


def test_texture_masks_a_change():
    busy, change = to_pixels(FLAT + 25 * noise(FLAT.shape, 0.7, seed=1)), 3 * noise(FLAT.shape)
    assert Visibility(FLAT)(FLAT + change) > 2 * Visibility(busy)(busy + change)


def test_a_visible_change_counts_for_more_over_a_large_area():
    measure = Visibility(FLAT)
    speck, dense = with_speck(FLAT, (40, 40), 60), to_pixels(FLAT + 6 * noise(FLAT.shape))
    assert measure(speck) == pytest.approx(measure.map(speck).max(), rel=0.02)
    assert measure(dense) > 1.1 * measure.map(dense).max()


def test_colour_mottle_of_even_lightness_is_visible(monkeypatch):
    changed = FLAT + 12 * noise(FLAT.shape, 1) * [0.13, -0.18, 1]  # only the short cones see it
    assert Visibility(FLAT)(changed) > 1
    monkeypatch.setattr(visibility, "mottle", lambda *_: 0)
    assert Visibility(FLAT)(changed) < 0.8


def test_tiles_join_without_seams(monkeypatch):
    benign = skimage.data.coffee()[:201, :301]
    changed = to_pixels(benign + 2 * noise(benign.shape) + noise(benign.shape, 6) * [1, 0, 2])
    whole = Visibility(benign).map(changed)
    monkeypatch.setattr(visibility, "_TILE", 100)
    np.testing.assert_allclose(Visibility(benign).map(changed), whole, atol=1e-3 * whole.max())


@pytest.mark.slow
@pytest.mark.parametrize(("cores", "most"), [(1, 100e6), (64, 250e6)])  # four tiles at a time, however many cores
def test_a_large_image_takes_little_memory(monkeypatch, cores, most):
    monkeypatch.setattr("greedyfool.core.threads.usable_cores", lambda: cores)
    benign = np.tile(skimage.data.astronaut(), (4, 5, 1))
    changed = benign ^ 1
    tracemalloc.start()
    value = Visibility(benign)(changed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value > 0
    assert peak < most


@pytest.mark.parametrize("side", [32, 80])
def test_nearest_is_the_least_visible_of_the_rows(side):
    benign, rng = photos(2, side)[1], np.random.default_rng(0)
    edits = Edits.of_pixels(benign, rng.integers(0, [side, side, 256, 256, 256], (50, 5)))
    rows, measure = np.arange(5, 45), Visibility(benign)
    values = [measure(edits.image(row)) for row in rows]
    assert measure.nearest(edits, rows) == (rows[np.argmin(values)], min(values))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("butteraugli_main"), reason="needs butteraugli_main, from libjxl-devtools")
def test_the_scale_is_that_of_butteraugli(tmp_path):
    """Near the line, on photos that the fit has not seen."""
    ratios = []
    for seed, benign in enumerate(photos(12, 64)):
        for changed in (
            to_pixels(benign + 1.5 * noise(benign.shape, seed=seed)),
            to_pixels(benign + noise(benign.shape, 1, seed) * [0.5, 0, 2]),
            to_pixels(0.5 * benign + 0.5 * gaussian_filter(benign.astype(float), (1, 1, 0))),
            with_speck(benign, (10 + 4 * seed, 30), [-20, 0, 40]),
        ):
            files = save(tmp_path / "benign.ppm", benign), save(tmp_path / "changed.ppm", changed)
            printed = subprocess.run(["butteraugli_main", *files], capture_output=True, check=True).stdout
            if 0.5 <= (expected := float(printed.split()[0])) <= 2:
                ratios.append(greedyfool.visibility(benign, changed) / expected)
    assert len(ratios) >= 20
    assert np.median(ratios) == pytest.approx(1, abs=0.06)
    assert np.mean(np.abs(np.log(ratios)) < np.log(1.2)) >= 0.8  # about 0.93 on hundreds; this is a few dozen
