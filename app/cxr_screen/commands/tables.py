"""Rows as JSON Lines or CSV."""

import csv
import json
from collections.abc import Callable
from typing import Any, TextIO

from cxr_screen import NOTICE
from cxr_screen.reports import wording
from cxr_screen.screening.results import CardiomegalyResult, CovidResult
from cxr_screen.settings import Task

Row = dict[str, Any]

_CTR_COLUMNS = (
    "level",
    "borderline",
    "ctr",
    "ctr_low",
    "ctr_high",
    "heart_mm",
    "thorax_mm",
    "view",
)
_LAST_COLUMNS = ("warnings", "error", "reason", "model_version", "notice")


def jsonl_writer(file: TextIO) -> Callable[[Row], object]:
    return lambda row: print(json.dumps(row), file=file, flush=True)


def _as_text(cell: object) -> object:
    """A leading quote stops a spreadsheet from running the cell as a formula."""
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if risky else cell


def _cells(row: Row, task: Task) -> Row:
    if error := row.get("error"):
        return {
            "finding": wording.NOT_ANALYSED.meaning,
            "error": error["code"],
            "reason": error["detail"],
        }
    result = (CovidResult if task == "covid" else CardiomegalyResult).model_validate(row)
    cells = {
        "finding": wording.finding(result).meaning,
        "probability": result.probability,
        "warnings": " ".join(caveat.code for caveat in result.warnings),
        "reason": result.reason,
        "model_version": result.model_version,
    }
    if isinstance(result, CardiomegalyResult):
        ctr = result.ctr
        values = (
            result.level,
            result.borderline,
            ctr.value,
            *ctr.interval,
            ctr.heart.mm,
            ctr.thorax.mm,
            result.view.value,
        )
        cells |= dict(zip(_CTR_COLUMNS, values, strict=True))
    return cells


def csv_writer(file: TextIO, task: Task) -> Callable[[Row], object]:
    columns = [
        "file",
        "finding",
        "probability",
        *_CTR_COLUMNS * (task == "cardiomegaly"),
        *_LAST_COLUMNS,
    ]
    # Quoting keeps a semicolon in a name from starting a new cell where that is the separator.
    table = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
    table.writeheader()

    def write(row: Row) -> None:
        cells = {"file": row["file"], **_cells(row, task), "notice": NOTICE}
        table.writerow({column: _as_text(cell) for column, cell in cells.items()})

    return write
