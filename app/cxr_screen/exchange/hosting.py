"""What the service starts and stops for a PACS."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from cxr_screen.exchange.receiver import Receiver
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.service.service import Service


@asynccontextmanager
async def hosted(service: Service, settings: ExchangeSettings) -> AsyncIterator[Receiver]:
    """Entered on the event loop before the HTTP port opens, and left after it has drained."""
    async with aclosing(Receiver(service, settings)) as receiver:
        yield receiver
