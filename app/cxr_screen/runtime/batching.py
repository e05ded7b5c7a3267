"""Lets concurrent films share batches of fixed sizes, without making any film wait for one."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from queue import Empty, SimpleQueue

import numpy as np

from cxr_screen.runtime.chains import Array, Outputs


class Batcher:
    def __init__(
        self, chains: Mapping[int, Callable[[Array], Outputs]], device_thread: Executor
    ) -> None:
        self._chains = chains
        self._device_thread = device_thread
        self._waiting: SimpleQueue[tuple[Array, Future[Outputs]]] = SimpleQueue()

    def __call__(self, film: Array) -> Outputs:
        """Takes and returns batches of one."""
        answer: Future[Outputs] = Future()
        self._waiting.put((film, answer))
        self._device_thread.submit(self._run_whatever_waits)
        return answer.result()

    def _run_whatever_waits(self) -> None:
        jobs: list[tuple[Array, Future[Outputs]]] = []
        try:
            while len(jobs) < max(self._chains):
                jobs.append(self._waiting.get_nowait())
        except Empty:
            if not jobs:
                return
        size = min(size for size in self._chains if size >= len(jobs))
        films = [film for film, _ in jobs]
        try:
            outputs = self._chains[size](np.concatenate(films + films[:1] * (size - len(films))))
        except Exception as error:
            for _, answer in jobs:
                answer.set_exception(error)
        else:
            for index, (_, answer) in enumerate(jobs):
                answer.set_result(
                    {name: value[index : index + 1] for name, value in outputs.items()}
                )
