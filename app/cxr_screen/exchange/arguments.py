"""The options of `cxr-screen serve` that concern a PACS."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cxr_screen.exchange.settings import ExchangeSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "To take films from a PACS by STOW-RS, set CXR_RESULTS_URL."


def settings_from(_: Namespace) -> "ExchangeSettings":
    from cxr_screen.exchange.settings import ExchangeSettings  # late, so that --help is quick

    return ExchangeSettings.load()
