"""Identifiers that are the same on a retry, and differ whenever the object does."""

import json
from hashlib import sha256
from uuid import UUID, uuid5

from cxr_screen import __version__
from cxr_screen.findings.assessment import Assessment

_NAMESPACE = UUID("6f1d3c0e-5b7a-4f0c-9a52-c3d1e8b47a90")


def derive(*parts: object) -> UUID:
    return uuid5(_NAMESPACE, json.dumps([__version__, *parts]))


def as_uid(identifier: UUID) -> str:
    return f"2.25.{identifier.int}"


def of_assessment(assessment: Assessment, *options: object) -> str:
    film = assessment.film
    # Careless anonymisers give different films one UID, so the pixels count too.
    source = film.header.identity, sha256(film.pixels.tobytes()).hexdigest()
    results = {name: result.model_dump_json() for name, result in assessment.results.items()}
    return str(derive(source, results, *options))
