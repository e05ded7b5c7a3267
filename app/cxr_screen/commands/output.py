"""Where a batch's rows go: only whole rows, and never at the cost of finished ones."""

import os
import shutil
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from cxr_screen.commands import tables
from cxr_screen.commands.files import holds_data, not_ours
from cxr_screen.commands.finder import place_of
from cxr_screen.commands.stored import Stored
from cxr_screen.errors import StartupError
from cxr_screen.findings import FINDINGS
from cxr_screen.validation.outcomes import Outcome


def _append(file: FileIO, line: bytes) -> None:
    written = 0
    try:
        while written < len(line):
            written += os.write(file.fileno(), line[written:])
    finally:
        if 0 < written < len(line):
            with suppress(OSError):  # a pipe cannot take it back
                file.truncate(file.tell() - written)


class Output:
    """Making one checks the file, and changes nothing."""

    def __init__(
        self, path: Path | None, form: str | None, names: tuple[str, ...], resume: bool
    ) -> None:
        self._path, self._names, self._resume = path, names, resume
        self._old = Stored.read(path) if path and holds_data(path) else None
        as_csv = form == "csv" or (not form and path and path.suffix.lower() == ".csv")
        self._columns = tables.columns_of(names) if as_csv else None
        self.finished: dict[str, Outcome] = {}  # by `place_of`
        if self._old and resume:
            self._carry_on(self._old, form)
        elif self._old and (added := _foreign(self._old.columns or [])):
            raise not_ours(self._old.path, "a table", f" (it has the column `{added[0]}`)")

    def _carry_on(self, old: Stored, form: str | None) -> None:
        wanted, has = tables.columns_of(self._names), old.columns
        if form and (form == "csv") != (has is not None):
            raise StartupError(f"{old.path} is not {form}. Resume it with no --format.")
        results = [row.outcome for row in old.rows if not row.outcome.error]
        other = has is not None and wanted[1] not in has
        if other or any(outcome.answers.keys() != set(self._names) for outcome in results):
            held = f" --task {','.join(results[0].answers)}" if results else " the same --task"
            raise StartupError(f"{old.path} holds other findings. Resume it with{held}.")
        self._columns = has and list(has + [column for column in wanted if column not in has])
        self.finished = {place_of(outcome.file): outcome for outcome in results}

    @property
    def backup(self) -> Path | None:
        """The table that is being replaced, until a run has finished the new one."""
        return self._path and self._path.with_name(f"{self._path.name}.cxr-backup")

    def _set_aside(self, old: Path, backup: Path) -> None:
        if not backup.exists() or backup.stat().st_size < old.stat().st_size:
            with suppress(PermissionError):  # the file may be writable in a folder that is not
                shutil.copy(old, backup)

    @contextmanager
    def writing(self, places: set[str]) -> Iterator[Callable[[tables.Row], None]]:
        """`places` are the files to come. Their earlier error rows give way to the new ones."""
        old, columns = self._old if self._resume else None, self._columns
        kept = [row for row in old.rows if place_of(row.outcome.file) not in places] if old else []
        if old:
            old.rewrite(kept, (columns or [])[len(old.columns or []) :])
        elif self._old and self.backup:
            self._set_aside(self._old.path, self.backup)

        def write(row: tables.Row) -> None:
            if columns:
                _append(file, tables.csv_line(map(tables.cells_of(row, self._names).get, columns)))
            else:
                _append(file, tables.jsonl_line(row))

        target = self._path or sys.stdout.fileno()
        with FileIO(target, "a" if old else "w", closefd=bool(self._path)) as file:
            if columns and not old:
                # The byte order mark is what makes spreadsheets read UTF-8.
                _append(file, BOM_UTF8 * bool(self._path) + tables.csv_line(columns))
            yield write
        if old and len(kept) < len(old.rows):
            _restore_order(old)
        if self.backup:
            with suppress(OSError):
                self.backup.unlink()


def _foreign(columns: list[str]) -> list[str]:
    """Someone's own columns, such as the labels that they typed beside the results."""
    choices = [(name,) for name in FINDINGS] + [tuple(FINDINGS)]
    ours = {column for names in choices for column in tables.columns_of(names)}
    return [column for column in columns if column not in ours]


def _restore_order(old: Stored) -> None:
    """Puts the rows of files that were tried again back in their places."""
    ranks = {place_of(row.outcome.file): rank for rank, row in enumerate(old.rows)}
    new = Stored.read(old.path)
    new.rewrite(sorted(new.rows, key=lambda r: ranks.get(place_of(r.outcome.file), len(old.rows))))
