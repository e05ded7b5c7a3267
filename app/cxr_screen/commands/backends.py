"""How a batch gets a file's row, and the way that needs no service."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from threading import Event
from typing import NamedTuple

from tqdm import tqdm

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.commands.finder import Entry
from cxr_screen.commands.tables import Row
from cxr_screen.errors import Fault, Refusal
from cxr_screen.findings.assessment import Assessment
from cxr_screen.library.jobs import Job
from cxr_screen.library.ordering import in_order
from cxr_screen.library.screener import Screener
from cxr_screen.reports.formats import Report
from cxr_screen.runtime.shared import Buffer

Screened = tuple[Row, bytes | None]  # the row's fields, and the overlay if one was asked for


class Backend(NamedTuple):
    screen: Callable[[Buffer, bool], Screened]
    threads: int
    abandon: Callable[[], None]  # makes the calls in progress return at once

    def row(self, entry: Entry, draw: bool = False) -> Screened:
        try:
            fields, overlay = self.screen(entry.load(), draw)
        except (Refusal, Fault) as error:
            fields, overlay = {"error": asdict(error.problem)}, None
        return {"file": str(entry.path), **fields}, overlay

    @contextmanager
    def each[S, T](self, work: Callable[[S], T], items: Collection[S]) -> Iterator[Iterable[T]]:
        """Answers in order, with a progress bar. A block that fails does not wait for the rest."""
        quiet = None if len(items) > 1 else True  # None: unless someone is watching
        with (
            closing(in_order(work, items, self.threads, self.abandon)) as answers,
            tqdm(answers, total=len(items), unit="film", disable=quiet) as counted,
        ):
            yield counted


def _finish(draw: bool, assessment: Assessment) -> Screened:
    row = json.loads(Report(bare=len(assessment.results) == 1)(assessment))
    return row, Report("overlay")(assessment) if draw else None


def local(screener: Screener, names: tuple[str, ...], overrides: Overrides) -> Backend:
    def screen(data: Buffer, draw: bool) -> Screened:
        job = Job(partial(_finish, draw), names, overrides, draw)
        return screener.run(data, job, abandoned.is_set).value

    abandoned = Event()
    return Backend(screen, screener.threads, abandoned.set)
