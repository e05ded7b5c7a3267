"""cxr-screen serve"""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cxr_screen.errors import StartupError
from cxr_screen.exchange import arguments as exchange_arguments
from cxr_screen.settings import OPEN_ADDRESS, Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs CXR_API_KEYS")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--ssl-certfile", type=Path, help="serve HTTPS with this certificate")
    parser.add_argument("--ssl-keyfile", type=Path)
    exchange_arguments.add_arguments(parser)


def run(arguments: Namespace, settings: Settings) -> int:
    if not settings.may_listen_on(arguments.host):
        raise StartupError(OPEN_ADDRESS)
    from cxr_screen.library.screener import Screener

    exchange = exchange_arguments.settings_from(arguments)
    # A worker loads the models while the web framework is still being imported.
    with ThreadPoolExecutor(1) as background:
        screener = background.submit(Screener, settings=settings)
        import uvicorn

        from cxr_screen.api.connections import Connection
        from cxr_screen.main import create_app

    uvicorn.run(
        create_app(settings, screener.result(), exchange),
        host=arguments.host,
        port=arguments.port,
        ssl_certfile=arguments.ssl_certfile,
        ssl_keyfile=arguments.ssl_keyfile,
        http=Connection,
        ws="none",
        timeout_graceful_shutdown=settings.shutdown_timeout,
        log_config=None,
        access_log=False,  # paths and queries may hold identifiers
    )
    return 0
