"""cxr-screen compare: the change in the CTR between two films, as JSON."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cxr_screen import NAME
from cxr_screen.errors import InvalidRequest, Refusal
from cxr_screen.library.pairs import PairOverrides
from cxr_screen.library.screener import Screener
from cxr_screen.library.screening import checked
from cxr_screen.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 with an answer, `not_comparable` included; 1 if a film was refused; "
        "2 if it stopped."
    )
    parser.add_argument("prior", type=Path, metavar="PRIOR", help="the earlier film")
    parser.add_argument("film", type=Path, metavar="FILM", help="the later film")
    parser.add_argument(
        "--overlay", type=Path, metavar="PNG", help="also write both films, side by side"
    )
    overrides = parser.add_argument_group("overrides", "As the service's query parameters.")
    for name, field in PairOverrides.model_fields.items():
        option, metavar = f"--{name.replace('_', '-')}", name.split("_")[-1].upper()
        overrides.add_argument(option, metavar=metavar, help=field.description)


def run(arguments: Namespace, settings: Settings) -> int:
    overrides = {name: getattr(arguments, name) for name in PairOverrides.model_fields}
    checked(PairOverrides, overrides)  # before the models load
    films, overlay = (arguments.prior, arguments.film), arguments.overlay
    if overlay and overlay.exists() and any(f.exists() and overlay.samefile(f) for f in films):
        raise InvalidRequest("--overlay names one of the films, which it would overwrite.")
    settings = settings.model_copy(update={"workers": min(settings.workers, len(films))})
    with Screener(settings=settings) as screener:
        try:
            comparison = screener.compare(*films, preview=bool(overlay), **overrides)
        except Refusal as refusal:
            print(f"{NAME}: {refusal}", file=sys.stderr)
            return 1
    if overlay:
        overlay.write_bytes(comparison.report("overlay"))
    print(comparison.report().decode())
    return 0
