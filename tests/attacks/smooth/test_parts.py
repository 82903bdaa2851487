"""The norm, the directions and the choice among them."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.samples import photos

import greedyfool
from greedyfool.attacks.smooth import SmoothParameters
from greedyfool.attacks.smooth.bandit import FamilyBandit
from greedyfool.attacks.smooth.basis import PerceptualBasis
from greedyfool.attacks.smooth.norm import LocalNorm
from greedyfool.attacks.smooth.schedule import RadiusSchedule
from greedyfool.core.images import through_jpeg

PARAMETERS = SmoothParameters()


def parts(image, lossy=False):
    norm = LocalNorm(image, PARAMETERS)
    return norm, PerceptualBasis(norm, PARAMETERS, np.random.default_rng(0), lossy)


@pytest.mark.parametrize("seed", range(4))
def test_a_projection_cuts_only_where_the_change_is_too_large(seed):
    image = photos(4, 96)[seed]
    norm = LocalNorm(image, PARAMETERS)
    change = np.random.default_rng(seed).normal(0, 0.7, (3, 96, 96)).astype(np.float32)
    change[:, :24] *= 30
    fitted = norm.cut_peaks(norm.project(change, 0.8), 0.8)
    assert greedyfool.visibility(image, norm.image(change)) > 3
    assert 0.5 < greedyfool.visibility(image, norm.image(fitted)) <= 0.8
    assert np.allclose(fitted[:, 64:], change[:, 64:])


def test_colour_mottle_is_held_tighter_than_visibility_holds_it():
    grey = np.full((64, 64, 3), 128, np.uint8)
    norm = LocalNorm(grey, PARAMETERS)
    waves = np.float32([0.08, -0.16, 1])[:, None, None] * np.sin(0.75 * np.arange(64)) * np.ones((64, 1))
    assert greedyfool.visibility(grey, norm.image(8 * waves)) < 1
    assert np.abs(norm.project(8 * waves, 1)).max() < 7


@pytest.mark.parametrize("side", [32, 96])
def test_every_family_is_about_as_large_as_the_line(side):
    norm, basis = parts(photos(1, side)[0])
    sizes = [np.sqrt(np.mean(norm(basis.draw(family)) ** 2)) for family in basis.families]
    assert np.abs(np.log2(sizes)).max() < 1 and np.median(sizes) == pytest.approx(1, abs=0.15)


def test_colour_directions_leave_lightness_alone():
    image = photos(1, 96)[0]
    norm, basis = parts(image)
    for family in basis.families:
        change = (norm.image(basis.draw(family)) / 255) ** 2.2 - (image / 255) ** 2.2
        share = (change @ [0.21, 0.72, 0.07]).std() / change.std()
        assert share < 0.35 if family.colour else share > 0.8


def test_a_flat_grey_image_has_neither_detail_nor_colour():
    _, basis = parts(np.full((40, 40, 1), 77, np.uint8))
    assert {(family.colour, family.detail) for family in basis.families} == {(0, None)}


def test_lossy_directions_pass_through_jpeg():
    image = photos(1, 96)[0]

    def kept(lossy):
        norm, basis = parts(image, lossy)
        changes = [norm.image(basis.draw(family)) for family in basis.families]
        sent = np.array(changes, float) - image
        arrived = np.array([through_jpeg(changed, 75) for changed in changes], float) - through_jpeg(image, 75)
        return (sent * arrived).sum(axis=(1, 2, 3)) / (sent**2).sum(axis=(1, 2, 3))

    assert kept(lossy=False).min() < 0.02 and kept(lossy=True).min() > 0.05
    assert kept(lossy=True).mean() > 1.5 * kept(lossy=False).mean()


@pytest.mark.parametrize("scale", [1e-30, 1, 1e20])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_steepest_direction_gains_more_than_the_gradient_or_its_sign(scale):
    norm, basis = parts(photos(1)[0])
    gradient = np.random.default_rng(0).normal(size=(3, 32, 32)).astype(np.float32)
    ours, plain, sign = (
        np.vdot(gradient, norm.project(direction, 1))
        for direction in (basis.steepest(scale * gradient), 9 * gradient, 9 * np.sign(gradient))
    )
    assert ours > 1.3 * max(plain, sign)
    assert not basis.steepest(0 * gradient).any()


def test_the_bandit_finds_the_one_family_that_a_model_answers():
    _, basis = parts(photos(1, 96)[0])
    bandit = FamilyBandit(basis.families, PARAMETERS, np.random.default_rng(0))
    unlikely = bandit.shares().argmin()
    assert bandit.shares()[unlikely] < 0.002
    for _ in range(3):
        chosen = np.append(bandit.choose(6), unlikely)
        bandit.observe(chosen, np.where(chosen == unlikely, 1, 0.01))
    assert bandit.shares()[unlikely] > 0.9


@pytest.mark.parametrize(("target", "lossy", "effort"), [(None, True, 30), (1, True, 90), (1, False, 60)])
def test_a_target_through_uploads_gets_more_gradient_steps(target, lossy, effort):
    goal = SimpleNamespace(target=target, margin=lambda log_probs: [1.0])
    first = SimpleNamespace(log_probs=None)
    task = SimpleNamespace(goal=goal, first=first, gradients=True, lossy=lossy, budget=1000, spend_all=False, safety=0)
    assert RadiusSchedule(task, SmoothParameters(), thumbnail=False, hold=True).held_until == effort
