"""Lets concurrent films share batches of fixed sizes, without making any film wait for one."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor, Future
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from cxr_screen.errors import TimedOut
from cxr_screen.logs import log
from cxr_screen.runtime.graphs import TRUNK, Array, Outputs, Pass

BATCH_SIZES = (1, 4, 16)
_HUNG_SECONDS = 30

BatchRunner = Callable[[Array, Collection[str]], dict[str, Outputs]]


class _Waiting(NamedTuple):
    pixels: Array
    branches: Collection[str]
    answer: Future[Pass]


def pass_of(batch: dict[str, Outputs], index: int) -> Pass:
    parts = {part: {n: v[index] for n, v in outputs.items()} for part, outputs in batch.items()}
    return Pass(parts[TRUNK], parts.__getitem__)


class Batcher:
    def __init__(self, runners: Mapping[int, BatchRunner], device_thread: Executor) -> None:
        self._runners = runners
        self._device_thread = device_thread
        self._waiting: SimpleQueue[_Waiting] = SimpleQueue()

    def __call__(self, pixels: Array, branches: Collection[str]) -> Pass:
        film = _Waiting(pixels, branches, Future())
        self._waiting.put(film)
        self._device_thread.submit(self._run_whatever_waits)
        try:
            return film.answer.result(_HUNG_SECONDS)
        except TimeoutError:
            log.error("the GPU did not answer")
            raise TimedOut(f"The GPU did not answer in {_HUNG_SECONDS} s.") from None

    def _run_whatever_waits(self) -> None:
        films: list[_Waiting] = []
        try:
            while len(films) < max(self._runners):
                films.append(self._waiting.get_nowait())
        except Empty:
            if not films:
                return
        size = min(size for size in self._runners if size >= len(films))
        try:
            padded = [film.pixels for film in films + films[:1] * (size - len(films))]
            branches = {name for film in films for name in film.branches}
            batch = self._runners[size](np.stack(padded)[:, None], branches)
        except Exception as error:
            for film in films:
                film.answer.set_exception(error)
        else:
            for index, film in enumerate(films):
                film.answer.set_result(pass_of(batch, index))
