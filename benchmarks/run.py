"""Run one method on some cases, and add each result to its file as it ends. Run it again to go on."""

import argparse
from pathlib import Path

from cases import CASES, name_of, store, stored

from greedyfool.engine.loop import run
from greedyfool.engine.settings import Settings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder with cifar10/ and nips2017/")
parser.add_argument("cases", nargs="+", choices=CASES)
parser.add_argument("--method", default="sparse")
parser.add_argument("--gradients", action="store_true")
parser.add_argument("--budget", type=int)
parser.add_argument("--out", type=Path, default=Path("build/benchmarks"))
arguments = parser.parse_args()

settings = Settings(method=arguments.method, gradients=arguments.gradients, budget=arguments.budget)
variant = arguments.method + "-gradients" * arguments.gradients + (f"-{arguments.budget}" if arguments.budget else "")
for name in arguments.cases:
    path = arguments.out / name / f"{variant}.jsonl"
    model = CASES[name].load(arguments.gradients)
    jobs = [job for job in CASES[name].jobs(arguments.data, model) if name_of(job) not in stored(path)]
    for job, result in run(model, jobs, settings):
        store(path, job, result)
        print(name, variant, name_of(job), result.describe(), flush=True)
