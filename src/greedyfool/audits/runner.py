"""Carry out a plan: check it, attack what is left of it, and store each result as it ends."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from greedyfool.audits.checks import run_checks
from greedyfool.audits.introduction import introduce
from greedyfool.audits.plan import Audit, Plan
from greedyfool.audits.ready_made import matcher, no_search
from greedyfool.audits.resuming import resumed
from greedyfool.core.errors import UnstableModelError, UsageError
from greedyfool.core.files import MANIFEST, QUERIES, claim_folder
from greedyfool.core.words import counted
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job
from greedyfool.storage.records import Record, Run
from greedyfool.storage.writer import RunWriter, locked


class Watcher:
    """Is told how a run goes. This one ignores it."""

    def say(self, text: str) -> None: ...

    def started(self, total: int, done: int) -> None: ...

    def asked(self, queries: int) -> None: ...

    def ended(self, record: Record) -> None: ...


def carry_out(audit: Audit, watcher: Watcher) -> Run:
    """Start the audit, or go on with it if its folder holds part of it."""
    earlier = Run(audit.out).manifest if claim_folder(audit.out, MANIFEST) else None
    if earlier is not None and (unnamed := audit.settings.objects()):
        raise UsageError(
            f"{audit.out} holds a run, and a function may have been edited since: "
            f"use a new folder, or name the {unnamed[0]} as file.py:name so that a run can go on"
        )
    plan = Plan(audit, earlier, watcher.say)
    if earlier is None:
        checks = run_checks(
            plan.model, plan.all_entries, plan.look, plan.settings, audit.inputs.skip_checks, plan.entries
        )
    else:
        checks = earlier.checks
    manifest = plan.manifest(checks)
    with locked(audit.out):
        if claim_folder(audit.out, MANIFEST):  # asked again, now that nobody else can be writing
            manifest = resumed(Run(audit.out), manifest, plan)
        plan.meter.keep_in(audit.out / QUERIES)
        writer = RunWriter(audit.out, manifest, plan.entries)
        introduce(plan, checks, len(writer.left), watcher.say)
        if writer.set_aside:
            watcher.say(f"Set aside, as their images are gone: {counted(writer.set_aside, 'result')}.")
        watcher.started(len(plan.entries), len(plan.entries) - len(writer.left))
        try:
            _attack(plan, writer, watcher)
        finally:
            with suppress(OSError):  # a full disk has been reported already
                plan.meter.keep_in(audit.out / QUERIES)  # workers count there
                writer.manifest = replace(manifest, queries_spent=plan.meter.spent())
                writer.save_manifest()
    return Run(audit.out)


def _attack(plan: Plan, writer: RunWriter, watcher: Watcher) -> None:
    audit, hashes = plan.audit, dict[int, str | None]()
    made = matcher(audit.ready_made, plan.entries) if audit.ready_made else lambda entry: None
    known = {number: found for number, entry in writer.left.items() if (found := audit.known(entry))}
    for number, result in known.items():
        watcher.ended(writer.add(number, result, writer.left[number].source.sha256()))

    def jobs() -> Iterator[Job]:
        for number, entry in writer.left.items():
            if number not in known:
                hashes[number] = entry.source.sha256()
                yield replace(entry.job(number), ready_made=made(entry))

    if audit.ready_made is None and (audit.scale.ray is not None or (audit.scale.workers or 1) > 1):
        from greedyfool.audits.cluster import run_on_cluster

        results = run_on_cluster(plan, jobs(), watcher.asked)
    else:
        settings = replace(plan.settings, method=no_search) if audit.ready_made else plan.settings
        results = run(plan.model, jobs(), settings, watcher.asked)
    with closing(results):
        for job, result in results:
            watcher.ended(writer.add(job.number, result, hashes.pop(job.number)))
            if isinstance(result.exception, UnstableModelError):
                raise UnstableModelError(f"{writer.left[job.number].source.path}: {result.error}")
    # A model can also change between two images, where no image's own looks would show it.
    if writer.left and writer.manifest.checks.repeatable and not plan.look.still_holds(plan.model):
        writer.discard(writer.left)
        raise UnstableModelError("the model changed during the run, so this call's results do not count: run it again")
    writer.finish()
