"""Keyed hashes that let an operator find a study in logs that hold no identifier."""

import hmac
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.settings import Settings

_MACHINE_ID = Path("/etc/machine-id")


@dataclass(frozen=True)
class Tracer:
    """Accession numbers are few enough to try them all, so there is no hash without a secret."""

    origin: str
    key: bytes = field(repr=False)

    @classmethod
    def of(cls, settings: Settings, exchange: ExchangeSettings) -> Self | None:
        if exchange.log_key:
            return cls("CXR_LOG_KEY", exchange.log_key.get_secret_value().encode())
        if settings.api_keys:
            return cls(
                "the first of CXR_API_KEYS", settings.api_keys[0].get_secret_value().encode()
            )
        with suppress(OSError):
            if machine := _MACHINE_ID.read_bytes().strip():
                return cls(str(_MACHINE_ID), machine)
        return None

    def __call__(self, identifier: str) -> str:
        message = f"cxr-screen trace {identifier.strip()}".encode(errors="backslashreplace")
        return hmac.digest(self.key, message, "sha256").hex()[:16]
