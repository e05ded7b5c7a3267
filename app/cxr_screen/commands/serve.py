"""cxr-screen serve"""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor

from cxr_screen.errors import StartupError
from cxr_screen.screening.screener import Screener
from cxr_screen.settings import OPEN_ADDRESS, Settings


def run(arguments: Namespace, settings: Settings) -> int:
    if not settings.may_listen_on(arguments.host):
        raise StartupError(OPEN_ADDRESS)
    # The models and a decoder start while the web framework is still being imported.
    with ThreadPoolExecutor(1) as background:
        screener = background.submit(Screener, settings)
        import uvicorn

        from cxr_screen.main import create_app

    uvicorn.run(
        create_app(settings, screener.result()),
        host=arguments.host,
        port=arguments.port,
        ssl_certfile=arguments.ssl_certfile,
        ssl_keyfile=arguments.ssl_keyfile,
        ws="none",
        log_config=None,
        access_log=False,  # paths and queries may hold identifiers
    )
    return 0
