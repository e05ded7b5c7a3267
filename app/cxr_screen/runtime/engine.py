"""Runs a plan's graphs on one working image, on the CPU or on CUDA."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from cxr_screen.errors import StartupError
from cxr_screen.runtime.batching import BATCH_SIZES, Batcher, pass_of
from cxr_screen.runtime.chains import BoundChains, Chains
from cxr_screen.runtime.graphs import TRUNK, Array, Hardware, Pass, Plan, Runner
from cxr_screen.runtime.phantoms import phantoms
from cxr_screen.runtime.sessions import load_cuda, open_session, ort
from cxr_screen.runtime.store import ModelStore


class CudaMode(NamedTuple):
    half: bool
    capture: bool


_FASTEST_FIRST = CudaMode(True, True), CudaMode(True, False), CudaMode(False, False)


class Gap(NamedTuple):
    tensor: str
    size: float
    tolerated: bool


class Engine:
    """`run(pixels, branches)` is thread-safe. It starts on the CPU."""

    def __init__(self, store: ModelStore, plan: Plan) -> None:
        self._store, self.plan = store, plan
        self.branches = [part for part in plan if part != TRUNK]
        self.on_cpu = Chains(plan, lambda name: open_session(store.graph(name), "cpu"))
        self.image_size = self.on_cpu.image_size
        self.run: Runner = self.on_cpu
        self.cuda_mode: CudaMode | None = None
        # onnxruntime keeps a captured CUDA graph for each thread, so one thread does all the work.
        self._device_thread = ThreadPoolExecutor(1, "device")

    def move_to_cuda(self) -> None:
        load_cuda()
        for mode in _FASTEST_FIRST:
            try:
                self.run = self._device_thread.submit(self.batcher, "cuda", mode).result()
            except Exception as error:  # onnxruntime's errors share no base class
                failure = error
            else:
                self.cuda_mode = mode
                return
        raise StartupError(str(failure))

    def batcher(self, hardware: Hardware, mode: CudaMode) -> Batcher:
        """Bound chains of every batch size, each shown to agree with the plain CPU path."""
        probes = phantoms(3, self.image_size)[:, 0]
        examples, runners = self.on_cpu.examples(probes[0]), {}
        for size in BATCH_SIZES:

            def open_graph(name: str, size: int = size) -> ort.InferenceSession:
                graph = self._store.graph(name, mode.half)
                return open_session(graph, hardware, size, mode.capture)

            runners[size] = BoundChains(self.plan, open_graph, hardware, examples, size)
            # Different inputs in turn would expose a replay that reads stale memory.
            for probe in probes:
                batch = runners[size](np.repeat(probe[None, None], size, 0), self.branches)
                if not all(gap.tolerated for gap in self.gaps(probe, pass_of(batch, size - 1))):
                    raise StartupError("its results differ from the CPU's")
        return Batcher(runners, self._device_thread)

    def gaps(self, pixels: Array, found: Pass) -> list[Gap]:
        """How far a pass is from the CPU's, for each tensor that has a tolerance."""
        expected, gaps = self.on_cpu(pixels), []
        for part, graphs in self.plan.items():
            ours, theirs = (p.trunk if part == TRUNK else p.branch(part) for p in (found, expected))
            for name, tolerance in graphs.tolerances.items():
                size = float(np.abs(np.subtract(ours[name], theirs[name], dtype=float)).max())
                gaps.append(Gap(f"{part} {name}".strip(), size, size <= tolerance))
        return gaps

    def try_out(self) -> None:
        """Runs every graph once: to warm up, or to learn whether the device still works."""
        probe = phantoms(1, self.image_size)[0, 0]
        found = self.run(probe, self.branches)
        for name in self.branches:
            found.branch(name)
        if self.cuda_mode and not all(gap.tolerated for gap in self.gaps(probe, found)):
            raise ArithmeticError  # a failing GPU may answer wrongly, and raise nothing

    def close(self) -> None:
        self._device_thread.shutdown(wait=False, cancel_futures=True)
