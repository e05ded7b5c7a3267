"""The results that `validate` judges: of a folder screened now, or of a finished batch."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from io import BytesIO
from itertools import zip_longest
from pathlib import Path

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.commands import tables
from cxr_screen.commands.backends import local
from cxr_screen.commands.finder import Entry, find
from cxr_screen.errors import Fault, InvalidRequest, Refusal
from cxr_screen.imaging.dicom import is_dicom, open_dicom
from cxr_screen.imaging.film import Header
from cxr_screen.library.jobs import Job
from cxr_screen.library.screener import Screener
from cxr_screen.library.screening import Screening
from cxr_screen.library.site import Site
from cxr_screen.library.sources import load
from cxr_screen.settings import Settings
from cxr_screen.validation.outcomes import Outcome
from cxr_screen.validation.sheets import read_sheets, text_of
from cxr_screen.validation.study import Mistake
from cxr_screen.validation.tuning import under


def _stored(path: Path) -> Iterator[Outcome]:
    place = "its start"
    try:
        with path.open("rb") as file:
            as_json = b'"file":' in file.read(4096)
        if as_json:
            for number, text in enumerate(text_of(path).split("\n"), 1):
                place = f"line {number}"
                yield from [tables.outcome_of_json(json.loads(text))] if text.strip() else []
            return
        for sheet in read_sheets(path):
            columns = None
            for place, cells in sheet:  # noqa: B007 (the message names it)
                if tables.is_header(headings := [c.lower().replace(" ", "_") for c in cells]):
                    columns = headings
                elif columns:
                    yield tables.outcome_of_csv(dict(zip_longest(columns, cells, fillvalue="")))
    except InvalidRequest as error:
        raise InvalidRequest(f"{path}: {error}") from None
    except tables.NOT_A_ROW as error:
        raise InvalidRequest(
            f"{path}: {place} {tables.fault_in_row(error)}. If the batch was cut short, "
            "finish it with --resume."
        ) from error


def _header(path: Path) -> Header:
    return open_dicom(bytes(load(path))).header


def _picture(screening: Screening) -> tuple[float, str]:
    (result,) = screening.results.values()
    screening.overlay().save(file := BytesIO(), "JPEG", quality=85)
    return result.probability, "data:image/jpeg;base64," + b64encode(file.getvalue()).decode()


class Evidence(ExitStack):
    """Workers start only if a film has to be opened."""

    def __init__(self, source: Path, settings: Settings) -> None:
        super().__init__()
        self._source, self._settings = source, settings

    @cached_property
    def _screener(self) -> Screener:
        return self.enter_context(Screener(settings=self._settings))

    def outcomes(self, names: tuple[str, ...]) -> list[Outcome]:
        return self._screened(names) if self._source.is_dir() else self._read()

    def _screened(self, names: tuple[str, ...]) -> list[Outcome]:
        def screen(entry: Entry) -> Outcome:
            film = tables.outcome_of_json(backend.row(entry)[0])
            return self._described(film) if self._is_dicom(film) else film

        entries, backend = find([self._source]), local(self._screener, names, Overrides())
        with backend.each(screen, entries) as films:
            return list(films)

    def _read(self) -> list[Outcome]:
        # Of a file's rows in tables that were joined, the last result stands.
        rows = sorted(_stored(self._source), key=lambda film: not film.error)
        films = {film.file: film for film in rows}
        if not films:
            raise InvalidRequest(
                f"{self._source} is neither a folder nor a table that `cxr-screen screen` wrote."
            )
        if self._settings.site:
            for version in {film.model_version for film in films.values() if not film.error}:
                site = Site.load(self._settings.site, version)
                films = {file: under(site, film) for file, film in films.items()}
        if present := list(filter(self._is_dicom, films.values())):
            with local(self._screener, (), Overrides()).each(self._described, present) as described:
                films |= {film.file: film for film in described}
        return [films[file] for file in sorted(films)]

    def _path(self, film: Outcome) -> Path:
        """A batch may have been run from here, or from the folder of its output."""
        places = Path(film.file), self._source.parent / film.file
        return next(filter(os.path.isfile, places), places[0]).absolute()

    def _is_dicom(self, film: Outcome) -> bool:
        with suppress(OSError, ValueError):
            if (path := self._path(film)).is_file():
                with path.open("rb") as file:
                    return is_dicom(file.read(132))
        return False

    def _described(self, film: Outcome) -> Outcome:
        """With what only the header knows, unless another film has taken the file's place."""
        try:
            header = self._screener.call(_header, self._path(film))
        except Refusal, Fault:
            return film
        if not (source := header.source) or film.instance not in ("", source.sop_instance_uid):
            return film
        facts = {
            "instance": source.sop_instance_uid,
            "study": source.study_instance_uid,
            "accession": source.accession_number,
            "view": film.view or header.view or "",
            "patient": source.patient_id,
            "name": source.patient_name,
            "sex": source.patient_sex,
            "age": header.age_years,
            "manufacturer": source.manufacturer,
        }
        return film.model_copy(update=facts)

    def overlay(self, mistake: Mistake) -> str | None:
        """None unless the film still gives the result that was judged."""
        film, job = mistake.case.film, Job(_picture, (mistake.finding,), with_preview=True)
        with suppress(Refusal, Fault):
            probability, picture = self._screener.run(self._path(film), job).value
            if abs(probability - film.answers[mistake.finding].probability) < 0.005:
                return picture
        return None
