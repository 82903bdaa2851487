"""What the user is told before a run starts."""

from greedyfool.attacks import METHODS
from greedyfool.audits.plan import Plan
from greedyfool.core.statistics import share
from greedyfool.core.words import duration
from greedyfool.data.entries import Say
from greedyfool.storage.records import Checks
from greedyfool.transforms.upload import REHEARSED_WITH_GRADIENTS

_GRADIENT_COST = 3  # in plain queries
_UPLOAD_INPUTS = 1 + REHEARSED_WITH_GRADIENTS  # the file and its uploads each take a gradient
_UPLOAD_EFFORT = 12  # times the queries from scores, until a change is invisible


def introduce(plan: Plan, checks: Checks, left: int, say: Say) -> None:
    model, settings = plan.model, plan.settings
    say(f"Model: {plan.classes.count:,} classes, on {model.backend}. Scores: {checks.scores}.")
    say(f"Input: {model.describe_input()}{' (assumed)' * model.preprocessing_assumed}.")
    if model.multi_label:
        say(f"Multi-label: a label is on where its probability is over {settings.threshold:g}.")
    for files in plan.passed_over:
        say(str(files))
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
        estimate = _estimate(plan, left, checks.queries_per_second, settings.needs_gradients)
        say(f"Estimate for {left:,} to attack: {estimate}.")
        optional = settings.traits.gradients == "optional" and not (settings.spend_all or settings.transform)
        if optional and model.offers_gradients and not settings.gradients:
            say(f"With --gradients: {_estimate(plan, left, checks.queries_per_second, gradients=True)}.")


def _estimate(plan: Plan, attacks: int, rate: float, gradients: bool) -> str:
    settings, large, targeted = plan.settings, plan.look.image.size > 10_000, plan.entries[0].target is not None
    each = settings.traits.usual_queries(large, targeted, gradients)
    if settings.survive_upload:
        each *= _UPLOAD_INPUTS if gradients else _UPLOAD_EFFORT if settings.traits.stops_when_invisible else 1
    queries = attacks * (settings.ceiling if settings.spend_all else min(each, settings.ceiling))
    return f"roughly {queries:,.0f} queries and {duration(queries / rate * (_GRADIENT_COST if gradients else 1))}"
