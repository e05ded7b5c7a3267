"""The one screening object behind HTTP, DICOMweb, the command line and Ray Serve."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Self

from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.film import Film, Header, View
from cxr_screen.imaging.pool import DecoderPool
from cxr_screen.imaging.reader import read_film
from cxr_screen.runtime.chains import Outputs
from cxr_screen.runtime.engine import BATCH_SIZES, Engine
from cxr_screen.runtime.store import ModelStore
from cxr_screen.screening import calibration, cardiomegaly, covid, guard
from cxr_screen.screening.results import Result
from cxr_screen.settings import Settings, Task

# Wraps each named stage, to time it or to stop before it.
Stage = Callable[[str], AbstractContextManager[object]]


@dataclass(frozen=True)
class Screening:
    task: Task
    film: Film
    outputs: Outputs
    result: Result


class Screener:
    """Thread-safe. It keeps `threads` callers busy."""

    def __init__(self, settings: Settings) -> None:
        self._decoders = DecoderPool(settings.workers, settings.decode_timeout)
        try:
            self.store = ModelStore(settings.models)
            self._calibration = calibration.Calibration.model_validate_json(
                self.store.read(calibration.FILE)
            )
            self.engine = Engine(self.store, settings.device)
            self.engine.warm_up()
            self._decoders.wait_until_ready()
        except BaseException:
            self._decoders.close()
            raise
        # The spare threads fill a GPU's batches, or keep cores busy while films change hands.
        spare = max(BATCH_SIZES) if self.engine.device == "cuda" else settings.workers
        self.threads = settings.workers + spare

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoders.close()
        self.engine.close()

    def read_header(self, data: bytes | bytearray) -> Header:
        return self._decoders.call(read_header, data)

    def screen(
        self,
        data: bytes | bytearray,
        task: Task,
        view: View | None = None,
        with_preview: bool = False,
        stage: Stage = nullcontext,
    ) -> Screening:
        with stage("decode"):
            film = self._decoders.call(read_film, data, with_preview)
        with stage("inference"):
            return self.assess(film, task, view)

    def assess(self, film: Film, task: Task, view: View | None = None) -> Screening:
        guard.check_header(film.header, view)
        film, outputs, corrections = guard.put_right(film, partial(self.engine.run, task))
        guard.check_pixels(outputs, self._calibration)
        version = self.store.manifest.version
        result: Result = (
            covid.assess(film, outputs, self._calibration, version)
            if task == "covid"
            else cardiomegaly.assess(film, outputs, view, self._calibration, version)
        )
        result.warnings += corrections
        return Screening(task, film, outputs, result)
