"""The `cxr-screen` command."""

import argparse
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.errors import StartupError
from cxr_screen.logs import configure_logging
from cxr_screen.settings import Settings, Task


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        NAME,
        description=f"Screens chest X-rays. {NOTICE}",
        epilog="Settings are CXR_* environment variables.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    serve = commands.add_parser("serve", help="run the HTTP service")
    serve.add_argument("--host", default="127.0.0.1", help="any but loopback needs CXR_API_KEYS")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--ssl-certfile", type=Path, help="serve HTTPS with this certificate")
    serve.add_argument("--ssl-keyfile", type=Path)

    screen = commands.add_parser(
        "screen",
        help="screen files and folders",
        epilog="Exit status: 0 if every file gave a result, 1 if some did not, 2 if it stopped.",
    )
    screen.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    screen.add_argument("--task", choices=get_args(Task), default="cardiomegaly")
    screen.add_argument("--view", choices=["PA", "AP"], help="override the header and the image")
    screen.add_argument("-o", "--output", type=Path, help="write here, not to standard output")
    screen.add_argument(
        "--format", choices=["jsonl", "csv"], help="csv if the output ends in .csv, else jsonl"
    )
    screen.add_argument(
        "--overlays", type=Path, metavar="FOLDER", help="also write a PNG for each film"
    )
    screen.add_argument("--url", help="use this running service, with the first of CXR_API_KEYS")

    forward = commands.add_parser(
        "forward", help="pass an Orthanc gateway's films to the service, with retries"
    )
    forward.add_argument(
        "--orthanc", default="http://127.0.0.1:8042", metavar="URL", help="Orthanc's REST API"
    )
    forward.add_argument(
        "--url",
        default="http://127.0.0.1:8000",
        help="the service; the first of CXR_API_KEYS is sent",
    )

    commands.add_parser("doctor", help="report the device, node placement, agreement and timings")
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    configure_logging(
        logging.INFO if arguments.command in ("serve", "forward") else logging.WARNING
    )
    try:
        try:
            settings = Settings()
        except ValidationError as error:
            faults = (
                f"CXR_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()
            )
            raise StartupError("; ".join(faults)) from error
        # Imported late, so that --help is instant.
        sys.exit(import_module(f"cxr_screen.commands.{arguments.command}").run(arguments, settings))
    except (StartupError, OSError) as error:
        print(f"{NAME}: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
