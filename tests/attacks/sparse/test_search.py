"""The sparse search, on a linear model whose optimum is known and on a real network."""

from functools import partial

import numpy as np
import pytest
import torch
from support.samples import Linear, photos, small, small_scores

import greedyfool
from greedyfool.attacks.sparse import SparseParameters, sparse
from greedyfool.distances.mulfactor import MulFactorCost


def linear_optimum(model):
    """The fractional knapsack over each value's whole move. No success can cost much less."""
    image, weights = model.image.ravel().astype(int), model.weights.ravel()
    moves = np.where(weights > 0, -image, 255 - image)
    costs, gains = MulFactorCost.of(model.image).terms(slice(None), moves), -moves * weights
    order = np.argsort(costs / np.maximum(gains, 1e-12))[: np.count_nonzero(moves)]
    return np.interp(model.margin, np.cumsum(gains[order]), np.cumsum(costs[order]))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_comes_close_to_the_optimum(seed):
    model = Linear(photos(3, 16)[seed], margin=6, seed=seed)
    result = greedyfool.attack(model, model.image, method="sparse")
    assert 0.9 < result.mulfactor_loss / linear_optimum(model) < 1.25
    assert result.queries == model.count < 1500
    assert result.cut_short is None


@pytest.mark.slow
def test_sparse_beats_paper_with_a_tenth_of_the_queries():
    ours, theirs = (greedyfool.attack_many(small(), photos(2), method=method) for method in ("sparse", "paper"))
    assert all(12_000 < result.queries < 12_100 for result in theirs)
    assert sum(result.queries for result in ours) < 2400
    assert np.prod([b.mulfactor_loss / a.mulfactor_loss for a, b in zip(ours, theirs, strict=True)]) > 1.5**2


def test_blocks_rescue_a_tight_budget_on_a_model_that_averages():
    image = photos(1, 96)[0]

    def model(images):
        return np.stack([4 + 0 * (blue := images[..., 2].mean(axis=(1, 2))), blue - image[..., 2].mean()], axis=1) - 9

    assert (
        greedyfool.attack(model, image, method="sparse", budget=200).status == "fooled"
    )  # it takes over 150 single values


@pytest.mark.slow
def test_confidence():
    result = greedyfool.attack(small(), photos()[2], method="sparse", confidence=0.9)
    assert 0.9 < np.exp(small_scores([result.image])[0, result.predicted]) < 0.93


def test_parameters_change_the_search():
    model = Linear(photos(1, 16)[0], margin=6)
    impatient = partial(sparse, parameters=SparseParameters(window=30, min_saving_by_goal=(1e-3, 1e-3)))
    usual, short = (greedyfool.attack(model, model.image, method=method) for method in (sparse, impatient))
    assert short.queries < 0.7 * usual.queries and short.mulfactor_loss > usual.mulfactor_loss


@pytest.mark.parametrize("budget", [200, 10_000])
def test_an_edit_that_costs_three_queries_only_triples_them(budget):
    model = Linear(photos(1, 16)[0], margin=6)
    plain = greedyfool.attack(model, model.image, method="sparse", budget=budget)
    tripled = greedyfool.attack(model, model.image, method="sparse", budget=3 * budget, transform=lambda x: [x] * 3)
    assert tripled.mulfactor_loss == pytest.approx(plain.mulfactor_loss, rel=0.1)
    assert tripled.queries == pytest.approx(3 * plain.queries, rel=0.1)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 17, 1), (12, 12, 3)])
@pytest.mark.parametrize("budget", [3, 9, 60, 600])
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.slow
def test_the_gradient_search_on_odd_images_and_budgets(shape, budget):
    torch.manual_seed(0)
    image, layer = np.full(shape, (127, 128, 129)[: shape[2]], np.uint8), torch.nn.Linear(int(np.prod(shape)), 2)
    with torch.no_grad():
        layer.bias += torch.tensor([0.05, 0]) - layer(torch.full((layer.in_features,), 128 / 255))
    module = torch.nn.Sequential(torch.nn.Flatten(), layer)
    result = greedyfool.attack(
        module, image, method="sparse", gradients=True, budget=budget, channels=shape[2], backend="native"
    )
    assert result.queries <= min(budget, 500) and (budget < 60 or result.status == "fooled")
    if result.status == "fooled":
        assert module(torch.tensor(result.image).permute(2, 0, 1)[None] / 255).argmax() == 1


@pytest.mark.slow
def test_the_gradient_search_gives_up_on_a_model_that_nothing_fools():
    torch.manual_seed(0)
    layer = torch.nn.Linear(48, 2)
    layer.bias.data = torch.tensor([50.0, -50.0])
    module = torch.nn.Sequential(torch.nn.Flatten(), layer)
    result = greedyfool.attack(module, photos(1, 4)[0], method="sparse", gradients=True, backend="native")
    assert (result.status, result.cut_short) == ("not_found", None) and 4900 <= result.queries < 5000
