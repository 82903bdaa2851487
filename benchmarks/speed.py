"""Rates, times and memory, each ratio measured side by side. Run it on an idle machine."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from timeit import repeat
from unittest import mock

import numpy as np
import skimage.data
from cases import CASES, parser
from clock import command, timed

import greedyfool
from greedyfool.core.images import read_image, resize, to_pil
from greedyfool.core.threads import usable_cores
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # the servers and the proxy


def attack(out, *flags):
    return "attack", arguments.data / "cifar10", "--model", "cifar10-small", "--out", scratch / out, *flags


def bare_rate(model, image, seconds=3):
    """The best of some batch sizes on the model's fastest back end, with the tensors ready."""
    runner, rates = getattr(model, "_fast", None) or model._runner, []
    for size in (4, 8):
        batch = model.input_format.batch([greedyfool.Edits.unchanged(image, size)])
        runner(batch)

        def stream(_, batch=batch):
            started, count = time.perf_counter(), 0
            while time.perf_counter() - started < seconds:
                count += len(runner(batch))
            return count / (time.perf_counter() - started)

        with ThreadPoolExecutor(usable_cores()) as pool:
            rates.append(sum(pool.map(stream, range(usable_cores()))))
    return max(rates)


def rates():
    for name, count, budget in (("small", 16, None), ("densenet", 4, None), ("inception", 2, 400)):
        model = CASES[name].load()
        jobs = CASES[name].jobs(arguments.data, model, count=count)
        bare, own_time = bare_rate(model, model.prepare(read_image(jobs[0].image))), time.thread_time()
        seconds, results = timed(list, run(model, jobs, Settings(method="sparse", budget=budget)))
        rate, share = sum(r.queries for _, r in results) / seconds, (time.thread_time() - own_time) / seconds
        print(
            f"{name}: {rate:.0f} queries/s, {rate / bare:.0%} of the bare {bare:.0f}; search {share:.0%} of wall time"
        )


def audit(*flags):
    """The command on Inception, in this process. Run it alone with OMP_NUM_THREADS=1: it compares CPU times."""
    from greedyfool.cli import main
    from greedyfool.models.base import Model

    inside, counts, answer = Counter(), Counter(), Model.answer

    def clocked(model, parts, reference=False):
        started, gradients = time.process_time(), parts[0].gradient_of is not None
        reply = answer(model, parts, reference)
        inside[gradients] += time.process_time() - started
        counts[gradients] += len(reply.log_probs)
        return reply

    data, name, photos = arguments.data / "nips2017", CASES["inception"].model, arguments.images or 24
    inputs = data / "images", "--labels", data / "labels.csv", "--target", "none", "--limit", photos
    with mock.patch.object(Model, "answer", clocked):
        main(list(map(str, ("attack", *inputs, "--model", name, "--size", 224, "--out", scratch / "audit", *flags))))
    whole, model = time.process_time(), CASES["inception"].load()
    batch = model.input_format.batch([greedyfool.Edits.unchanged(model.prepare(skimage.data.coffee()), 8)])
    bare = median(repeat(lambda: model._fast(batch), timer=time.process_time, number=1, repeat=7)) / len(batch)
    print(
        f"{photos} photos: {whole:.0f} s, {inside.total() / whole:.0%} in the model's {counts.total()} queries;",
        end=" ",
    )
    print(f"a photo takes as long as {whole / photos / bare:.0f} bare queries of {1000 * bare:.0f} ms")
    if counts[True]:
        print(f"{counts[True]} gradient queries at {bare * counts[True] / inside[True]:.2f} of the bare rate")


def audit_gradients():
    audit("--gradients")


def plain_pytorch():
    import torch

    from greedyfool.models.bundled.networks import pretrained

    with torch.no_grad():
        network, batch = pretrained("densenet"), torch.rand(200, 3, 32, 32)
        seconds = min(timed(network, batch)[0] for _ in range(3))
    print(f"densenet in plain PyTorch, 12,000 queries at batch 200: {60 * seconds:.0f} s (from the best of 3)")


def rounds():
    """The time inside the search's generator."""
    model = CASES["mobilenet"].load()
    for method in ("sparse", "smooth"):
        times, attack = [], Settings(method=method).attack

        def clocked(task, attack=attack, times=times):
            search, reply = attack(task), None
            while True:
                started = time.thread_time()
                try:
                    edits = search.send(reply)
                except StopIteration:
                    return
                times.append(time.thread_time() - started)
                reply = yield edits

        list(run(model, CASES["mobilenet"].jobs(arguments.data, model, count=2), Settings(method=clocked)))
        print(f"{method} at 224, a round: median {1000 * np.median(times):.1f} ms, mean {1000 * np.mean(times):.1f}")


def memory():
    few, many = (command(*attack(f"memory{count}", "--limit", count, "--budget", 60)) for count in (100, 1000))
    print(f"100 images at 60 queries: {few[0]} s, {few[1]} MB; 1,000: {many[0]} s, {many[1]} MB")


def large_inputs():
    benign = resize(skimage.data.astronaut(), (3000, 4000))
    for name, pixels in (("a.bmp", benign), ("b.bmp", benign ^ 1)):
        to_pil(pixels).save(scratch / name)
    seconds, _ = timed(greedyfool.mulfactor_loss, benign, benign ^ 1)
    print(
        f"12 megapixels, every value changed: mulfactor_loss {seconds:.2f} s;",
        end=" ",
    )
    print("score {} s, {} MB".format(*command("score", scratch / "a.bmp", scratch / "b.bmp")))
    (scratch / "long.csv").write_text("file,label\n" + "some/folder/0123456789.png,automobile\n" * 1_000_001)
    print(
        "refusing a million and one rows: {} s, {} MB".format(
            *command(*attack("long", "--labels", scratch / "long.csv"), status=2)
        )
    )
    to_pil(np.zeros((10_001, 10_000, 1), np.uint8)).save(scratch / "huge.png")
    print(
        "refusing 100 megapixels: {} s, {} MB".format(
            *command("attack", scratch / "huge.png", *attack("huge")[2:], status=2)
        )
    )


def large_report():
    """A real run of 100 images, its lines repeated a hundred times."""
    from playwright.sync_api import sync_playwright

    folder = scratch / "report"
    command(*attack(folder, "--limit", 100, "--budget", 150))
    records = list(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))
    lines = [json.dumps(records[n % 100] | {"number": n, "source": f"photos/{n}.png"}) + "\n" for n in range(10_000)]
    (folder / "results.jsonl").write_text("".join(lines))
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | {"attacks": 10_000}))
    seconds, megabytes = command("report", folder)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening, _ = timed(page.goto, (folder / "report.html").as_uri())
    size = (folder / "report.html").stat().st_size / 1e6
    print(f"report of 10,000: built in {seconds} s with {megabytes} MB, {size:.1f} MB large, opens in {opening:.2f} s")


def kills():
    from support.samples import findings

    flags, rng, finished, lost, landed = ("--limit", 200, "--budget", 60), np.random.default_rng(0), set(), 0, 0
    results = scratch / "killed/results.jsonl"
    for _ in range(20):
        process = subprocess.Popen(
            [sys.executable, "-m", "greedyfool", *map(str, attack("killed", *flags))], stderr=subprocess.DEVNULL
        )
        time.sleep(rng.uniform(0.4, 1.5))
        landed += process.poll() is None
        process.kill()
        process.wait()
        lines = set(results.read_text().split("\n")[:-1]) if results.exists() else set()
        lost, finished = lost + len(finished - lines), lines
    for name in ("killed", "whole"):
        command(*attack(name, *flags))
    same = findings(scratch / "killed") == findings(scratch / "whole")
    print(f"{landed} kills, {len(finished)} images finished by the last: {lost} lost; as if unbroken: {same}")


def served():
    from support.proxy import Proxy
    from support.servers import ModelServer

    server, jobs = ModelServer("kserve", scratch), CASES["small"].jobs(arguments.data, CASES["small"].load())
    flags = {"size": 32, "layout": "nchw", "dtype": "float32"}
    try:
        with Proxy(server.url, latency=0.05) as proxy:
            model = greedyfool.load_model(f"{proxy.url}/v2/models/small", **flags)
            direct = greedyfool.load_model(f"{server.url}/v2/models/small", **flags)
            request = [greedyfool.Edits.unchanged(read_image(jobs[0].image), 16)]
            single = 16 * 40 / timed(lambda: [model.answer(request) for _ in range(40)])[0]
            with ThreadPoolExecutor(8) as pool:
                limit = 16 * 400 / timed(list, pool.map(lambda _: direct.answer(request), range(400)))[0]
            seconds, results = timed(list, run(model, jobs, Settings()))
    finally:
        server.kill()
    rate = sum(result.queries for _, result in results) / seconds
    print(
        f"KServe behind 50 ms: {rate:.0f}/s, {rate / single:.1f} times one request at a time ({single:.0f}),",
        end=" ",
    )
    print(f"{rate / limit:.0%} of the server's own limit ({limit:.0f})")


def workers():
    flags = ("--model", "cifar10-densenet", "--limit", 28, "--budget", 500, "--skip-checks")
    one, _ = command(*attack("one", *flags), env=os.environ | {"OMP_NUM_THREADS": "1"})
    two, _ = command(*attack("two", *flags, "--workers", 2))
    print(f"one one-core worker {one} s, two {two} s, start-up included: {one / two:.2f} times")


PARTS = {
    part.__name__: part
    for part in (
        rates,
        audit,
        audit_gradients,
        plain_pytorch,
        rounds,
        memory,
        large_inputs,
        large_report,
        kills,
        served,
        workers,
    )
}
line = parser(__doc__)
line.add_argument("parts", nargs="+", choices=PARTS)
arguments = line.parse_args()
with tempfile.TemporaryDirectory() as temporary:
    scratch = Path(temporary)
    for name in arguments.parts:
        PARTS[name]()
