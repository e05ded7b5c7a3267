"""Rows as JSON Lines or CSV."""

import csv
import json
from collections.abc import Callable
from typing import Any, TextIO

from cxr_screen import NOTICE
from cxr_screen.findings import FINDINGS
from cxr_screen.reports import wording

Row = dict[str, Any]


def jsonl_writer(file: TextIO) -> Callable[[Row], object]:
    return lambda row: print(json.dumps(row), file=file, flush=True)


def _as_text(cell: object) -> object:
    """A leading quote stops a spreadsheet from running the cell as a formula."""
    risky = isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if risky else cell


def _cells(name: str, fields: Row) -> Row:
    finding = FINDINGS[name]
    result = finding.result.model_validate(fields)
    return {
        "finding": finding.answers[result.class_].meaning,
        "probability": result.probability,
        **{column: read(result) for column, read in finding.columns.items()},
        "warnings": " ".join(caveat.code for caveat in result.warnings),
        "reason": result.reason,
    }


def _flat(row: Row, prefixes: dict[str, str]) -> Row:
    if error := row.get("error"):
        cells = {f"{prefix}finding": wording.NOT_ANALYSED.meaning for prefix in prefixes.values()}
        return cells | {"error": error["code"], "reason": error["detail"]}
    cells = {}
    for name, prefix in prefixes.items():
        fields = row["findings"][name] if prefix else row
        cells |= {prefix + column: cell for column, cell in _cells(name, fields).items()}
        cells["model_version"] = fields["model_version"]
    return cells


def csv_writer(file: TextIO, names: tuple[str, ...]) -> Callable[[Row], object]:
    """With several findings, each one's columns start with its name."""
    prefixes, columns = {name: f"{name}_" * (len(names) > 1) for name in names}, ["file"]
    for name, prefix in prefixes.items():
        own = ["finding", "probability", *FINDINGS[name].columns, "warnings"]
        columns += [prefix + column for column in own + ["reason"] * bool(prefix)]
    columns += ["error", "reason", "model_version", "notice"]
    # Quoting keeps a semicolon in a name from starting a new cell where that is the separator.
    table = csv.DictWriter(file, columns, quoting=csv.QUOTE_NONNUMERIC)
    table.writeheader()

    def write(row: Row) -> None:
        cells = {"file": row["file"], **_flat(row, prefixes), "notice": NOTICE}
        table.writerow({column: _as_text(cell) for column, cell in cells.items()})

    return write
