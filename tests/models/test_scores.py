import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax
from support.samples import Linear, photos

import greedyfool
from greedyfool.core.errors import UsageError
from greedyfool.models.scores import ScoreReader

LOGITS = np.array([[2.3, -1.1, 0.4], [0.2, 0.1, -3.3]])
PROBABILITIES = softmax(LOGITS, axis=1)


def read(scores, kind="auto"):
    return ScoreReader(kind).read(np.array(scores))


@pytest.mark.parametrize(
    "form",
    [lambda z: z, lambda z: softmax(z, 1).astype("f"), lambda z: log_softmax(z, 1), lambda z: expit(np.diff(z))[:, 0]],
)
def test_kinds_of_scores_give_one_result(form):
    linear = Linear(photos(1, 8)[0])
    expected, result = (
        greedyfool.attack(model, linear.image, method="sparse") for model in (linear, lambda x: form(linear(x)))
    )
    assert result.mulfactor_loss == pytest.approx(expected.mulfactor_loss, rel=0.1)


def test_resolution_of_scores():
    np.testing.assert_allclose(read([[0.998, 0.002, 0]]).resolution, [[1 / 998, 0.5, np.inf]])
    for row in ([0.7012345678, 0.2987654322, 0], [2, -1, -np.inf]):
        reply = read([row])
        assert reply.resolution.tolist() == [[0, 0, np.inf]] and reply.log_probs[0, 2] < reply.log_probs[0, 1]


def test_a_top_k_answer_keeps_its_probabilities():
    np.testing.assert_allclose(np.exp(read([[0.31, 0, 0.2, 0, 0]]).log_probs[0, :3:2]), [0.31, 0.2])


@pytest.mark.parametrize("kind", ["auto", "probabilities"])
@pytest.mark.parametrize(
    "scores",
    [
        100 * PROBABILITIES,
        np.round(100 * PROBABILITIES, 1),
        np.rint(100 * PROBABILITIES),
        np.rint(255 * PROBABILITIES).astype(np.uint8),
        np.rint(256 * PROBABILITIES),
        (np.rint(256 * PROBABILITIES) - 128).astype(np.int8),
        np.rint(256 * PROBABILITIES) / 256,
        PROBABILITIES.astype(np.float16).astype(float),
        torch.tensor(PROBABILITIES).bfloat16().double().numpy(),
    ],
)
def test_other_scales_and_precisions_are_read_within_their_resolution(scores, kind):
    reply = read(scores, kind)
    assert (np.abs(reply.log_probs - np.log(PROBABILITIES)) <= 1.3 * reply.resolution + 1e-9).all()
    assert (reply.resolution * PROBABILITIES < 0.011).all()


def test_half_precision_logits_are_coarse():
    assert read(LOGITS.astype(np.float16).astype(float)).resolution[0, 0] == np.spacing(np.float16(2.3))
    assert not read(LOGITS.astype(np.float32).astype(float)).resolution.any()


@pytest.mark.parametrize(
    ("rows", "kind", "flag"),
    [
        ([[0.25, 0]], "auto", "--scores logits"),  # as a top-1 answer, its missing class would be the top one
        ([[0.21, 0.53, 0.97]], "auto", "--scores sigmoids"),
        ([[0.1234567, 0.2345678]], "auto", "--scores sigmoids"),
        ([[0.9971234, 0.0024321], [0.9971234, 0.2]], "auto", "--scores sigmoids"),
        ([[0.4, 0.6], [-0.1, 0.7]], "auto", "--scores logits"),
        ([np.uint8([200, 180, 90])], "auto", "--scores logits"),
        ([[0.4, 0.3], [-0.1, 0.7]], "sigmoids", "--scores sigmoid-logits"),
        ([[93.5, 4.2]], "sigmoids", "--scores sigmoid-logits"),
    ],
)
def test_an_ambiguous_answer_stops_the_run(rows, kind, flag):
    reader = ScoreReader(kind)
    for row in rows[:-1]:
        reader.read(np.array([row]))
    with pytest.raises(UsageError, match=flag):
        reader.read(np.array(rows[-1:]))


def test_logits_stay_logits_where_they_pass_through_the_range_of_probabilities():
    reader = ScoreReader()
    reader.read(LOGITS)
    np.testing.assert_allclose(reader.read(np.array([[0.3, 0.7, 0]])).log_probs[0], log_softmax([0.3, 0.7, 0]))


@pytest.mark.parametrize("form", [expit, lambda z: z])
def test_a_multi_label_model(form):
    linear = Linear(photos(1, 16)[0])

    def log_odds(batch):
        return np.hstack([-np.diff(linear(batch)), np.full((len(batch), 2), [4.2, -3.1])])

    result = greedyfool.attack(lambda x: form(log_odds(x)), linear.image, scores="sigmoids")
    assert (result.labels, result.predicted_labels) == ([0, 1], [1]) and log_odds(result.image[None])[0, 0] < 0
    assert dict(result.before) == pytest.approx(dict(enumerate(expit([3, 4.2, -3.1]))))


@pytest.mark.parametrize(
    ("scores", "kind"),
    [
        (LOGITS, "auto"),
        (LOGITS[:, :1], "logits"),
        (LOGITS, "sigmoids"),
        (PROBABILITIES, "probabilities"),
        (100 * PROBABILITIES, "probabilities"),
        (PROBABILITIES[:, :1], "auto"),
        (expit(LOGITS), "sigmoids"),
    ],
)
def test_pulling_back_is_the_derivative_of_reading(scores, kind):
    reader, rng = ScoreReader(kind), np.random.default_rng(0)
    reply = reader.read(scores)
    weights, step = rng.normal(size=reply.log_probs.shape), rng.normal(0, 1e-7, scores.shape)
    change = ((reader.read(scores + step).log_probs - reply.log_probs) * weights).sum()
    assert (reader.pull_back(scores, reply, weights) * step).sum() == pytest.approx(change, rel=1e-3)


def test_a_single_logit_is_not_guessed_at():
    linear = Linear(photos(1, 8)[0])
    with pytest.raises(greedyfool.GreedyFoolError, match="--scores logits"):
        greedyfool.attack(lambda x: np.diff(linear(x)), linear.image)
    assert greedyfool.attack(lambda x: np.diff(linear(x)), linear.image, scores="logits").status == "fooled"


def test_twenty_thousand_classes():
    weights = np.random.default_rng(0).normal(0, 0.02, (48, 20_000))
    result = greedyfool.attack(lambda x: x.reshape(len(x), -1) @ weights, photos(1, 4)[0], budget=200)
    assert (result.image.ravel() @ weights).argmax() == result.predicted != result.label
