"""cxr-screen validate: how the models do on a site's own films and labels."""

import json
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cxr_screen.commands.evidence import Evidence
from cxr_screen.commands.files import check_output, write_whole
from cxr_screen.errors import InvalidRequest
from cxr_screen.findings import FINDINGS, named
from cxr_screen.settings import Settings
from cxr_screen.validation import report
from cxr_screen.validation.accuracy import plain
from cxr_screen.validation.labels import CTR, read_labels
from cxr_screen.validation.study import MEASURER, Study
from cxr_screen.validation.tuning import Goal

_DEFAULT_GOAL = Goal("sensitivity", 0.9)
_NAMES_SHOWN = 10
_OUTPUTS = {
    "output": ("a report", re.escape(report.MARK)),
    "json": ("a file of figures", rb'\A\{\s*"\w+": \{\s*"(auc|mean_absolute_error)": \{\s*"value"'),
    "tune": ("a site file", rb'(?s)"model_version":.*"fitted":|"fitted":.*"model_version":'),
}


def _share(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    with suppress(ValueError):
        value = float(number.removesuffix("%").replace(",", ".")) / (100 if "%" in number else 1)
        if 0 < value < 1 and name in ("", *FINDINGS):
            return name, value
    raise ArgumentTypeError(
        f"give a share between 0 and 1, such as 0.9 or 90%, or NAME=0.9 for {', '.join(FINDINGS)}"
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="FOLDER_OR_RESULTS", help="films, or the output of `screen`"
    )
    parser.add_argument("--labels", type=Path, required=True, metavar="FILE", help="CSV or xlsx")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("report.html"), help="default: %(default)s"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument(
        "--overlays", action="store_true", help="put the films of the worst errors in the report"
    )
    parser.add_argument("--tune", type=Path, metavar="FILE", help="write thresholds for CXR_SITE")
    for option, purpose in {
        "--sensitivity": f"to tune for (default: {_DEFAULT_GOAL.value})",
        "--specificity": "to tune for instead",
        "--prevalence": "at the site, if not that of the labelled films",
    }.items():
        parser.add_argument(
            option, type=_share, action="append", default=[], metavar="[NAME=]SHARE", help=purpose
        )


def _goals(arguments: Namespace) -> dict[str, Goal]:
    given = {name: Goal("sensitivity", value) for name, value in arguments.sensitivity}
    if given.keys() & dict(arguments.specificity).keys():
        raise InvalidRequest("A threshold has one goal: give --sensitivity or --specificity.")
    given |= {name: Goal("specificity", value) for name, value in arguments.specificity}
    if given and not arguments.tune:
        raise InvalidRequest("--sensitivity and --specificity need --tune FILE.")
    return {name: given.get(name, given.get("", _DEFAULT_GOAL)) for name in FINDINGS}


def _check_outputs(arguments: Namespace) -> None:
    taken = {arguments.source.resolve(), arguments.labels.resolve()}
    for option, (kind, pattern) in _OUTPUTS.items():
        if path := getattr(arguments, option):
            check_output(path, kind, re.compile(pattern))
            if path.resolve() in taken:
                raise InvalidRequest(f"{path} is named twice. Give each output a file of its own.")
            taken.add(path.resolve())


def _summary(study: Study) -> Iterator[str]:
    for name, found in study.figures.items():
        keys = (
            ["mean_absolute_error", "bias"]
            if name == CTR
            else ["auc", "sensitivity", "specificity"]
        )
        yield f"{name}: " + ", ".join(f"{key} {found[key].text()}" for key in keys)
    for name, tuned in study.tuned.items():
        yield f"{name}: tuned threshold {tuned.threshold}"
    unmatched = {
        "Labels with no film": [label.place for label in study.matched.labels_with_no_film],
        "Films with no label": [film.file for film in study.matched.films_with_no_label],
    }
    for title, names in unmatched.items():
        if names:
            more = ", and more in the report" * (len(names) > _NAMES_SHOWN)
            yield f"{title} ({len(names)}): {', '.join(names[:_NAMES_SHOWN])}{more}"
    yield from study.cautions


def run(arguments: Namespace, settings: Settings) -> int:
    goals, stated = _goals(arguments), dict(arguments.prevalence)
    prevalences = {n: value for n in FINDINGS if (value := stated.get(n, stated.get("")))}
    _check_outputs(arguments)
    labels = read_labels(arguments.labels)
    with Evidence(arguments.source, settings) as evidence:
        films = evidence.outcomes(named({MEASURER, *labels.names} - {CTR}))
        study = Study(labels, films, prevalences)
        site = study.tune(goals) if arguments.tune else None
        page = report.render(study, evidence.overlay if arguments.overlays else None)
    write_whole(arguments.output, [page])
    if arguments.json:
        write_whole(arguments.json, [json.dumps(plain(study.figures), indent=2).encode(), b"\n"])
    if site:
        write_whole(arguments.tune, [site.model_dump_json(indent=2).encode(), b"\n"])
    sys.stderr.writelines(f"{line}\n" for line in _summary(study))
    if arguments.tune and not site:
        raise InvalidRequest(f"No finding could be tuned, so {arguments.tune} was not written.")
    return 0
