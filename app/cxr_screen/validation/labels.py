"""The table of a site's labels: which film each row is about, and what is true of it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from cxr_screen.errors import InvalidRequest
from cxr_screen.findings import FINDINGS
from cxr_screen.validation.sheets import Line, read_sheets

CTR = "ctr"


def _plain(text: str) -> str:
    """Only its letters, and none in brackets: `COVID-19 (0/1)` is `covid`."""
    return "".join(filter(str.isalpha, re.sub(r"\(.*\)|\[.*\]", "", text.casefold())))


# The headings of each column. Where a table has several of one key or fact, the first is used.
_KEYS = {
    "instance": "sopinstanceuid instanceuid sopuid uid instance",
    "file": "file filepath path filename image imagefile imagename imageindex film",
    "accession": "accessionnumber accession accessionno accessionnr accno",
    "study": "studyinstanceuid studyuid",
}
_FACTS = {
    "patient": "patientid mrn subjectid patient subject",
    "name": "patientname patientsname name patient",
    "view": "view viewposition projection",
    "sex": "sex patientsex gender patientgender",
    "age": "age patientage ageyears",
    "manufacturer": "manufacturer vendor",
}
_TRUTHS = {
    name: {name, _plain(finding.positive), _plain(finding.present.meaning)}
    for name, finding in FINDINGS.items()
} | {CTR: {CTR, "measuredctr", "ctrmeasured", "cardiothoracicratio"}}

# With the words that spreadsheets in other languages save for true and false.
_YES = "1 yes y true t positive pos present ja oui si sí sì sim wahr vrai verdadero vero waar"
_NO = "0 no n false f negative neg absent normal nein non não nee falsch faux falso onwaar"
_BLANK = {"", "na", "n/a", "#n/a", "nan", "null"}
_SEXES = {"MALE": "M", "FEMALE": "F", "OTHER": "O"}
_IN_A_YEAR = {"": 1, "y": 1, "m": 12, "w": 52.18, "d": 365.25}


@dataclass(frozen=True)
class Label:
    place: str
    keys: dict[str, str]
    truths: dict[str, float]  # 0 or 1 for a finding; the CTR itself
    facts: dict[str, str]
    age: float | None


class Labels(NamedTuple):
    rows: list[Label]
    unused: list[str]  # headings

    @property
    def names(self) -> list[str]:
        """Of the findings, and the CTR, that have a label."""
        return [name for name in _TRUTHS if any(name in row.truths for row in self.rows)]


def _yes_or_no(cell: str, name: str) -> float:
    word, absent = re.sub(r"^([01])[.,]0+$", r"\1", cell), FINDINGS[name].absent.meaning
    if word in _YES.split() or (_plain(cell) in _TRUTHS[name] and not re.search(r"[?(\[]", cell)):
        return 1
    if word in _NO.split() or word == absent.casefold():
        return 0
    raise ValueError("yes or no, or 1 or 0")


def _ratio(cell: str, _: str) -> float:
    number = re.fullmatch(r"(\d*[.,]?\d+(?:e[+-]?\d+)?)\s*%?", cell)
    value = float(number[1].replace(",", ".")) if number else 0
    ratio = value / 100 if value > 1 or cell.endswith("%") else value
    if not 0.2 <= ratio < 1:
        raise ValueError("a ratio such as 0.52, or a percentage")
    return ratio


def _years(cell: str, _: str) -> float:
    age = re.fullmatch(r"[>≥]?\s*(\d{1,3}(?:[.,]\d+)?)\s*\+?\s*(?:(y|m|w|d)[a-z]*)?", cell)
    if not age:
        raise ValueError("an age in years")
    return float(age[1].replace(",", ".")) / _IN_A_YEAR[age[2] or ""]


def _columns(header: Line) -> dict[str, int]:
    """Where each known column is. Empty unless the row names a key and a label."""
    headings = [_plain(cell) for cell in header.cells]
    if "modelversion" in headings:  # labels typed beside a batch's results, whose CTR is ours
        headings = ["" if heading == CTR else heading for heading in headings]
    columns = {}
    for name, choices in (_KEYS | _FACTS).items():
        if found := [headings.index(choice) for choice in choices.split() if choice in headings]:
            columns[name] = found[0]
    if not columns.keys() & _KEYS.keys():
        return {}
    for name, names in _TRUTHS.items():
        found = [index for index, heading in enumerate(headings) if heading in names]
        if len(found) > 1:
            raise InvalidRequest(f"{header.place}: {name} has {len(found)} columns. Keep one.")
        columns |= dict.fromkeys([name] * len(found), *found)
    return columns if columns.keys() & _TRUTHS.keys() else {}


def _label(line: Line, header: Line, columns: dict[str, int]) -> Label:
    if any(line.cells[len(header.cells) :]):
        raise InvalidRequest(
            f"{line.place} has more cells than the header. Put a value with a comma in quotes."
        )
    padded = [cell for cell, _ in zip_longest(line.cells, header.cells, fillvalue="")]
    cells = {n: padded[at] for n, at in columns.items() if padded[at].casefold() not in _BLANK}

    def read[T](name: str, parse: Callable[[str, str], T]) -> T:
        try:
            return parse(normalize("NFKC", cells[name]).casefold(), name)
        except ValueError as wanted:
            raise InvalidRequest(
                f"{line.place}, column `{header.cells[columns[name]]}`: `{cells[name][:40]}` is "
                f"not understood. Write {wanted}, or leave the cell empty."
            ) from None

    truths = {n: read(n, _ratio if n == CTR else _yes_or_no) for n in _TRUTHS if n in cells}
    keys = {name: cells[name] for name in _KEYS if name in cells}
    if truths and not keys:
        raise InvalidRequest(f"{line.place} has a label, but names no film.")
    facts = {name: cells.get(name, "") for name in _FACTS}
    facts |= {name: facts[name].upper() for name in ("view", "sex")}
    facts["sex"] = _SEXES.get(facts["sex"], facts["sex"])
    return Label(line.place, keys, truths, facts, read("age", _years) if "age" in cells else None)


def _tables(path: Path) -> Iterator[Labels]:
    for sheet in read_sheets(path):
        lines = iter(sheet)
        for header in lines:
            if columns := _columns(header):
                rows = [
                    _label(line, header, columns) for line in lines if line.cells != header.cells
                ]
                unused = [
                    h for at, h in enumerate(header.cells) if h and at not in columns.values()
                ]
                yield Labels([row for row in rows if row.truths], unused)


def read_labels(path: Path) -> Labels:
    """The header is the first row that names a key and a label; what is above it is a title."""
    try:
        tables = list(_tables(path))
    except InvalidRequest as error:
        raise InvalidRequest(f"{path}: {error}") from None
    if not tables:
        raise InvalidRequest(
            f"{path} has no header with a key (file, accession or instance UID) and a label "
            f"({', '.join(_TRUTHS)})."
        )
    if not (rows := [row for table in tables for row in table.rows]):
        raise InvalidRequest(f"{path} has no labels under its header.")
    return Labels(rows, list(dict.fromkeys(h for table in tables for h in table.unused)))
