"""cxr-screen doctor: the device, where each node runs, agreement with the CPU, and timings."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cxr_screen import __version__
from cxr_screen.exchange.diagnosis import check_destination
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.library.screener import Screener
from cxr_screen.runtime.chains import Chains
from cxr_screen.runtime.engine import Engine
from cxr_screen.runtime.graphs import Array
from cxr_screen.runtime.phantoms import phantoms
from cxr_screen.runtime.sessions import open_session, ort
from cxr_screen.settings import Settings

_RUNS = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Exit status: 1 if the device disagrees with the CPU, or the PACS fails."


def _report_graphs(screener: Screener, engine: Engine, probe: Array, folder: str) -> None:
    half, sessions = bool(engine.cuda_mode and engine.cuda_mode.half), {}

    def open_graph(name: str) -> ort.InferenceSession:
        graph = screener.store.graph(name, half)
        sessions[name] = open_session(graph, screener.device, profile_to=f"{folder}/{name}")
        return sessions[name]

    Chains(engine.plan, open_graph).examples(probe)
    for name, session in sessions.items():
        events = json.loads(Path(session.end_profiling()).read_text())
        nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
        for provider in sorted({node["provider"] for node in nodes}):
            kinds = Counter(node["op_name"] for node in nodes if node["provider"] == provider)
            listed = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
            print(f"{name}: {kinds.total()} nodes on {provider} ({listed})")


def _scratch_folder() -> TemporaryDirectory[str] | None:
    """onnxruntime writes profiles only to files. A read-only container still has /dev/shm."""
    for parent in (None, "/dev/shm"):
        with suppress(OSError):
            return TemporaryDirectory(dir=parent)
    return None


def _report_timings(engine: Engine, probe: Array, name: str, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        began = time.perf_counter()
        list(pool.map(lambda _: engine.run(probe, [name]).branch(name), range(_RUNS * threads)))
        seconds = (time.perf_counter() - began) / _RUNS
    print(f"{name}, {threads} at a time: {seconds * 1000:.1f} ms, {threads / seconds:.0f} films/s")


def run(_: Namespace, settings: Settings) -> int:
    with Screener(settings=settings) as screener:
        engine = screener.gpu or Pipeline(screener.store).engine
        probe = phantoms(1, engine.image_size)[0, 0]
        print(
            f"cxr-screen {__version__}, models {screener.model_version}, "
            f"onnxruntime {ort.__version__}"
        )
        print(f"device: {screener.device} ({screener.device_reason}); {settings.workers} workers")
        if scratch := _scratch_folder():
            with scratch as folder:
                _report_graphs(screener, engine, probe, folder)
        else:
            print("node placement: not shown, since it needs a folder to write in; set TMPDIR")
        gaps = engine.gaps(probe, engine.run(probe, engine.branches))
        listed = ", ".join(f"{gap.tensor} {gap.size:.5f}" for gap in gaps)
        print(f"largest difference from the CPU: {listed}")
        for name in engine.branches:
            for threads in sorted({1, settings.workers}):
                _report_timings(engine, probe, name, threads)
    reachable, lines = check_destination()
    print(*lines, sep="\n")
    return int(not (reachable and all(gap.tolerated for gap in gaps)))
