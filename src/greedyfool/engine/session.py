"""One image from its first look to its confirmed result. Success is declared here and nowhere else."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from greedyfool.attacks.task import Task
from greedyfool.core.arrays import Pixels
from greedyfool.core.edits import Edits, Reply
from greedyfool.core.errors import ImageError, ModelError, UsageError
from greedyfool.core.images import encode, read_image, through_jpeg
from greedyfool.core.results import VISIBLE, Result, Status
from greedyfool.distances.measures import measure
from greedyfool.distances.visibility import Visibility
from greedyfool.engine.chain import Chain
from greedyfool.engine.confirmation import Confirmer, look
from greedyfool.engine.ledger import Ledger, Success
from greedyfool.engine.requests import Asking, ask_about
from greedyfool.engine.settings import Job, Settings
from greedyfool.engine.verdict import settle_goal, top_classes
from greedyfool.models.base import Model
from greedyfool.transforms import upload


class Session:
    """`steps` yields requests and is sent their replies. The loop counts the queries and the time in `result`."""

    def __init__(self, job: Job, model: Model, settings: Settings) -> None:
        self.job, self._model, self._settings = job, model, settings
        label, target = (value if isinstance(value, int) else None for value in (job.label, job.target))
        self.result = result = Result(status=Status.NOT_FOUND, label=label, target=target)
        # Not a method: the confirmer keeps it, and a cycle would hold a finished photo's arrays until a collection.
        self._left: Callable[[], int] = lambda: settings.ceiling - result.queries

    def steps(self) -> Asking[None]:
        result = self.result
        try:
            ready_made = yield from self._begin()
            if self._goal.already_wrong(self._first.log_probs[0]):
                result.status = Status.ALREADY_MISCLASSIFIED
            elif ready_made is not None:
                yield from self._judge(ready_made)
            else:
                yield from self._attack()
        except (ImageError, ModelError) as error:
            kept = {name: getattr(result, name) for name in ("label", "target", "queries", "retries", "seconds")}
            self.result = Result(status=Status.ERROR, error=str(error), exception=error, **kept)

    def _begin(self) -> Asking[Pixels | None]:
        """Take the first look and settle the goal. Returns the ready-made file, if the job has one."""
        job, settings, result = self.job, self._settings, self.result
        photo = read_image(job.image)
        made = None if job.ready_made is None else read_image(job.ready_made)
        if made is not None:
            settings = replace(settings, full_size=made.shape[:2] == photo.shape[:2])
        self._chain = chain = Chain(photo, self._model, settings)
        result.benign, result.size = chain.benign, chain.benign.shape[:2]
        self._first = first = yield from look(chain.benign_inputs[0])
        job = job if job.classes is None else replace(job, **job.classes(self._model.classes))
        identity = hashlib.sha256(chain.view.pixels.tobytes()).digest()
        self._rng = np.random.default_rng([settings.seed, int.from_bytes(identity[:8])])
        self._goal = goal = settle_goal(job, first.log_probs[0], settings, self._model.multi_label, self._rng)
        self._confirmer = Confirmer(chain.benign_inputs[0], first, goal, self._left)
        result.before, result.target = self._read(first), goal.target
        result.label = result.predicted if self._model.multi_label else goal.label
        result.labels = sorted(goal.labels) if self._model.multi_label else None
        return None if made is None else chain.view.fitted(made)

    def _read(self, reply: Reply) -> list[tuple[int, float]]:
        """Note what the model answers, and return its top classes."""
        self.result.predicted = int(reply.log_probs[0].argmax())
        if self._model.multi_label:
            self.result.predicted_labels = list(self._goal.answer(reply.log_probs[0]))
        return top_classes(self._goal, reply)

    def _judge(self, image: Pixels) -> Asking[None]:
        yield from self._confirmer.measure_noise()
        if (yield from self._declare(image)):
            self.result.first_success = self.result.queries
            self.result.trace = [(self.result.queries, self.result.mulfactor_loss or 0.0)]
        else:
            self.result.attempt = image

    def _attack(self) -> Asking[None]:
        settings, result, confirmer = self._settings, self.result, self._confirmer
        yield from confirmer.measure_noise()
        self._ledger = ledger = Ledger(self._chain, settings.measure, result)
        self._safety = max(confirmer.safety, upload.MARGIN * (settings.survive_upload and not confirmer.bare))
        least = self._confirming()
        wanted = least + 2 * (least - 1) * (confirmer.repeats > 1) + len(settings.check_jpeg)
        self._reserve = max(least, min(self._left() // 2, wanted + upload.UNSEEN * settings.survive_upload))
        gradients = settings.uses_gradients(self._model)
        for with_gradients in [True, False] if gradients and settings.then_scores else [gradients]:
            if self._left() <= self._reserve:
                result.cut_short = "budget"
                break
            ledger.restart()
            task = Task(
                self._chain.view.pixels,
                self._goal,
                ledger,
                self._rng,
                self._first,
                self._left() - self._reserve,
                self._safety,
                confirmer.noise,
                spend_all=settings.spend_all,
                gradients=with_gradients,
                lossy=bool(settings.survive_upload or settings.survive_jpeg),
                look_cost=len(self._chain.benign_inputs),
            )
            yield from self._search(task)
            if result.status == Status.FOOLED:
                return
            if result.cut_short:
                break
        for success in ledger.candidates():
            if (yield from self._accept(success)):
                return
        if ledger.spent:
            yield from confirmer.check_miss()
        miss = ledger.nearest_miss()
        result.attempt = None if miss is None else self._chain.saved(miss)

    def _search(self, task: Task) -> Asking[None]:
        settings, result = self._settings, self.result
        stops = settings.traits.stops_when_invisible and settings.distance is None and not settings.spend_all
        with closing(settings.attack(task)) as search:
            edits = next(search, None)
            while edits is not None:
                if not isinstance(edits, Edits) or edits.base.shape != task.image.shape or not len(edits):
                    raise UsageError("an attack yields Edits: at least one, of an image shaped like task.image")
                if settings.time_limit is not None and result.seconds > settings.time_limit:
                    result.cut_short = "time"
                    return
                if allowed := self._chain.affordable(edits, task.left):
                    reply = yield from self._try(edits[:allowed], task)
                if stops and task.best <= VISIBLE:
                    if (yield from self._accept(self._ledger.successes[-1])):
                        return
                    self._ledger.drop_best()
                    self._safety *= 2  # the search's runtime flattered it, so the next one has to win by more
                    reply = replace(reply, fooled=np.zeros(allowed, bool))
                if allowed < len(edits):
                    result.cut_short = "budget"
                    return
                try:
                    edits = search.send(reply)
                except StopIteration as stop:
                    result.cut_short = stop.value
                    return

    def _try(self, edits: Edits, task: Task) -> Asking[Reply]:
        """Ask the model, judge each edit, and keep the smallest success."""
        chain, ledger = self._chain, self._ledger
        reply, exact = yield from chain.ask(edits, task.goal)
        margins = task.goal.margin(reply.log_probs)
        flipped = margins < -self._safety
        fooled = flipped & exact
        if not flipped.any():
            if not ledger.successes:
                row = int(margins.argmin())
                ledger.add_miss(edits[row : row + 1], margins[row])
        elif best := ledger.promising(edits, np.flatnonzero(fooled if fooled.any() else flipped)):
            row, distance = best
            whole = Edits.unchanged(edits.image(row))
            if not exact[row] and chain.affordable(whole, task.left):
                answer, _ = yield from chain.ask(whole, task.goal, exactly=True)
                [margins[row]] = task.goal.margin(answer.log_probs)
                fooled[row] = margins[row] < -self._safety
            if fooled[row]:
                ledger.add_success(whole.base, distance, float(margins[row]))
        return replace(reply, flipped=flipped, fooled=fooled)

    def _confirming(self) -> int:
        """The queries of one confirmation."""
        return len(self._chain.benign_inputs) * self._confirmer.repeats + 1

    def _accept(self, success: Success) -> Asking[bool]:
        """Make a success the result, if it holds."""
        result, quality = self.result, self._settings.survive_jpeg
        if not (yield from self._declare(self._chain.saved(success.view), success)):
            return False
        result.trace = self._ledger.trace_to(success, result.mulfactor_loss or 0.0)
        result.first_success = result.trace[0][0]
        if result.invisible:
            ranked_by_it = self._settings.measure is Visibility
            result.first_invisible = self._ledger.first_within(VISIBLE) if ranked_by_it else success.queries
        if quality is not None:
            profile = self.job.image.profile() if hasattr(self.job.image, "profile") else None
            result.jpeg = encode(self._chain.view.lift(success.view), "JPEG", profile, quality=quality)
        return True

    def _declare(self, image: Pixels, success: Success | None = None) -> Asking[bool]:
        """Confirm a file beside a fresh look at the benign one, and measure it."""
        result = self.result
        if self._left() < self._confirming() or np.array_equal(image, self._chain.benign):
            return False
        reply = yield from self._confirmer.confirm(
            self._chain.inputs(image), None if success is None else success.margin
        )
        if reply is None:
            return False
        result.status, result.image, result.after = Status.FOOLED, image, self._read(reply)
        known = success.distance if success and self._settings.measure is Visibility else None
        vars(result).update(measure(self._chain.benign, image, thorough=False, visibility=known))
        yield from self._check_survival(image)
        return True

    def _check_survival(self, image: Pixels) -> Asking[None]:
        settings, result = self._settings, self.result
        if (uploads := settings.uploads) is not None:
            seed = int(self._rng.integers(2**32))
            held = yield from self._holding(uploads.unseen(image, seed, self._model.prepare, self._left()))
            result.uploads_tried, result.uploads_held = len(held), sum(held)
        elif settings.transform is None:
            qualities = settings.check_jpeg[: self._left()]
            held = yield from self._holding([self._model.prepare(through_jpeg(image, each)) for each in qualities])
            result.survives_jpeg = dict(zip(map(str, qualities), held, strict=True))

    def _holding(self, inputs: list[Pixels]) -> Asking[list[bool]]:
        if not inputs:
            return []
        return list((self._goal.margin((yield from ask_about(inputs)).log_probs) < 0).tolist())
