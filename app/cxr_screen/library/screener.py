"""The one screening object behind the library, HTTP, the PACS doors and the commands."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.errors import Error, InvalidRequest, StartupError
from cxr_screen.findings import named
from cxr_screen.library import pairs
from cxr_screen.library.comparison import Comparison
from cxr_screen.library.jobs import Done, Job, Station, unchanged
from cxr_screen.library.ordering import in_order
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.library.screening import Screening, checked
from cxr_screen.library.site import Site
from cxr_screen.library.sources import FilmSource, load
from cxr_screen.logs import log, our_fault
from cxr_screen.runtime.driver import check_driver
from cxr_screen.runtime.graphs import Hardware
from cxr_screen.runtime.pool import Cancelled, WorkerPool, never
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import Device, Settings

if TYPE_CHECKING:
    from cxr_screen.runtime.engine import Engine

Names = str | Iterable[str] | None


def _on_cuda(store: ModelStore, device: Device) -> tuple[Engine | None, str]:
    """An engine on the GPU or none, and why."""
    if device == "cpu":
        return None, "as set"
    try:
        check_driver()
        (engine := Pipeline(store).engine).move_to_cuda()
    except StartupError as error:
        if device == "cuda":
            raise StartupError(f"CXR_DEVICE=cuda cannot run: {error}.") from error
        return None, str(error)
    return engine, str(engine.cuda_mode)


def _job(findings: Names, preview: bool, overrides: dict[str, Any]) -> Job[Screening]:
    return Job(unchanged, named(findings), checked(Overrides, overrides), preview)


class Screener:
    """Screens films in worker processes. It is thread-safe; close it, or use it in a `with`.

    `device` is `auto`, `cpu` or `cuda`; `workers` is how many cores to use; `models` is another
    models folder; `site` is a file of a site's thresholds. Each defaults to its `CXR_` variable.
    `settings` stands in for all four.
    """

    def __init__(
        self,
        device: Device | None = None,
        *,
        workers: int | None = None,
        models: str | os.PathLike[str] | None = None,
        site: str | os.PathLike[str] | None = None,
        settings: Settings | None = None,
    ) -> None:
        given = {"device": device, "workers": workers, "models": models, "site": site}
        settings = settings or Settings.load(**{k: v for k, v in given.items() if v is not None})
        self.store = ModelStore(settings.models)
        self.repeat_reach = pairs.reaches_of(self.store)
        self.site = Site.load(settings.site, self.store.version)
        self.gpu, self.device_reason = _on_cuda(self.store, settings.device)
        self.threads = 2 * settings.workers  # spare ones keep cores busy while films change hands
        self._pool = WorkerPool(
            partial(Station, self.store, self.site, bool(self.gpu)),
            settings.workers,
            settings.decode_timeout,
            settings.worker_memory_mib,
        )
        self._end_workers = weakref.finalize(self, self._pool.close)
        try:
            self._pool.wait_until_ready()
        except BaseException:
            self.close()
            raise
        log.info(f"running on {self.device}: {self.device_reason}")

    @property
    def device(self) -> Hardware:
        """Where the graphs run."""
        return "cuda" if self.gpu else "cpu"

    @property
    def model_version(self) -> str:
        """A digest of the model files."""
        return self.store.version

    def screen(
        self, source: FilmSource, findings: Names = None, *, preview: bool = True, **overrides: Any
    ) -> Screening:
        """Screens a path, bytes, a binary file, a pydicom Dataset or a 2-D array of grey values.

        `findings` names those wanted; by default, all. `preview=False` keeps no picture to draw
        on, which is quicker and smaller. `overrides` are the service's, such as `view="AP"`,
        `age=54` or `spacing=0.14`. Raises a `Refusal` if the film cannot be screened.
        """
        return self.run(source, _job(findings, preview, overrides)).value

    @overload
    def screen_many(
        self,
        sources: Iterable[FilmSource],
        findings: Names = None,
        *,
        return_errors: Literal[False] = False,
        **options: Any,
    ) -> Iterator[Screening]: ...
    @overload
    def screen_many(
        self,
        sources: Iterable[FilmSource],
        findings: Names = None,
        *,
        return_errors: bool,
        **options: Any,
    ) -> Iterator[Screening | Error]: ...
    def screen_many(
        self,
        sources: Iterable[FilmSource],
        findings: Names = None,
        *,
        return_errors: bool = False,
        **options: Any,
    ) -> Iterator[Screening | Error]:
        """Screens films on all cores, in order, reading only a few ahead. Options are `screen`'s.

        A film's error is raised in its turn or, with `return_errors`, given in its place.
        """
        if isinstance(sources, str | bytes | os.PathLike):
            raise InvalidRequest("`sources` is a list of films. For one film, call `screen`.")
        job = _job(findings, options.pop("preview", True), options)

        def attempt(source: FilmSource) -> Screening | Error:
            try:
                return self.run(source, job).value
            except Error as error:
                if return_errors:
                    return error.with_traceback(None)  # its frames hold the file
                raise

        return in_order(attempt, sources, self.threads)

    def compare(
        self, prior: FilmSource, film: FilmSource, *, preview: bool = True, **overrides: Any
    ) -> Comparison:
        """The change in the CTR from `prior` to `film`, two films of one patient.

        `view`, `age` and `spacing` override both films. With `prior_` or `file_` in front, they,
        `heart` and `thorax` override one. Raises a `Refusal` that names a film that was refused.
        """
        jobs = pairs.jobs_for(checked(pairs.PairOverrides, overrides), preview)
        return Comparison.of(*pairs.screen_both(self.run, (prior, film), jobs), self.repeat_reach)

    def run[T](self, source: FilmSource, job: Job[T], cancelled: Cancelled = never) -> Done[T]:
        """For doors: screens a film and writes its report, in a worker, with the stages' times."""
        helper = self.gpu.run if self.gpu else None
        return self._pool.call(Station.run, load(source), job, cancelled=cancelled, helper=helper)

    def call[T](
        self, function: Callable[..., T], *arguments: object, cancelled: Cancelled = never
    ) -> T:
        """For doors: runs a module's function in a worker, as all parsing of a file must be."""
        answer: T = self._pool.call(Station.apply, function, *arguments, cancelled=cancelled)
        return answer

    def check(self) -> None:
        """Runs every graph on a drawn chest, and raises a `Fault` if a worker or the GPU fails."""
        self._pool.call(Station.check)
        if self.gpu:
            with our_fault():
                self.gpu.try_out()

    def close(self) -> None:
        """Ends the worker processes."""
        self._end_workers()
        if self.gpu:
            self.gpu.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_making = threading.Lock()


@cache
def _made_for(_process: int) -> Screener:
    """One for each process, since a forked child must not talk to its parent's workers."""
    return Screener()


def _shared() -> Screener:
    with _making:
        return _made_for(os.getpid())


def screen(
    source: FilmSource, findings: Names = None, *, preview: bool = True, **overrides: Any
) -> Screening:
    """`Screener.screen`, on a screener that starts at the first call and lasts until exit."""
    return _shared().screen(source, findings, preview=preview, **overrides)


def compare(
    prior: FilmSource, film: FilmSource, *, preview: bool = True, **overrides: Any
) -> Comparison:
    """`Screener.compare`, on the screener that `screen` uses."""
    return _shared().compare(prior, film, preview=preview, **overrides)
