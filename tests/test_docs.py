"""The examples in docs/ and examples/ are run as they are written."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.proxy import Proxy
from support.samples import records, small, small_scores

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("document", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_in_a_page(document, cli, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    for language, code in blocks(document):
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                assert cli(*shlex.split(line)[1:]).status == 0, line


@pytest.mark.parametrize("document", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(document):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", document.read_text()):
        target = document.parent / (path or document.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("framework", ["sklearn", "jax", "keras"])
@pytest.mark.slow
def test_other_frameworks(framework):
    variables = os.environ | {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
    output = subprocess.check_output([sys.executable, ROOT / f"examples/with_{framework}.py"], env=variables, text=True)
    assert output.startswith("<Result fooled: class 0 became")


def test_any_api(cli, folder, tmp_path, monkeypatch):
    names = small().classes.names

    calls = count(1)

    def api(request):
        if next(calls) % 4 == 0:
            return 429, {"Retry-After": 0}, b""
        probabilities = np.exp(small_scores([np.asarray(Image.open(io.BytesIO(request.body)))])[0])
        return 200, {}, json.dumps({names[c]: probabilities[c] for c in np.argsort(probabilities)[-3:]}).encode()

    (tmp_path / "classes.txt").write_text("\n".join(names))
    with Proxy("http://127.0.0.1", api) as server:
        monkeypatch.setenv("API_URL", server.url)
        flags = [
            "--classes",
            tmp_path / "classes.txt",
            "--batch-size",
            1,
            "--concurrency",
            4,
            "--budget",
            200,
            "--limit",
            1,
        ]
        cli("attack", folder, "--model", f"{ROOT}/examples/any_api.py:model", "--out", tmp_path / "run", *flags)
    [record] = records(tmp_path / "run")
    assert record["status"] == "fooled" and record["retries"] > 0
