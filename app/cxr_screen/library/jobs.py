"""A film's job, and its steps as a worker process runs them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.finding import Observation
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.library.screening import Screening
from cxr_screen.library.site import Site
from cxr_screen.reports.options import ReportOptions
from cxr_screen.runtime import parent
from cxr_screen.runtime.phantoms import phantoms
from cxr_screen.runtime.store import ModelStore


@dataclass(frozen=True)
class Job[T]:
    # Runs in the worker, so it must be picklable: a `Report`, or a module's function.
    finish: Callable[[Screening], T]
    findings: tuple[str, ...] = tuple(FINDINGS)
    overrides: Overrides = field(default_factory=Overrides)
    with_preview: bool = False
    preview_size: int = ReportOptions().preview_size


class Tally(NamedTuple):
    """What the metrics keep of one result."""

    finding: str
    class_: str
    observations: list[Observation]


class Seconds(dict[str, float]):
    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self[stage] = time.perf_counter() - began


class Done[T](NamedTuple):
    value: T
    seconds: Seconds  # of each stage
    tallies: list[Tally]


class Station:
    """A worker's state."""

    def __init__(self, store: ModelStore, site: Site, on_gpu: bool) -> None:
        self._pipeline, self._on_gpu = Pipeline(store, site), on_gpu
        # The caller's process never loads the decoders.
        self._read_film = import_module("cxr_screen.imaging.reader").read_film
        self.check()

    def check(self) -> None:
        self._read_film(phantoms(1, 128)[0, 0])
        if not self._on_gpu:
            self._pipeline.engine.try_out()

    def apply[T](self, function: Callable[..., T], *arguments: object) -> T:
        return function(*arguments)

    def run[T](self, source: Any, job: Job[T]) -> Done[T]:
        with (seconds := Seconds()).of("decode"):
            film = self._read_film(source, job.with_preview, job.preview_size)
        with seconds.of("inference"):
            by = parent.ask if self._on_gpu else None  # one process holds the GPU, and batches
            screening = self._pipeline.assess(film, job.findings, job.overrides, by)
        with seconds.of("report"):
            value = job.finish(screening)
        tallies = [
            Tally(name, result.class_, list(FINDINGS[name].observations(result)))
            for name, result in screening.results.items()
        ]
        return Done(value, seconds, tallies)


def unchanged(screening: Screening) -> Screening:
    return screening
