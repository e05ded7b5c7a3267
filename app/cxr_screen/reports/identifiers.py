"""Identifiers that come from content alone, so a retry repeats them and nothing else does."""

import json
from uuid import UUID, uuid5

_NAMESPACE = UUID("6f1d3c0e-5b7a-4f0c-9a52-c3d1e8b47a90")


def derive(*parts: object) -> UUID:
    return uuid5(_NAMESPACE, json.dumps(parts))


def uid_of(*parts: object) -> str:
    return f"2.25.{derive(*parts).int}"
