import json
from dataclasses import replace

import numpy as np
import pytest
from support.samples import photos, records, save, small

import greedyfool
from greedyfool.reproduction import experiments, stored

QUERIES = 12_345


@pytest.fixture
def untargeted(tmp_path, monkeypatch):
    """Runs that experiment on one image out of three. The last has a stored result, with these fields changed."""
    size = replace(experiments.SIZES["quick"], success_images=1, budget=50, reuses=True)
    monkeypatch.setitem(experiments.SIZES, "medium", size)
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    for number, photo in enumerate(photos(3)):
        save(tmp_path / f"images/{number}.png", photo)
    result = greedyfool.attack(small(), photos(3)[2], method="sparse", budget=300)
    change = (result.image.astype(int) - result.benign).ravel()
    row = {"image": "another name.png", "pixels": stored.digest(photos(3)[2]), "target": None, "queries": QUERIES}
    row |= {"loss": result.mulfactor_loss, "trace": [[QUERIES - 1, result.mulfactor_loss]]}
    row |= {"indices": np.flatnonzero(change).tolist(), "changes": change[change != 0].tolist()}

    def run(**changed):
        (tmp_path / "densenet.jsonl").write_text(json.dumps(row | changed))
        (tmp_path / "densenet-targeted.jsonl").touch()
        reproduction = experiments.Reproduction(tmp_path / "out", "medium", tmp_path / "images", None)
        [audit] = [e.audit for e in reproduction.experiments if (e.group, e.method) == ("untargeted", "paper")]
        experiments.carry_out(audit, experiments.Watcher())
        [record] = records(audit.out)
        assert record["source"].endswith("2.png")
        return record, audit.out

    return run


def test_a_stored_result_becomes_an_ordinary_one(untargeted):
    record, folder = untargeted()
    assert (record["status"], record["queries"], record["seconds"]) == ("fooled", QUERIES, 0)
    assert greedyfool.verify(folder).held == 1


@pytest.mark.parametrize(
    "changed", [{"indices": [0], "changes": [1]}, {"loss": 1e-3}], ids=["no success", "other loss"]
)
def test_a_stored_result_that_does_not_fit_is_made_again(untargeted, changed):
    record, _ = untargeted(**changed)
    assert 40 < record["queries"] <= 50 and record["seconds"] > 0
