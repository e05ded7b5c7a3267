"""What every door needs to compare two films: their overrides, jobs and fitted interval."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from typing import Any

from pydantic import BaseModel, PositiveFloat, TypeAdapter, ValidationError, create_model

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.errors import Refusal
from cxr_screen.findings.cardiomegaly import FINDING
from cxr_screen.imaging.film import View
from cxr_screen.library.comparison import Reaches
from cxr_screen.library.jobs import Done, Job, unchanged
from cxr_screen.library.screening import Screening
from cxr_screen.library.sources import FilmSource
from cxr_screen.runtime.store import CALIBRATION, ModelStore

ROLES = {"prior": "prior", "file": "current"}  # by form field, which is also its options' prefix
_FOR_BOTH = ("view", "age", "spacing")  # a line belongs to one film


def _fields() -> Iterator[tuple[str, Any]]:
    for prefix, role in {"": None, **{f"{field}_": role for field, role in ROLES.items()}}.items():
        for name, original in Overrides.model_fields.items():
            if role or name in _FOR_BOTH:
                field = copy(original)
                field.description = f"`{name}`, for " + (f"the {role} film" if role else "both")
                yield prefix + name, (field.annotation, field)


# Each field is a query parameter, a keyword of the library and an option of the command.
PairOverrides = create_model("PairOverrides", __config__=Overrides.model_config, **dict(_fields()))


def jobs_for(given: BaseModel, with_preview: bool) -> dict[str, Job[Screening]]:
    """By role. A film's own override wins over the one for both."""
    values = given.model_dump(exclude_none=True)

    def job(field: str) -> Job[Screening]:
        own = {
            name: values.get(f"{field}_{name}", values.get(name)) for name in Overrides.model_fields
        }
        return Job(unchanged, (FINDING.name,), Overrides(**own), with_preview)

    return {role: job(field) for field, role in ROLES.items()}


@contextmanager
def naming(role: str) -> Iterator[None]:
    """Makes a refusal say which of the two films it is about."""
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(f"The {role} film was refused. {refusal}") from None


def screen_both(
    run: Callable[[FilmSource, Job[Screening]], Done[Screening]],
    sources: tuple[FilmSource, FilmSource],
    jobs: dict[str, Job[Screening]],
) -> tuple[Screening, Screening]:
    """At the same time."""

    def screen(source: FilmSource, role: str) -> Screening:
        with naming(role):
            return run(source, jobs[role]).value

    with ThreadPoolExecutor(len(sources)) as threads:
        prior, current = threads.map(screen, sources, jobs)
    return prior, current


def reaches_of(store: ModelStore) -> Reaches:
    section = json.loads(store.read(CALIBRATION)).get(FINDING.name, {})
    try:
        return TypeAdapter(dict[View, PositiveFloat]).validate_python(
            section.get("repeat_reach", {})
        )
    except ValidationError as error:
        raise store.unfit("has a `repeat_reach` that this release cannot use") from error
