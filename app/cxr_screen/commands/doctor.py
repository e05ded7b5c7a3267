"""cxr-screen doctor: the device, where each node runs, agreement with the CPU, and timings."""

import json
import time
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime as ort

from cxr_screen import __version__
from cxr_screen.runtime.chains import Chain
from cxr_screen.runtime.engine import TOLERANCES, Engine, differences, phantoms
from cxr_screen.runtime.sessions import open_session
from cxr_screen.runtime.store import CHAINS
from cxr_screen.screening.screener import Screener
from cxr_screen.settings import Settings, Task

_RUNS = 30


def _report_graphs(screener: Screener, task: Task) -> None:
    engine = screener.engine
    half = bool(engine.cuda_mode and engine.cuda_mode.half)
    with TemporaryDirectory() as folder:
        sessions = {
            name: open_session(
                screener.store.graph(name, half), engine.device, profile_to=f"{folder}/{name}"
            )
            for name in CHAINS[task]
        }
        Chain(list(sessions.values()))(phantoms(1, engine.image_size))
        for name, session in sessions.items():
            events = json.loads(Path(session.end_profiling()).read_text())
            nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
            for provider in sorted({node["provider"] for node in nodes}):
                kinds = Counter(node["op_name"] for node in nodes if node["provider"] == provider)
                listed = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
                print(f"  {name}: {kinds.total()} nodes on {provider} ({listed})")


def _report_agreement(engine: Engine, task: Task) -> bool:
    probe = phantoms(1, engine.image_size)
    gaps = differences(engine.run(task, probe[0, 0]), engine.on_cpu[task](probe))
    print(
        "  largest difference from the CPU: "
        + ", ".join(f"{name} {gap:.5f}" for name, gap in gaps.items())
    )
    return all(gap <= TOLERANCES[name] for name, gap in gaps.items())


def _report_timings(screener: Screener, task: Task) -> None:
    film, run = phantoms(1, screener.engine.image_size)[0, 0], partial(screener.engine.run, task)
    for threads in sorted({1, screener.threads}):
        with ThreadPoolExecutor(threads) as pool:
            began = time.perf_counter()
            list(pool.map(run, [film] * (_RUNS * threads)))
            seconds = (time.perf_counter() - began) / _RUNS
        print(f"  {threads} at a time: {seconds * 1000:.1f} ms, {threads / seconds:.0f} films/s")


def run(_: Namespace, settings: Settings) -> int:
    with Screener(settings) as screener:
        engine, agreed = screener.engine, True
        print(
            f"cxr-screen {__version__}, models {screener.store.manifest.version}, "
            f"onnxruntime {ort.__version__}"
        )
        print(f"device: {engine.device} ({engine.reason}); {settings.workers} workers")
        for task in CHAINS:
            print(task)
            _report_graphs(screener, task)
            agreed &= _report_agreement(engine, task)
            _report_timings(screener, task)
    return int(not agreed)
