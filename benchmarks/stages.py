"""python -m benchmarks.stages: each graph, and reduced JPEG 2000 decoding, on one core."""

import timeit
from collections.abc import Callable
from functools import partial

import imagecodecs
import pydicom
from pydicom.encaps import get_frame

from benchmarks.films import sample
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.graphs import TRUNK
from cxr_screen.runtime.phantoms import phantoms
from cxr_screen.runtime.sessions import open_session
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS


def _fastest_ms(work: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat)) * 1000


def main() -> None:
    store = ModelStore(MODELS)
    engine = Pipeline(store).engine
    tensors = engine.on_cpu.examples(phantoms(1, engine.image_size)[0, 0])
    for part, graphs in engine.plan.items():
        for name in graphs.names:
            session, known = open_session(store.graph(name), "cpu"), tensors[TRUNK] | tensors[part]
            inputs = {argument.name: known[argument.name] for argument in session.get_inputs()}
            print(f"{name}: {_fastest_ms(partial(session.run, None, inputs), 100):.1f} ms")
    path = sample("RG1_J2KR.dcm")
    stream = get_frame(pydicom.dcmread(path).PixelData, 0, number_of_frames=1)
    full = _fastest_ms(partial(imagecodecs.jpeg2k_decode, stream), 3)
    reduced = _fastest_ms(partial(read_film, path.read_bytes()), 5)
    print(f"RG1, lossless JPEG 2000: {full:.0f} ms to decode in full, {reduced:.0f} ms to read")


if __name__ == "__main__":
    main()
