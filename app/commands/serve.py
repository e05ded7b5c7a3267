"""cxr-screen serve"""

from argparse import Namespace

import uvicorn

from app.api.access import OPEN_ADDRESS, may_listen_on
from app.errors import StartupError
from app.main import create_app
from app.screening.screener import Screener
from app.settings import Settings


def run(arguments: Namespace, settings: Settings) -> int:
    if not may_listen_on(arguments.host, settings):
        raise StartupError(OPEN_ADDRESS)
    uvicorn.run(
        # Made here, so that a wrong device or checksum ends the command with its reason.
        create_app(settings, Screener(settings)),
        host=arguments.host,
        port=arguments.port,
        ssl_certfile=arguments.ssl_certfile,
        ssl_keyfile=arguments.ssl_keyfile,
        ws="none",
        log_config=None,
        access_log=False,  # paths and queries may hold identifiers
    )
    return 0
