"""cxr-screen trace"""

import sys
from argparse import ArgumentParser, Namespace

from cxr_screen.errors import StartupError
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.tracing import Tracer
from cxr_screen.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "identifiers",
        nargs="+",
        metavar="IDENTIFIER",
        help="an accession number, a Study Instance UID or a SOP Instance UID",
    )
    parser.epilog = "Run it with the service's settings, and search the service's log for the hash."


def run(arguments: Namespace, settings: Settings) -> int:
    if not (tracer := Tracer.of(settings, ExchangeSettings.load())):
        raise StartupError("There is no key to hash with. Set CXR_LOG_KEY, for the service too.")
    print(f"keyed by {tracer.origin}", file=sys.stderr)
    print(*map(tracer, arguments.identifiers), sep="\n")
    return 0
