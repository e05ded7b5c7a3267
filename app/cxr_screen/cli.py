"""The `cxr-screen` command."""

import argparse
import logging
import sys
from importlib import import_module

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.commands import COMMANDS
from cxr_screen.errors import Error
from cxr_screen.logs import configure_logging


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        NAME,
        description=f"Screens chest X-rays. {NOTICE}",
        epilog="Settings are CXR_* environment variables.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    typed = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == typed:
            module = import_module(f"cxr_screen.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    configure_logging(
        logging.INFO if arguments.command in ("serve", "forward") else logging.WARNING
    )
    from cxr_screen.settings import Settings  # late, so that --help is instant

    try:
        sys.exit(arguments.run(arguments, Settings.load()))
    except (Error, OSError) as error:
        print(f"{NAME}: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
