"""Checks the destination for `cxr-screen doctor`. It stores nothing there."""

import asyncio
from contextlib import aclosing

from cxr_screen.exchange.addresses import called_title, is_dicom_node
from cxr_screen.exchange.delivery import destination_of
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import NoAnswer


async def _examine(settings: ExchangeSettings) -> tuple[bool, str]:
    async with aclosing(destination_of(settings)) as destination:
        try:
            return await asyncio.wait_for(destination.examine(), settings.results_deadline)
        except NoAnswer as error:
            return False, str(error)
        except TimeoutError as error:
            return False, str(NoAnswer.because(error))


def check_destination() -> tuple[bool, list[str]]:
    """Whether all is well, and the lines to print."""
    settings = ExchangeSettings.load()
    if not (url := settings.results_url):
        return True, ["destination: none, since CXR_RESULTS_URL is not set"]
    well, finding = asyncio.run(_examine(settings))
    title = f"{called_title(url)}@" if is_dicom_node(url) else ""  # never a password
    place = f"{url.scheme}://{title}{url.host}:{url.port}{url.path or ''}"
    return well, [f"destination {place}: {'ok' if well else 'FAILED'}, {finding}"]
