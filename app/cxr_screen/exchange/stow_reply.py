"""Reads a STOW-RS reply (DICOM PS3.18, annex I), as JSON or as XML."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from xml.etree import ElementTree

from cxr_screen.exchange.statuses import STORED, Fate, Verdict, verdict_on_failure

_REFERENCED, _FAILED, _OTHER_FAILURES = "00081199", "00081198", "0008119A"
_INSTANCE, _REASON = "00081155", "00081197"
# Anything else, a wrong password or address included, can be put right without changing the film.
_REJECTIONS = (400, 409, 413, 415, 422)


def _as_json(element: ElementTree.Element) -> dict[str, Any]:
    """The Native DICOM Model in the shape of the JSON one."""
    return {
        attribute.get("tag", "").upper(): {
            "Value": [_as_json(item) for item in attribute.iterfind("{*}Item")]
            or [value.text for value in attribute.iterfind("{*}Value")]
        }
        for attribute in element.iterfind("{*}DicomAttribute")
    }


def _datasets(body: bytes, media_type: str) -> list[Any]:
    parsed = _as_json(ElementTree.fromstring(body)) if "xml" in media_type else json.loads(body)
    return parsed if isinstance(parsed, list) else [parsed]


def _values(dataset: Any, tag: str) -> list[Any]:
    return list((dataset.get(tag) or dataset.get(tag.lower()) or {}).get("Value") or [])


def _instance(item: Any) -> str:
    return str(next(iter(_values(item, _INSTANCE)), "")).strip("\0 \r\n\t")


@dataclass(frozen=True)
class Reply:
    http_status: int
    listed: set[str] = field(default_factory=set)
    failures: dict[str, int | None] = field(default_factory=dict)  # "" is an unnamed instance

    @classmethod
    def read(cls, http_status: int, media_type: str, body: bytes) -> Self:
        """What cannot be read, such as a login page, lists nothing."""
        with suppress(
            ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError,
            ElementTree.ParseError,
        ):  # fmt: skip
            reply = cls(http_status)
            for dataset in _datasets(body, media_type.lower()):
                reply.listed.update(map(_instance, _values(dataset, _REFERENCED)))
                for item in (*_values(dataset, _FAILED), *_values(dataset, _OTHER_FAILURES)):
                    reply.failures[_instance(item)] = next(map(int, _values(item, _REASON)), None)
            return reply
        return cls(http_status)

    def verdict(self, instance: str) -> Verdict:
        """An object is stored only if the reply names it, as stored or as there already."""
        http, succeeded = f"HTTP {self.http_status}", 200 <= self.http_status < 300
        if not succeeded and self.http_status not in _REJECTIONS:
            return Verdict(Fate.RETRY, http)
        named = instance in self.failures
        if instance in self.listed and not named:
            return STORED
        if (code := self.failures.get(instance if named else "")) is not None:
            fate, reason = verdict_on_failure(code)
            if fate is not Fate.STORED:
                return Verdict(fate, f"{http}, {reason}")
            if named:
                return STORED
        if succeeded or self.listed or self.failures:
            return Verdict(Fate.RETRY, f"{http}, but the reply does not list it as stored")
        return Verdict(Fate.REJECTED, http)
