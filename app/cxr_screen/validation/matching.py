"""Joins labels to films. A row that could mean several is refused, never guessed at."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from cxr_screen.errors import InvalidRequest
from cxr_screen.validation.labels import Label
from cxr_screen.validation.outcomes import Outcome

_IDENTIFIERS = ("instance", "accession", "study")
_AGES = ((80, "80 and over"), (60, "60 to 79"), (40, "40 to 59"), (18, "18 to 39"), (0, "0 to 17"))


def patient_of(film: Outcome) -> str:
    """Failing a patient ID, what comes nearest."""
    return film.patient or film.study or film.accession or film.file


@dataclass(frozen=True)
class Case:
    label: Label
    film: Outcome  # with the table's facts over the header's

    @property
    def groups(self) -> dict[str, str]:
        film = self.film
        age = "" if film.age is None else next(band for least, band in _AGES if film.age >= least)
        return {"view": film.view, "sex": film.sex, "age": age, "manufacturer": film.manufacturer}


class Matched(NamedTuple):
    cases: list[Case]
    labels_with_no_film: list[Label]
    films_with_no_label: list[Outcome]


def _parts(path: str) -> list[str]:
    return [
        part for part in re.split(r"[/\\]", unicodedata.normalize("NFKC", path)) if part.strip(".")
    ]


def _endings(path: str) -> Iterator[str]:
    parts = _parts(path)
    return ("/".join(parts[start:]) for start in range(len(parts)))


class _Index:
    def __init__(self, films: Sequence[Outcome]) -> None:
        self._found = defaultdict[tuple[str, str], set[int]](set)
        levels = zip(*(_parts(film.file)[:-1] for film in films), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        for number, film in enumerate(films):
            parts = _parts(film.file)
            keys = [("within", "/".join(parts[shared:])), ("whole", "/".join(parts).casefold())]
            for ending in _endings(film.file):
                stem = re.sub(r"\.\w{0,4}[^\W\d]\w{0,4}$", "", ending)  # a UID's end is no suffix
                keys += [("file", ending), ("any case", ending.casefold())]
                keys += [("stem", stem.casefold()), ("number", stem.lstrip("0"))]
            for kind in _IDENTIFIERS:
                value = getattr(film, kind).casefold()
                keys += [(kind, value), (f"{kind} number", value.lstrip("0"))]
            for key in keys:
                self._found[key].add(number)

    def films(self, kind: str, value: str) -> set[int]:
        """The strictest reading that finds any. Spreadsheets drop a number's leading zeros."""
        if kind == "file":
            path = "/".join(_parts(value))
            tries = [("within", path), ("file", path)]
            tries += [("any case", path.casefold()), ("stem", path.casefold())]
            tries += [("number", path)] * path.isdigit()
            # The table may give more of the path than the batch did.
            tries += [("whole", ending.casefold()) for ending in _endings(path)]
        else:
            tries = [(kind, value.casefold())] + [(f"{kind} number", value)] * value.isdigit()
        return next((self._found[key] for key in tries if key[1] and key in self._found), set())


def _films_of(label: Label, index: _Index, films: Sequence[Outcome]) -> list[int]:
    found = {kind: index.films(kind, value) for kind, value in label.keys.items()}
    if not (found := {kind: numbers for kind, numbers in found.items() if numbers}):
        return []
    numbers = sorted(set.intersection(*found.values()))
    if not numbers:
        raise InvalidRequest(f"{label.place}: its {' and '.join(found)} name different films.")
    copies = len({films[n].instance or n for n in numbers}) == 1
    patients = {films[n].patient for n in numbers} - {""}
    if len(patients) > 1 or (not copies and found.keys() == {"file"}):
        raise InvalidRequest(
            f"{label.place} fits {len(numbers)} files, such as {films[numbers[0]].file} and "
            f"{films[numbers[-1]].file}. Give each film's folder and name, or its instance UID."
        )
    return numbers


def _merged(first: Label, second: Label, film: Outcome) -> Label:
    for name in first.truths.keys() & second.truths.keys():
        if first.truths[name] != second.truths[name]:
            raise InvalidRequest(
                f"{first.place} and {second.place} give {film.file} different labels for {name}."
            )
    return replace(first, truths=first.truths | second.truths)


def _case(label: Label, film: Outcome) -> Case:
    facts = {name: value for name, value in label.facts.items() if value and name != "age"}
    age = film.age if label.age is None else label.age
    names = f"{film.name} {label.facts['name']}"
    return Case(label, film.model_copy(update=facts | {"age": age, "name": names}))


def match(labels: Sequence[Label], films: Sequence[Outcome]) -> Matched:
    index, labelled, claimed, lost = _Index(films), dict[int, Label](), set[int](), []
    for label in labels:
        if not (numbers := _films_of(label, index, films)):
            lost.append(label)
        claimed.update(numbers)
        # A study's refused lateral is no failure if its frontal film has an answer.
        for number in [n for n in numbers if not films[n].error] or numbers[:1]:
            labelled[number] = _merged(labelled.get(number, label), label, films[number])
    cases = [_case(label, films[number]) for number, label in sorted(labelled.items())]
    return Matched(cases, lost, [film for n, film in enumerate(films) if n not in claimed])
