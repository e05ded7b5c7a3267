"""Sends results to the PACS."""

import asyncio
from collections.abc import Sequence

import httpx
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from cxr_screen.exchange import stow
from cxr_screen.exchange.settings import ExchangeSettings


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, stow.NotStored) and not error.permanent


class Delivery:
    def __init__(self, settings: ExchangeSettings) -> None:
        self._settings = settings
        user, token = settings.results_username, settings.results_token
        self._client = httpx.AsyncClient(
            base_url=str(settings.results_url),
            auth=(user, settings.results_password.get_secret_value()) if user else None,
            headers={"Authorization": f"Bearer {token.get_secret_value()}"} if token else None,
            verify=stow.trusting(settings.results_ca_bundle),
            timeout=settings.results_timeout,
            trust_env=False,  # a host's web proxy must not be handed patients' results
        )

    async def send(self, instances: Sequence[bytes]) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._settings.results_retries + 1),
            wait=wait_exponential(0.5),
            reraise=True,
        )
        try:
            async with asyncio.timeout(self._settings.results_deadline):
                await retrying(stow.store, self._client, instances)
        except TimeoutError as error:
            raise stow.NotStored("deadline passed", permanent=False) from error

    async def close(self) -> None:
        await self._client.aclose()
