"""The options of `cxr-screen serve` that concern a PACS."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cxr_screen.exchange.settings import ExchangeSettings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--dicom-port", type=int, help="also take C-ECHO and C-STORE here")
    parser.add_argument(
        "--dicom-host",
        help="by default that of --host; any but loopback needs CXR_DICOM_CALLERS "
        "or CXR_DICOM_CLIENT_CA",
    )
    parser.epilog = "To take films from a PACS, set CXR_RESULTS_URL to where their results go."


def settings_from(arguments: Namespace) -> ExchangeSettings:
    from cxr_screen.exchange.settings import ExchangeSettings  # late, so that --help is quick

    given = {"dicom_port": arguments.dicom_port, "dicom_host": arguments.dicom_host}
    given = {name: value for name, value in given.items() if value is not None}
    if "dicom_host" not in ExchangeSettings.load(**given).model_fields_set:
        given["dicom_host"] = arguments.host
    return ExchangeSettings.load(**given)
