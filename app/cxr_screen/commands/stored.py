"""A table that an earlier run left: where each row lies, so that it can be kept byte for byte."""

import csv
import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cxr_screen.commands import tables
from cxr_screen.commands.files import not_ours, write_whole
from cxr_screen.errors import StartupError
from cxr_screen.validation.outcomes import Outcome

_JSON_ROW = b'{"file": '


class Kept(NamedTuple):
    outcome: Outcome
    start: int
    end: int


def _records(file: BinaryIO) -> Iterator[list[str]]:
    return csv.reader((line.decode("utf-8-sig") for line in file), strict=True)


def _columns(path: Path, file: BinaryIO) -> list[str] | None:
    """Leaves the file at its first row."""
    first = file.readline(1 << 16).removeprefix(BOM_UTF8)
    lines = first.decode(errors="replace").strip().split("\r")
    if len(lines) == 1 and first.startswith(b"{"):
        file.seek(0)
        return None
    if len(lines) == 1 and tables.is_header(columns := next(csv.reader(lines), [])):
        return columns
    if b"model_version" in first.lower():
        raise StartupError(
            f"{path} was saved again with other separators, headings or line ends, so it is left "
            "as it is. Save it as UTF-8 CSV with commas, or name another output."
        )
    raise not_ours(path, "a table")


def _outcomes(file: BinaryIO, columns: Sequence[str] | None) -> Iterator[Outcome | None]:
    """None for an empty row."""
    if columns is None:
        for line in file:
            yield tables.outcome_of_json(json.loads(line)) if line.strip() else None
        return
    for cells in _records(file):
        filled = "".join(cells).strip()
        yield tables.outcome_of_csv(dict(zip(columns, cells, strict=True))) if filled else None


@dataclass(frozen=True)
class Stored:
    path: Path
    columns: list[str] | None  # None for JSON Lines
    rows: list[Kept]

    @classmethod
    def read(cls, path: Path) -> Stored:
        """Leaves out a last row that was cut off, and refuses a file with any other fault."""
        with path.open("rb") as file:
            columns = _columns(path, file)
            rows, start = list[Kept](), file.tell()
            try:
                for outcome in _outcomes(file, columns):
                    rows += [Kept(outcome, start, file.tell())] if outcome else []
                    start = file.tell()
            except (csv.Error, *tables.NOT_A_ROW) as error:
                at_end = not file.read(1)
                file.seek(start)
                rest = file.readline()
                # A CSV's name may hold a line break, so there the parser says that it was cut.
                cut = at_end and (not rest.endswith(b"\n") or "end of data" in str(error))
                torn = isinstance(error, json.JSONDecodeError)
                ours = columns or (torn and (rows or rest.startswith(_JSON_ROW)))
                if not (cut and ours):
                    number, cause = len(rows) + 1 + bool(columns), tables.fault_in_row(error)
                    raise not_ours(path, "a table", f" (row {number} {cause})") from error
        return cls(path, columns, rows)

    def rewrite(self, rows: Iterable[Kept], added: Sequence[str] = ()) -> None:
        """With only these rows, and with empty cells in the `added` columns of a CSV."""
        ending = b"\n" if self.columns is None else b',""' * len(added) + b"\r\n"

        def parts() -> Iterator[bytes]:
            if self.columns is not None:
                yield BOM_UTF8 + tables.csv_line([*self.columns, *added])
            with self.path.open("rb") as file:
                for row in rows:
                    file.seek(row.start)
                    text = file.read(row.end - row.start)
                    yield text.removeprefix(BOM_UTF8).rstrip(b"\r\n") + ending

        write_whole(self.path, parts())
