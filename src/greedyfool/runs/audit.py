"""Carry out a plan: check it, attack what is left of it, and store each result as it ends."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from greedyfool.attacks import METHODS
from greedyfool.core.results import Result
from greedyfool.core.statistics import share
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job
from greedyfool.models.base import Model
from greedyfool.runs.checks import run_checks
from greedyfool.runs.entries import Say
from greedyfool.runs.files import claim_folder, sha256_of
from greedyfool.runs.folder import RunWriter, changed, locked
from greedyfool.runs.plan import Audit, Plan
from greedyfool.runs.ready_made import judge_ready_made
from greedyfool.runs.records import MANIFEST, Checks, Manifest, Record, Run


class Watcher:
    """Is told how a run goes. This one ignores it."""

    def say(self, text: str) -> None: ...

    def started(self, total: int, done: int) -> None: ...

    def asked(self, queries: int) -> None: ...

    def ended(self, record: Record) -> None: ...


def carry_out(audit: Audit, watcher: Watcher, model: Model | None = None) -> Run:
    """Start the audit, or go on with it if its folder holds part of it. `model` saves loading it again."""
    earlier = Run(audit.out).manifest if claim_folder(audit.out, MANIFEST) else None
    plan = Plan(audit, earlier, watcher.say, model)
    if earlier is None:
        checks = run_checks(plan.model, plan.all_entries, plan.look, plan.settings, audit.skip_checks)
    else:
        checks = earlier.checks
    manifest = plan.manifest(checks)
    with locked(audit.out):
        if claim_folder(audit.out, MANIFEST):  # asked again, now that nobody else can be writing
            manifest = _same_run(Run(audit.out).manifest, manifest, plan)
        writer = RunWriter(audit.out, manifest, plan.entries)
        _introduce(plan, checks, len(plan.entries) - len(writer.done), watcher.say)
        watcher.started(len(plan.entries), len(writer.done))
        hashes: dict[int, str | None] = {}

        def jobs() -> Iterator[Job]:
            for number, entry in enumerate(plan.entries):
                if number not in writer.done:
                    hashes[number] = sha256_of(Path(entry.source.path))
                    yield entry.job(number)

        try:
            with closing(_results(plan, jobs(), watcher)) as results:
                for job, result in results:
                    watcher.ended(writer.add(job.number, result, hashes.pop(job.number)))
            writer.finish()
        finally:
            with suppress(OSError):  # a full disk has been reported already
                writer.manifest = replace(manifest, queries_spent=plan.meter.spent())
                writer.save_manifest()
    return Run(audit.out)


def _results(plan: Plan, jobs: Iterator[Job], watcher: Watcher) -> Generator[tuple[Job, Result], None, None]:
    if plan.audit.ready_made is not None:
        yield from judge_ready_made(plan, plan.audit.ready_made, jobs)
    elif plan.audit.ray is not None or (plan.audit.workers or 1) > 1:
        from greedyfool.runs.cluster import run_on_cluster

        yield from run_on_cluster(plan, jobs, watcher.asked)
    else:
        yield from run(plan.model, jobs, plan.settings, watcher.asked)


def _same_run(earlier: Manifest, now: Manifest, plan: Plan) -> Manifest:
    """Refuse, by name, whatever would make the rest of the run unlike its start."""
    named_only = not now.model["identity"]  # a server or a function has no weights to hash
    pairs: list[tuple[Any, ...]] = [
        ("model", *((m.model["name"] if named_only else m.model["identity"]) for m in (earlier, now))),
        *(
            (f"--{name.replace('_', '-')}", earlier.model["options"].get(name), value)
            for name, value in now.model["options"].items()
        ),
        *((f"--{name.replace('_', '-')}", earlier.settings.get(name), value) for name, value in now.settings.items()),
        ("preprocessing", earlier.model["preprocessing"], now.model["preprocessing"]),
        ("back end", earlier.model["backend"], now.model["backend"]),
        ("classes", earlier.class_names, now.class_names),
        ("GreedyFool version", earlier.versions["greedyfool"], now.versions["greedyfool"]),
    ]
    for what, before, after in pairs:
        if before != after:
            raise changed(plan.audit.out, what, before, after)
    # A server or a Python file can change its weights without changing its name.
    before, after = earlier.checks.fingerprint, plan.look.fingerprint
    comparable = earlier.checks.fingerprint_of == plan.look.identity and earlier.checks.repeatable
    if comparable and (len(before) != len(after) or not np.allclose(before, after, atol=0.01)):
        raise changed(plan.audit.out, "model", "other scores for the first image", "new ones")
    return earlier


def _introduce(plan: Plan, checks: Checks, left: int, say: Say) -> None:
    model, settings = plan.model, plan.settings
    say(f"Model: {plan.classes.count:,} classes, on {model.backend}. Scores: {checks.scores}.")
    say(f"Input: {model.describe_input()}{' (assumed)' * model.preprocessing_assumed}.")
    if not checks.repeatable:
        say("Its answers are random, so each result is confirmed over repeats.")
    if checks.sampled:
        accuracy = share(checks.correct, checks.sampled)
        say(
            f"Clean accuracy: {accuracy.value:.0%} in a sample of {checks.sampled} "
            f"({accuracy.low:.0%} to {accuracy.high:.0%})."
        )
    elif all(entry.label is None for entry in plan.entries):
        say("Clean accuracy: unknown. Without labels, the model's own answer is taken to be right.")
    if checks.queries_per_second and left and settings.method in METHODS and not plan.audit.ready_made:
        each: float = METHODS[str(settings.method)].typical
        if settings.method in ("sparse", "smooth"):
            large, aimed = plan.look.image.size > 10_000, plan.entries[0].target is not None
            each = 450 if settings.gradients else each * (2.5 if large else 1) * ((6 if large else 2.5) if aimed else 1)
        queries = left * (settings.ceiling if settings.spend_all else min(each, settings.ceiling))
        seconds = queries / checks.queries_per_second * (4 if settings.needs_gradients else 1)
        duration = (
            f"{seconds:.0f} s"
            if seconds < 100
            else f"{seconds / 60:.0f} min"
            if seconds < 6000
            else f"{seconds / 3600:.1f} h"
        )
        say(f"Estimate for {left:,} to attack: roughly {queries:,.0f} queries and {duration}.")
