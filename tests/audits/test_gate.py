import json
import sys
from functools import partial

import numpy as np
import pytest
import torch
from support.samples import Linear, photos, records, save

import greedyfool
from greedyfool.attacks.sparse import sparse

PHOTO = photos(1, 8)[0]


@pytest.fixture
def verdict(tmp_path):
    """Of an audit of one photo by a linear model with three classes."""

    def run(margin=0.5, labels=(0,), model=None, **options):
        linear = Linear(PHOTO, margin)
        out = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        model = model or (lambda x: np.hstack([scores := linear(x), scores[:, 1:] - 0.1]))
        report = greedyfool.audit(model, [PHOTO] * len(labels), out, labels=list(labels), skip_checks=True, **options)
        return "{outcome}: {reason}".format_map(report.summary["gate"])

    return run


@pytest.mark.slow
def test_only_a_thorough_run_passes(cli, quick, tmp_path):
    def verdict(*arguments):
        outcome = cli(*arguments, "--json")
        gate = json.loads(outcome.out)["gate"]["outcome"]
        assert outcome.status == (gate != "pass")
        return gate

    assert verdict(*quick, "--budget", 60, "--fail-below", 1e-4) == "inconclusive"
    assert verdict("report", tmp_path / "run", "--fail-below", 1e4) == "fail"
    assert verdict("report", tmp_path / "run") == "fail"
    thorough = [*quick[:-2], "--limit", 2, "--out", tmp_path / "thorough"]
    assert verdict(*thorough, "--fail-below", 1e-4) == "pass"
    dearer = max(record["mulfactor_loss"] for record in records(tmp_path / "thorough"))
    assert verdict(*thorough, "--fail-below", dearer) == "fail"
    assert verdict(*thorough, "--fail-below", dearer, "--tolerate", 0.5) == "pass"
    assert verdict(*thorough, "--out", tmp_path / "timed", "--time-limit", 1e-9, "--fail-below", 1e-4) == "inconclusive"
    (tmp_path / "thorough/results.jsonl").write_text("")
    assert verdict("report", tmp_path / "thorough", "--fail-below", 1e-4) == "inconclusive"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"survive_jpeg": 90}, "--survive-jpeg"),
        ({"full_size": True}, "--full-size"),
        ({"confidence": 0.5}, "--confidence"),
        ({"transform": np.copy}, "--transform"),
        ({"target": 1}, "only chosen targets"),
        ({"labels": (0, 1, 1)}, "already gets 2 of 3 images wrong"),
        ({"method": partial(sparse)}, "needs the method sparse"),
        ({"method": "smooth"}, "needs the method sparse"),
    ],
)
def test_a_run_that_answers_an_easier_question_cannot_pass(verdict, options, cause):
    judged = verdict(fail_below=1e-6, budget=600, **options)
    assert judged.startswith("inconclusive") and cause in judged


def test_an_image_is_as_weak_as_its_easiest_target(verdict):
    linear = Linear(PHOTO, 0.5)

    def model(images):
        return np.hstack([scores := linear(images), scores[:, 1:] - 9, scores[:, 1:] - 9])

    assert verdict(model=model, target="all", fail_below=1e4, tolerate=0.4, budget=99).startswith("fail: 1 of 1 ")


def test_pictures_that_went_untested_prevent_a_pass(tmp_path):
    save(tmp_path / "photos/a.png", PHOTO)
    (tmp_path / "photos/b.cr2").write_bytes(b"raw")
    gate = greedyfool.audit(Linear(PHOTO, 0.5), tmp_path / "photos", tmp_path / "run", fail_below=1e-6).summary["gate"]
    assert gate == {"outcome": "inconclusive", "reason": "1 camera raw file went untested"}


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)",
        "def model(x): raise SystemExit(0)",
        "from support.samples import small_scores as model",
    ],
)
def test_the_users_code_cannot_end_a_gated_run_with_0(cli, quick, tmp_path, code):
    (tmp_path / "mine.py").write_text(f"{code}\ndef method(task): raise SystemExit(0)")
    outcome = cli(
        *quick, "--model", f"{tmp_path}/mine.py:model", "--method", f"{tmp_path}/mine.py:method", "--fail-below", 1
    )
    assert outcome.status in (1, 2) and "exit" in outcome.err.lower()


@pytest.mark.slow
def test_accuracy_counts_all_images_and_a_robust_model_can_pass(verdict):
    assert verdict(margin=0.02, min_accuracy=0.5).startswith("fail: 0 of 1 ")
    assert verdict(margin=12, labels=(0, 1), min_accuracy=0.6).startswith("fail: 1 of 2 ")
    passed = verdict(margin=12, labels=(0, 1), min_accuracy=0.5)
    assert passed.startswith("pass: 1 of 2 ") and "from scores alone" in passed
    assert verdict(margin=12, min_accuracy=0.5, budget=20).startswith("inconclusive: 1 search ended early")


class Masked(torch.nn.Module):
    """A linear model that hides its gradient."""

    def __init__(self, margin):
        super().__init__()
        self.margin, self.weights = margin, torch.tensor(Linear(PHOTO).weights).float().permute(2, 0, 1)

    def forward(self, x):
        change = 255 * x.detach() - torch.tensor(PHOTO).permute(2, 0, 1)
        lead = self.margin + (change * self.weights).sum((1, 2, 3)) + 0 * x.sum((1, 2, 3))
        return torch.stack([lead - 50, 0 * lead - 50], 1)


@pytest.mark.slow
def test_a_pass_needs_gradients_and_scores(verdict, tmp_path):
    assert verdict(model=Masked(0.05), backend="native", min_accuracy=1).startswith("fail")
    passed = verdict(model=Masked(12), backend="native", min_accuracy=1)
    assert passed.startswith("pass") and "with gradients, then with scores" in passed
    greedyfool.audit(Masked(12), [PHOTO], tmp_path / "plain", backend="native")
    gate = greedyfool.write_report(tmp_path / "plain", min_accuracy=1).summary["gate"]
    assert gate["outcome"] == "inconclusive" and "the model has gradients" in gate["reason"]


def test_a_missing_extra_is_named_without_this_machines_paths(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    report = greedyfool.audit("cifar10-small", photos(1), tmp_path / "run", min_accuracy=0.5, budget=30)
    assert "greedyfool[torch]" in report.run.manifest.model["no_gradients"]
    assert sys.executable not in (tmp_path / "run/report.html").read_text() + (tmp_path / "run/run.json").read_text()
