"""What the service starts and stops for a PACS."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from cxr_screen.exchange.receiver import Receiver
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.logs import log
from cxr_screen.service.service import Service


@asynccontextmanager
async def hosted(service: Service, settings: ExchangeSettings) -> AsyncIterator[Receiver]:
    """Entered on the event loop before the HTTP port opens, and left after it has drained."""
    async with aclosing(Receiver(service, settings)) as receiver, AsyncExitStack() as stack:
        if settings.results_url and receiver.tracer:
            log.info(f"studies are logged under hashes keyed by {receiver.tracer.origin}")
        elif settings.results_url:
            log.warning("set CXR_LOG_KEY, or no study can be found in this log")
        elif settings.dicom_port:
            log.warning("CXR_RESULTS_URL is not set, so every film will be refused")
        if settings.dicom_port:
            from cxr_screen.exchange.node import Node  # pynetdicom loads slowly

            await stack.enter_async_context(Node(service, receiver, settings).listening())
        yield receiver
