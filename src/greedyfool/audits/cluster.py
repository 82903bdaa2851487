"""Share a run's images between Ray actors. Files travel with the calls, so no disk need be shared."""

import logging
import os
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from greedyfool.audits.local_ray import import_ray, without_dashboard
from greedyfool.audits.plan import Plan
from greedyfool.core.errors import GreedyFoolError, ImageError, RunStoppedError, UsageError, one_line
from greedyfool.core.files import QUERIES
from greedyfool.core.images import read_image
from greedyfool.core.references import Reference
from greedyfool.core.results import Result, Status
from greedyfool.core.threads import usable_cores
from greedyfool.engine.loop import run
from greedyfool.engine.settings import Job, Settings
from greedyfool.models.base import Model
from greedyfool.models.loading import load_model, model_file, with_file
from greedyfool.models.meter import Meter
from greedyfool.models.options import ModelOptions
from greedyfool.models.served.address import TOKEN_VARIABLE

_RESTARTS = 5


@dataclass(frozen=True)
class _Shipped:
    """A model or other code of the user's, with the file that it names."""

    source: Any
    path: Path | None
    content: bytes

    @classmethod
    def of(cls, source: Any, named: bool) -> "_Shipped":
        path = model_file(source) if named else None
        return cls(source, path, b"" if path is None else path.read_bytes())

    def unpack(self, folder: Path) -> Any:
        """The same file is used in place where there is one, so that it finds its neighbours."""
        if self.path is None:
            return self.source
        path = self.path
        if not (path.is_file() and path.read_bytes() == self.content):
            path = folder / path.name
            path.write_bytes(self.content)
        return with_file(self.source, path)


@dataclass(frozen=True)
class _Setup:
    model: _Shipped
    code: dict[str, _Shipped]
    identity: str
    options: ModelOptions
    settings: Settings
    token: str | None
    meter: Any  # the actor that all workers share, if there is a limit to keep


@dataclass(frozen=True)
class _SharedMeter:
    actor: Any

    def book(self, queries: int, retry: bool) -> float:
        ray = import_ray(loopback=False)
        try:
            return float(ray.get(self.actor.book.remote(queries, retry)))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None


class Worker:
    """Its set-up comes with each call, since Ray may fail to restart an actor whose constructor takes a large one."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._loaded: tuple[Model, Settings] | None = None

    def attack(self, setup: _Setup, jobs: list[Job]) -> tuple[list[tuple[int, Result]], GreedyFoolError | None]:
        """The results, and the error that stopped the rest."""
        results = []
        try:
            model, settings = self._loaded = self._loaded or self._load(setup)
            for job, result in run(model, jobs, settings):
                results.append((job.number, result))
        except GreedyFoolError as error:
            return results, error
        return results, None

    def _load(self, setup: _Setup) -> tuple[Model, Settings]:
        folder = Path(self._folder.name)
        if setup.token is not None:
            os.environ[TOKEN_VARIABLE] = setup.token
        settings = replace(setup.settings, **{name: shipped.unpack(folder) for name, shipped in setup.code.items()})
        model = load_model(setup.model.unpack(folder), setup.options, settings.needs_gradients)
        if isinstance(setup.model.source, str) and model.identity != setup.identity:
            raise UsageError(
                "a worker loaded other weights than this process: --weights, a model's folder and external ONNX "
                "weights must be at the same path on every machine, and a file.py must not make random ones"
            )
        if setup.meter is not None:
            model.meter = _SharedMeter(setup.meter)
        return model, settings


@contextmanager
def _connected(address: str | None, workers: int) -> Iterator[Any]:
    ray = import_ray(loopback=address is None or address.startswith(("127.", "localhost")))
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address is not None:
            ray.init(address, **quiet)
        else:
            with without_dashboard():
                ray.init("local", num_cpus=max(workers, usable_cores()), include_dashboard=False, **quiet)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"cannot reach Ray at {address} ({one_line(error)})") from None
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise RunStoppedError(f"the Ray cluster failed ({one_line(error)})") from None
    finally:
        ray.shutdown()


def _start_workers(ray: Any, plan: Plan) -> tuple[list[Any], _Setup]:
    """The workers and their set-up. Each gets an equal part of the cluster, and a GPU if there are any."""
    scale, model, resources = plan.audit.scale, plan.model, ray.cluster_resources()
    gpus = 0 if model.remote or model.given.device == "cpu" else int(resources.get("GPU", 0))
    count = scale.workers or gpus or int(resources["CPU"])
    if count > resources["CPU"]:
        raise UsageError(f"--workers {count} is more than the cluster's {resources['CPU']:.0f} cores")
    node_cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    cores = max(c for c in range(1, max(node_cores) + 1) if sum(node // c for node in node_cores) >= count)
    meter = None
    if scale.max_queries or model.given.rate_limit:
        if str(scale.ray).startswith("ray://"):
            raise UsageError("a limit on queries is kept here, so this machine has to be a node: do not use ray://")
        # On this node, where the run's folder is, so that its count outlasts a kill.
        here = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
            ray.get_runtime_context().get_node_id(), soft=False
        )
        actor = ray.remote(num_cpus=0, scheduling_strategy=here)(Meter)
        meter = actor.remote(model.given.rate_limit, scale.max_queries, plan.meter.spent())
        ray.get(meter.keep_in.remote((plan.audit.out / QUERIES).resolve()))
    settings = replace(plan.settings)  # without the code that it has loaded
    files = {name: text for name in plan.settings.code if Reference.of(text := getattr(settings, name))}
    setup = _Setup(
        _Shipped.of(model.source, isinstance(model.source, str)),
        {name: _Shipped.of(text, named=True) for name, text in files.items()},
        model.identity,
        replace(model.given, batch_size=model.batch_size),
        settings,
        os.environ.get(TOKEN_VARIABLE),
        meter,
    )
    # Ray sets OMP_NUM_THREADS to `num_cpus`, and the adapters follow it.
    share = min(1, 1 / -(-count // gpus)) if gpus else 0
    worker = ray.remote(num_cpus=cores, num_gpus=share, max_restarts=_RESTARTS, max_task_retries=_RESTARTS)(Worker)
    return [worker.remote() for _ in range(count)], setup


def run_on_cluster(
    plan: Plan, jobs: Iterator[Job], asked: Callable[[int], None]
) -> Generator[tuple[Job, Result], None, None]:
    """Only this process stores results. If a worker dies, Ray starts another and gives it the same images."""
    with _connected(plan.audit.scale.ray, plan.audit.scale.workers or 1) as ray:
        idle, setup = _start_workers(ray, plan)
        shared = ray.put(setup)
        workers = len(idle)
        # Enough images at once to fill the model's batches, but few, since a dead worker's are redone.
        wide = plan.model.remote or ray.cluster_resources().get("GPU")
        at_once = max(1, min(64 if wide else plan.model.batch_size // 16, len(plan.entries) // workers))
        busy: dict[Any, Any] = {}
        sent: dict[int, Job] = {}
        stop: GreedyFoolError | None = None
        while True:
            while idle and stop is None and (share := list(islice(jobs, at_once))):
                readable = []
                for job in share:
                    try:
                        readable.append(replace(job, image=read_image(job.image)))
                        sent[job.number] = job
                    except ImageError as error:
                        yield job, Result(status=Status.ERROR, error=str(error))
                worker = idle.pop()
                busy[worker.attack.remote(shared, readable)] = worker
            if not busy:
                break
            [call], _ = ray.wait(list(busy))
            idle.append(busy.pop(call))
            results, failure = ray.get(call)
            stop = stop or failure
            for number, result in results:
                if setup.meter is None:
                    plan.meter.count(result.queries)
                asked(result.queries)
                yield sent.pop(number), result
        if stop is not None:
            raise stop
