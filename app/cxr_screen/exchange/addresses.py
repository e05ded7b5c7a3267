"""How DICOM peers are named in the settings."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import AfterValidator, AnyUrl, UrlConstraints

from cxr_screen.settings import address_of


def ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title := text.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


@dataclass(frozen=True)
class Caller:
    title: str
    network: IPv4Network | IPv6Network

    @classmethod
    def parse(cls, text: str | Self) -> Self:
        if not isinstance(text, str):
            return text
        title, _, address = text.rpartition("@")
        try:
            return cls(ae_title(title), ip_network(address.strip("[] "), strict=False))
        except ValueError:
            raise ValueError(
                "write each caller as AET@ADDRESS, with an IP address or a network, such as "
                "PACS@10.0.0.5 or CR1@10.0.1.0/24"
            ) from None

    def matches(self, title: str, host: str) -> bool:
        return title == self.title and address_of(host) in self.network


def is_dicom_node(url: AnyUrl) -> bool:
    return url.scheme.startswith("dicom")


def called_title(url: AnyUrl) -> str:
    return ae_title(unquote(url.username or ""))


def _complete(url: AnyUrl) -> AnyUrl:
    if is_dicom_node(url):
        if not (url.username and url.port) or url.password or url.path not in (None, "/"):
            raise ValueError("write a DICOM node as dicom://AET@HOST:PORT")
        called_title(url)
    return url


DestinationUrl = Annotated[
    AnyUrl,
    UrlConstraints(allowed_schemes=["http", "https", "dicom", "dicoms"], host_required=True),
    AfterValidator(_complete),
]
