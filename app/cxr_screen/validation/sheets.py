"""A table as people save it, as rows of text."""

import csv
import re
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import clevercsv
from python_calamine import CalamineError, CalamineWorkbook

from cxr_screen.errors import InvalidRequest

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SEPARATORS, _SAMPLE = [",", ";", "\t", "|"], 20_000


class Line(NamedTuple):
    place: str  # as a spreadsheet numbers it
    cells: list[str]


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidRequest(
            'it is not UTF-8 text. Save it as "CSV UTF-8", or as an xlsx workbook.'
        ) from None


def _cell(value: object) -> str:
    """A whole number has no point, though a workbook stores it with one."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", str(value).strip())


def _sheets(path: Path) -> Mapping[str, Sequence[Sequence[object]]]:
    if path.suffix.lower() in _WORKBOOKS:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]
            return {s.name: s.to_python(skip_empty_area=False) for s in sheets}
    text = text_of(path)
    dialect = clevercsv.Detector().detect(text[:_SAMPLE], _SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    rows = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return {"": list(rows)}


def read_sheets(path: Path) -> list[list[Line]]:
    """Each sheet's rows, but for the empty ones."""
    try:
        sheets = _sheets(path)
    except (CalamineError, csv.Error, clevercsv.Error) as error:
        raise InvalidRequest(f"it cannot be read as CSV or as a workbook: {error}.") from error
    return [
        [
            Line(f"sheet {name}, " * (len(sheets) > 1) + f"row {number}", cells)
            for number, row in enumerate(rows, 1)
            if any(cells := [_cell(value) for value in row])
        ]
        for name, rows in sheets.items()
    ]
