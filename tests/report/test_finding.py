import csv
import json
import shutil
import subprocess
import sys

import pytest
from support.runs import ERROR, FORMAT_1, HOLDS, WRONG, made_up

import greedyfool


def summary_of(tmp_path, results, **settings):
    return greedyfool.write_report(made_up(tmp_path / "run", results, **settings)).summary


@pytest.mark.parametrize(
    ("results", "finding"),
    [
        (
            [0.5] * 91 + [HOLDS] * 2 + [WRONG] * 7 + [ERROR],
            "Right on 93% of 100 photos. With changes that people do not notice: 2%. "
            "An outsider needs about 140 queries a photo.",
        ),
        ([1.01, 4], "do not notice: 100%. With visible changes too: 0%. For a visible change, an outsider needs"),
        ([1, HOLDS, HOLDS], "67%. Where an invisible change was found, an outsider needed about 140 queries."),
        ([(0.5, {"gradient_queries": 3})], "Someone with the model's weights needs"),
        ([(0.5, {"labelled": False})], "the model keeps its answer on 0% of 1 photo."),
        ([HOLDS], "100%. A change that fools the model was not found within 200 queries."),
        ([WRONG], "Right on 0% of 1 photo. No image could be attacked"),
        ([ERROR], "No image could be attacked."),
        ([0.5] * 299 + [HOLDS], "do not notice: 0.3%."),
    ],
)
def test_the_finding(tmp_path, results, finding):
    assert finding in summary_of(tmp_path, results)["finding"]


def test_a_method_with_another_aim_does_not_vouch_for_a_model(tmp_path):
    assert "sparse is not made to find invisible" in summary_of(tmp_path, [4, 5], method="sparse")["finding"]
    assert "Run the default method" in (tmp_path / "run/report.html").read_text()


def test_searches_that_ran_out_are_pointed_out(tmp_path):
    summary = summary_of(tmp_path, [HOLDS, *((result, {"cut_short": "budget"}) for result in (0.5, 3, HOLDS))])
    assert summary["undecided"] == 2 and "2 of the searches reached" in (tmp_path / "run/report.html").read_text()


def test_an_image_with_many_targets_counts_once(tmp_path):
    results = [(result, {"source": "a.png", "target": n}) for n, result in enumerate([HOLDS, HOLDS, 0.5])]
    summary = summary_of(tmp_path, [*results, (HOLDS, {"source": "b.png", "target": 0})], target="all")
    assert [summary["attacked_accuracy"][key] for key in ("hits", "of")] == [1, 2]


def test_the_weakest_classes(tmp_path):
    by_class = {0: [HOLDS] * 4, 1: [3, 0.5], 2: [0.9, 0.8], 3: [0.1, 0.2], 4: [WRONG, WRONG], 5: [3, 3]}
    results = [(result, {"label": label}) for label, each in by_class.items() for result in each]
    assert [row["class"] for row in summary_of(tmp_path, results)["classes"]] == [4, 3, 2, 1, 5, 0]


def test_accuracy_at_each_linf_bound(cli, tmp_path):
    made_up(tmp_path / "run", [*((2, {"linf": n}) for n in (1, 2, 3, 8, 9, 17)), WRONG, HOLDS], method="pgd")
    assert "Accuracy at L∞ 8/255" in cli("report", tmp_path / "run").out
    by_bound = json.loads((tmp_path / "run/summary.json").read_text())["accuracy_by_linf"]
    assert {bound: each["hits"] for bound, each in by_bound.items()} == {"1": 6, "2": 5, "4": 4, "8": 3, "16": 2}
    assert "16/255" in (tmp_path / "run/report.html").read_text()


def test_several_labels_and_uploads(tmp_path):
    fields = {"labels": [3, 5], "predicted_labels": [], "uploads_tried": 5, "uploads_held": 4}
    summary = summary_of(tmp_path, [(0.5, fields)])
    [row] = csv.DictReader((tmp_path / "run/results.csv").read_text().splitlines())
    assert (row["label"], row["label_name"], row["predicted_name"]) == ("3 5", "cat, dog", "no label")
    assert [row["name"] for row in summary["classes"]] == ["cat", "dog"] and summary["survives_uploads"]["hits"] == 4
    assert "The changes hold through 80% of uploads." in summary["finding"]


def test_a_verdict_outlives_a_report_without_flags(cli, tmp_path):
    run = made_up(tmp_path / "run", [0.5, HOLDS])
    assert cli("report", run, "--min-accuracy", 0.9).status == 1
    for _ in range(2):
        assert "Gate: fail" in cli("report", run).out and "<b>fail</b>" in (run / "report.html").read_text()
        (run / "gate.json").unlink(missing_ok=True)  # as in an older folder


def test_an_older_folder_has_its_visibility_measured(tmp_path):
    run = shutil.copytree(FORMAT_1, tmp_path / "old")
    [benign], [changed] = run.glob("images/00000*benign.png"), run.glob("images/00000*adversarial.png")
    greedyfool.write_report(run)
    row = next(csv.DictReader((run / "results.csv").read_text().splitlines()))
    assert float(row["visibility"]) == pytest.approx(greedyfool.score(benign, changed)["visibility"])
    changed.unlink()
    assert greedyfool.write_report(run).summary["unmeasured"] == 1


@pytest.mark.slow
def test_a_report_does_not_load_matplotlib(tmp_path):
    code = "import sys, greedyfool; greedyfool.write_report(sys.argv[1]); sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, made_up(tmp_path / "run", [0.5])]).returncode == 0
