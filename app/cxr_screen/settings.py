"""Settings, read from CXR_* environment variables."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import loky
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from cxr_screen.errors import StartupError

_PACKAGE = Path(__file__).parent
# A wheel carries the models inside the package; a checkout has them beside it.
MODELS = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parents[1] / "models"

OPEN_ADDRESS = (
    "With no CXR_API_KEYS, the service takes films on loopback only. Set a key, or set "
    "CXR_PROXY_AUTHENTICATES=true if a proxy in front of it checks who is calling."
)

Device = Literal["auto", "cpu", "cuda"]


def address_of(host: str) -> IPv4Address | IPv6Address:
    """An IPv4 address as itself, also where a dual-stack socket writes it as IPv6."""
    address = ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    try:
        return address_of(host).is_loopback
    except ValueError:
        return host == "localhost"


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _origin(value: str) -> str:
    """As a browser sends it, since anything else would silently never match."""
    if value == "*":
        return value
    url = HttpUrl(value)
    if url.path != "/":
        raise ValueError("an origin has no path")
    return str(url).rstrip("/")


CommaSeparated = BeforeValidator(_split)
Origin = Annotated[str, AfterValidator(_origin)]


class FromEnvironment(BaseSettings):
    """The base of every group of settings."""

    model_config = SettingsConfigDict(
        env_prefix="CXR_", env_ignore_empty=True, hide_input_in_errors=True
    )

    @classmethod
    def load(cls, **given: Any) -> Self:
        """Given values come before the environment's. A wrong one is named by its variable."""
        try:
            return cls(**given)
        except ValidationError as error:
            faults = (
                "".join(f"CXR_{name}: ".upper() for name in fault["loc"][:1]) + fault["msg"]
                for fault in error.errors()
            )
            raise StartupError("; ".join(faults)) from error


class Settings(FromEnvironment):
    device: Device = "auto"
    models: Path = MODELS
    site: Path | None = None
    workers: PositiveInt = Field(default_factory=loky.cpu_count)  # honours a container's quota
    worker_memory_mib: int = Field(2048, ge=512)

    api_keys: Annotated[list[SecretStr], NoDecode, CommaSeparated] = []
    proxy_authenticates: bool = False
    cors_origins: Annotated[list[Origin], NoDecode, CommaSeparated] = []

    max_requests: PositiveInt = 64
    max_buffered_mib: int = Field(384, ge=129)
    upload_timeout: PositiveFloat = 60
    stall_timeout: PositiveFloat = 10
    least_rate_kib: PositiveFloat = 4
    decode_timeout: PositiveFloat = 30
    shutdown_timeout: PositiveInt = 25  # under the 30 s that Kubernetes allows

    def may_listen_on(self, host: str) -> bool:
        return bool(self.api_keys) or self.proxy_authenticates or is_loopback(host)

    @property
    def bearer_header(self) -> dict[str, str]:
        """What the commands that call a service send it."""
        if not self.api_keys:
            return {}
        return {"Authorization": f"Bearer {self.api_keys[0].get_secret_value()}"}
