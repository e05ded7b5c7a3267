"""cxr-screen forward"""

import asyncio
from argparse import ArgumentParser, Namespace

import httpx

from cxr_screen.errors import StartupError
from cxr_screen.exchange.forwarder import Forwarder
from cxr_screen.exchange.gateway import Gateway
from cxr_screen.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--orthanc", default="http://127.0.0.1:8042", metavar="URL", help="Orthanc's REST API"
    )
    parser.add_argument(
        "--url",
        default="http://127.0.0.1:8000",
        help="the service; the first of CXR_API_KEYS is sent",
    )
    parser.add_argument(
        "--delete",
        action="store_true",
        help="delete each film from Orthanc once its results are delivered; never for an archive",
    )
    parser.add_argument(
        "--redo",
        nargs="?",
        const="failed",
        choices=("failed", "all"),
        help="send these films once more, and exit: with status 1 if any is not delivered",
    )
    parser.add_argument("--port", type=int, help="show /health/ready and /metrics here")
    parser.add_argument("--host", default="127.0.0.1", help="the address for --port")


def _redo(forwarder: Forwarder, everything: bool) -> int:
    try:
        outcomes = asyncio.run(forwarder.redo(everything))
    except httpx.HTTPError as error:
        raise StartupError(f"Orthanc did not answer ({type(error).__name__}).") from error
    left = outcomes["failed"] + outcomes["postponed"]
    print(f"{outcomes['done']} delivered, {left} not")
    return int(left > 0)


def run(arguments: Namespace, settings: Settings) -> int:
    orthanc = httpx.AsyncClient(base_url=arguments.orthanc, timeout=60, trust_env=False)
    service = httpx.AsyncClient(
        base_url=arguments.url.rstrip("/") + "/dicomweb",
        headers=settings.bearer_header,
        timeout=180,
        trust_env=False,
    )
    forwarder = Forwarder(Gateway(orthanc), service, arguments.delete)
    if arguments.redo:
        return _redo(forwarder, arguments.redo == "all")
    if arguments.port:
        forwarder.status.serve(arguments.host, arguments.port)
    asyncio.run(forwarder.run())
    return 0
