"""A batch's rows as JSON Lines or CSV, and what a row of either says."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping
from io import StringIO
from typing import Any

from cxr_screen import NOTICE
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.results import INDETERMINATE
from cxr_screen.reports import wording
from cxr_screen.validation.outcomes import Answer, Outcome

Row = dict[str, Any]

_SOURCE = (
    *("study_instance_uid", "series_instance_uid", "sop_instance_uid"),
    *("accession_number", "study_date"),
)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def jsonl_line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def csv_line(cells: Iterable[object]) -> bytes:
    """A leading quote stops a spreadsheet from running a cell as a formula."""
    safe = [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells]
    # Quoting keeps a semicolon in a name from starting a new cell where that is the separator.
    csv.writer(line := StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(safe)
    return line.getvalue().encode(errors="backslashreplace")


def _as_meant(cell: str) -> str:
    """Undoes `csv_line`'s guard, and its escapes for the bytes of a name that is not UTF-8."""
    plain = cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), plain)


def _prefixes(names: tuple[str, ...]) -> dict[str, str]:
    """With several findings, each one's columns start with its name."""
    return {name: f"{name}_" * (len(names) > 1) for name in names}


def columns_of(names: tuple[str, ...]) -> list[str]:
    columns = ["file"]
    for name, prefix in _prefixes(names).items():
        own = ["finding", "probability", *FINDINGS[name].columns, "warnings"]
        columns += [prefix + column for column in own + ["reason"] * bool(prefix)]
    return [*columns, "error", "reason", "model_version", "notice", "task", "site", *_SOURCE]


def is_header(cells: Iterable[str]) -> bool:
    names = set(cells)
    return {"file", "error", "model_version"} <= names and any(n.endswith("finding") for n in names)


def cells_of(row: Row, names: tuple[str, ...]) -> Row:
    cells = {"file": row["file"], "notice": NOTICE, "task": " ".join(names)}
    for name, prefix in _prefixes(names).items():
        if error := row.get("error"):
            cells |= {"error": error["code"], "reason": error["detail"]}
            cells[f"{prefix}finding"] = wording.NOT_ANALYSED.meaning
            continue
        finding = FINDINGS[name]
        result = finding.result.model_validate(row["findings"][name] if prefix else row)
        own = {
            "finding": finding.answers[result.class_].meaning,
            "probability": result.probability,
            **{column: read(result) for column, read in finding.columns.items()},
            "warnings": " ".join(caveat.code for caveat in result.warnings),
            "reason": result.reason,
        }
        cells |= {prefix + column: cell for column, cell in own.items()}
        cells |= {"model_version": result.model_version, "site": result.site}
        cells |= {column: getattr(result.source, column, None) for column in _SOURCE}
    return cells


def _task_of(fields: Mapping[str, Any]) -> str:
    """Rows that 0.1.0 stored name no task, and it had these two."""
    return str(fields.get("task") or ("cardiomegaly" if "ctr" in fields else "covid"))


def _origin(result: Mapping[str, Any], source: Mapping[str, Any]) -> Row:
    return {
        "model_version": result["model_version"],
        "site": result.get("site") or "",
        "instance": source.get("sop_instance_uid") or "",
        "study": source.get("study_instance_uid") or "",
        "accession": source.get("accession_number") or "",
    }


class WrongCell(ValueError):
    """Its argument is the column."""


# What the `outcome_of` functions raise for a row that is not one of ours.
NOT_A_ROW = (ValueError, LookupError, TypeError, AttributeError)


def outcome_of_json(row: Row) -> Outcome:
    if error := row.get("error"):
        return Outcome(file=row["file"], error=error["code"])
    known, answers = Row(), {}
    for name, result in (row.get("findings") or {_task_of(row): row}).items():
        if result["class"] not in FINDINGS[name].answers:
            raise ValueError(name)
        answers[name] = Answer(class_=result["class"], probability=result["probability"])
        known |= _origin(result, result.get("source") or {})
        if view := result.get("view"):
            known["view"] = view["value"]
        # 0.1.0 did not say which of its indeterminate ratios were guesses.
        if (ctr := result.get("ctr")) and ctr.get("measured", result["class"] != INDETERMINATE):
            known["ctr"] = ctr["value"], *ctr["interval"]
    return Outcome(file=row["file"], answers=answers, **known)


def _share(cell: str) -> float:
    """With a decimal comma too, as a spreadsheet may have saved it again."""
    if not 0 <= (number := float(cell.replace(",", "."))) <= 2:
        raise ValueError(cell)
    return number


def outcome_of_csv(row: Mapping[str, str]) -> Outcome:
    cells = {column: _as_meant(cell) for column, cell in row.items()}
    if cells["error"]:
        return Outcome(file=cells["file"], error=cells["error"].strip())

    def read[T](column: str, parse: Callable[[str], T]) -> T:
        try:
            return parse(cells[column].strip().lower())
        except ValueError, KeyError:
            raise WrongCell(column) from None

    known, answers = _origin(cells, cells), {}
    names = tuple(name for name in FINDINGS if f"{name}_finding" in cells) or (_task_of(cells),)
    for name, prefix in _prefixes(names).items():
        classes = {said.meaning.lower(): class_ for class_, said in FINDINGS[name].answers.items()}
        class_ = read(f"{prefix}finding", classes.__getitem__)
        answers[name] = Answer(class_=class_, probability=read(f"{prefix}probability", _share))
        if view := cells.get(f"{prefix}view"):
            known["view"] = view.upper()
        if cells.get(f"{prefix}ctr") and (cells.get("task") or class_ != INDETERMINATE):
            known["ctr"] = [read(prefix + end, _share) for end in ("ctr", "ctr_low", "ctr_high")]
    if not known["model_version"]:  # so the row was cut off, perhaps within a number
        raise WrongCell("model_version")
    return Outcome(file=cells["file"], answers=answers, **known)


def fault_in_row(error: Exception) -> str:
    if isinstance(error, WrongCell):
        return f"has no value in `{error}` that a result can have"
    return "is not UTF-8" if isinstance(error, UnicodeError) else "is not a whole result"
