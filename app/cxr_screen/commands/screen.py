"""cxr-screen screen: a row for every file, whether or not it could be screened."""

import errno
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.commands.backends import Backend, local
from cxr_screen.commands.files import write_whole
from cxr_screen.commands.finder import OVERLAY, Entry, find, place_of
from cxr_screen.commands.output import Output
from cxr_screen.commands.tables import Row, outcome_of_json
from cxr_screen.errors import Error, Fault, StartupError
from cxr_screen.findings import FINDINGS, named
from cxr_screen.library.screener import Screener
from cxr_screen.settings import Settings
from cxr_screen.validation.outcomes import Outcome

# These would fail every later overlay too.
_DISK_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO}


class _NoOverlay(Fault):
    code = "overlay_not_written"


def _overlay_paths(entries: list[Entry], folder: Path) -> dict[Entry, Path]:
    """Films of one name from different folders are numbered."""
    taken, paths = Counter[str](), {}
    for entry in entries:
        taken[key := str(entry.name).lower()] += 1
        paths[entry] = folder / (str(entry.name) + f".{taken[key]}" * (taken[key] > 1) + OVERLAY)
    return paths


def _row(backend: Backend, entry: Entry, overlay_path: Path | None) -> Row:
    row, overlay = backend.row(entry, overlay_path is not None)
    if overlay_path and overlay:
        try:
            overlay_path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(overlay_path, [overlay])
        except OSError as error:
            if error.errno in _DISK_FAULTS:
                raise
            fault = _NoOverlay(f"The overlay cannot be written: {error.strerror}.")
            return {"file": row["file"], "error": asdict(fault.problem)}
    return row


@contextmanager
def _backend(arguments: Namespace, settings: Settings, names: tuple[str, ...]) -> Iterator[Backend]:
    overrides = Overrides(view=arguments.view)
    if arguments.url:
        from cxr_screen.commands.remote import remote  # a local run starts sooner without it

        with remote(arguments.url, settings, names, overrides) as backend:
            yield backend
    else:
        with Screener(settings=settings) as screener:
            yield local(screener, names, overrides)


def _summary(outcomes: list[Outcome], names: tuple[str, ...]) -> Iterable[str]:
    results = [outcome for outcome in outcomes if not outcome.error]
    for name in names if len(outcomes) > 1 else ():
        classes = Counter(outcome.answers[name].class_ for outcome in results)
        yield f"{name}: " + ", ".join(f"{classes[c]} {c}" for c in FINDINGS[name].answers)
    if len({(outcome.model_version, outcome.site) for outcome in results}) > 1:
        yield "The rows do not all have the same `model_version` and `site`."
    if failed := len(outcomes) - len(results):
        yield f"{failed} of {len(outcomes)} files could not be screened."


def _how_to_go_on(arguments: Namespace, output: Output, done: int, total: int) -> Iterable[str]:
    yield f"Stopped after {done} of {total} files."
    if arguments.output:
        yield f"{arguments.output} keeps their rows: run it again with --resume for the rest."
    else:
        yield "If their rows went to a file, add -o FILE --resume for the rest."
    if output.backup and os.path.exists(output.backup):  # noqa: PTH110 (its name may be too long)
        yield f"The table that this run replaced is in {output.backup} until it finishes."


def _tell(lines: Iterable[str]) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if every file gave a result, 1 if some did not, 2 if it stopped."
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    parser.add_argument(
        "--task",
        default="cardiomegaly",
        metavar="NAMES",
        help=f"any of {', '.join(FINDINGS)}, with commas between, or all (default: %(default)s)",
    )
    parser.add_argument("--view", choices=["PA", "AP"], help="override the header and the image")
    parser.add_argument("-o", "--output", type=Path, help="write here, not to standard output")
    parser.add_argument(
        "--resume", action="store_true", help="keep the output's finished rows, and add the rest"
    )
    parser.add_argument(
        "--format", choices=["jsonl", "csv"], help="csv if the output ends in .csv, else jsonl"
    )
    parser.add_argument(
        "--overlays", type=Path, metavar="FOLDER", help="also write a PNG for each film"
    )
    parser.add_argument("--url", help="use this running service, with the first of CXR_API_KEYS")


def run(arguments: Namespace, settings: Settings) -> int:
    names, folder = named(arguments.task), arguments.overlays
    if arguments.resume and not arguments.output:
        raise StartupError("--resume needs -o, with the table to finish.")
    output = Output(arguments.output, arguments.format, names, arguments.resume)
    entries = find(arguments.paths)
    overlays = _overlay_paths(entries, folder) if folder else {}
    places = {place_of(entry.path): entry for entry in entries}
    outcomes = [output.finished[place] for place in places if place in output.finished]
    waiting = {place: entry for place, entry in places.items() if place not in output.finished}
    if arguments.resume:
        _tell([f"{len(outcomes)} of {len(entries)} files have a result in {arguments.output}."])

    with ExitStack() as stack:
        backend = stack.enter_context(_backend(arguments, settings, names))
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        write = stack.enter_context(output.writing(set(waiting)))
        try:
            with backend.each(
                lambda e: _row(backend, e, overlays.get(e)), waiting.values()
            ) as rows:
                for row in rows:
                    write(row)
                    outcomes.append(outcome_of_json(row))
        except KeyboardInterrupt, Error, OSError:
            _tell(_summary(outcomes, names))
            _tell(_how_to_go_on(arguments, output, len(outcomes), len(entries)))
            raise
    _tell(_summary(outcomes, names))
    return int(any(outcome.error for outcome in outcomes))
