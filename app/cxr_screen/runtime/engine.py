"""Chooses the device, and runs a task's graphs on one working image."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from cxr_screen.errors import StartupError
from cxr_screen.logs import log
from cxr_screen.runtime.batching import Batcher
from cxr_screen.runtime.chains import Array, BoundChain, Chain, Outputs
from cxr_screen.runtime.sessions import Hardware, load_cuda, open_session
from cxr_screen.runtime.store import CHAINS, ModelStore
from cxr_screen.settings import Device, Task

BATCH_SIZES = (1, 8, 32)
# How far CUDA may be from the CPU: boxes are fractions of the image, the rest logits or scores.
TOLERANCES = {"boxes": 0.001, "frontal": 0.1, "gra_scores": 0.02, "cnn_logit": 0.1, "mi_logit": 0.1}


class CudaMode(NamedTuple):
    half: bool
    capture: bool


_FASTEST_FIRST = CudaMode(True, True), CudaMode(True, False), CudaMode(False, False)


def phantoms(count: int, size: int) -> Array:
    """Drawn chests with hearts of several widths, to warm up and compare devices on."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    heart_width = np.linspace(0.3, 0.45, count).reshape(-1, 1, 1, 1)
    lungs = 1 - ((np.abs(x) - 0.12) / 0.65) ** 2 - ((y - 0.5) / 1.25) ** 2
    air = np.minimum(np.minimum(lungs, (np.abs(x) - 0.12) * 3), 0.4 + (np.abs(x) - 0.4) ** 2 - y)
    heart = 1 - ((x - 0.1) / heart_width) ** 2 - ((y - 0.25) / 0.35) ** 2
    dark = (np.minimum(air, -heart) * 12).clip(0, 1)
    films: Array = (0.75 + 0.1 * y - dark * (0.5 + 0.06 * np.sin(36 * (y - x * x)))).astype(
        np.float32
    )
    return films


def differences(first: Outputs, second: Outputs) -> dict[str, float]:
    return {
        name: float(np.abs(first[name] - second[name]).max())
        for name in TOLERANCES
        if name in first
    }


class Engine:
    def __init__(self, store: ModelStore, device: Device) -> None:
        self._store = store
        names = {name for chain in CHAINS.values() for name in chain}
        sessions = {name: open_session(store.graph(name), "cpu") for name in names}
        self.image_size: int = sessions["segmenter"].get_inputs()[0].shape[-1]
        self.on_cpu = {
            task: Chain([sessions[name] for name in chain]) for task, chain in CHAINS.items()
        }
        self.device: Hardware = "cpu"
        self.cuda_mode: CudaMode | None = None
        self._runners: dict[Task, Callable[[Array], Outputs]] = dict(self.on_cpu)
        # onnxruntime keeps a captured CUDA graph for each thread, so one thread does all the work.
        self._device_thread = ThreadPoolExecutor(1, "device")
        self.reason = "as set"
        if device != "cpu":
            try:
                self._device_thread.submit(self._move_to_cuda).result()
                self.reason = str(self.cuda_mode)
            except StartupError as error:
                if device == "cuda":
                    raise StartupError(f"CXR_DEVICE=cuda cannot run: {error}.") from error
                self.reason = str(error)
        log.info(f"running on {self.device}: {self.reason}")

    def _move_to_cuda(self) -> None:
        load_cuda()
        for mode in _FASTEST_FIRST:
            try:
                self._runners = {task: self.batcher(task, "cuda", mode) for task in CHAINS}
            except Exception as error:  # onnxruntime's errors share no base class
                failure = error
            else:
                self.device, self.cuda_mode = "cuda", mode
                return
        raise StartupError(str(failure))

    def batcher(self, task: Task, hardware: Hardware, mode: CudaMode) -> Batcher:
        """Bound chains of every batch size, each shown to agree with the plain CPU path."""
        probes = phantoms(3, self.image_size)
        expected = [self.on_cpu[task](probe[None]) for probe in probes]
        chains = {}
        for size in BATCH_SIZES:
            graphs = (self._store.graph(name, mode.half) for name in CHAINS[task])
            sessions = [open_session(graph, hardware, size, mode.capture) for graph in graphs]
            chains[size] = BoundChain(sessions, hardware, expected[0], size)
            # Different inputs in turn would expose a replay that reads stale memory.
            for probe, wanted in zip(probes, expected, strict=True):
                found = chains[size](np.repeat(probe[None], size, 0))
                if not all(
                    gap <= TOLERANCES[name] for name, gap in differences(found, wanted).items()
                ):
                    raise StartupError("its results differ from the CPU's")
        return Batcher(chains, self._device_thread)

    def warm_up(self) -> None:
        for task in CHAINS:
            self.run(task, phantoms(1, self.image_size)[0, 0])

    def run(self, task: Task, pixels: Array) -> Outputs:
        return {name: value[0] for name, value in self._runners[task](pixels[None, None]).items()}

    def close(self) -> None:
        self._device_thread.shutdown()
