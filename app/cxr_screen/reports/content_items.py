"""The items of a structured report's tree. Those that never vary are encoded once."""

from dataclasses import replace
from functools import lru_cache

from cxr_screen.anatomy.values import SNOMED, Concept
from cxr_screen.findings.presentation import Measurement
from cxr_screen.reports.encoding import Elements, encoded
from cxr_screen.reports.statements import METHODS

Item = Elements | bytes

CONTAINS, MODIFIER, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"

_METHOD = Concept("370129005", SNOMED, "Measurement Method")
_SOURCE = Concept("260753009", SNOMED, "Source")
_UNITS = {"{ratio}": "ratio", "1": "no units", "mm": "millimeter", "{pixels}": "pixels"}


def _item(relationship: str, kind: str, name: Concept, **value: object) -> dict[str, object]:
    return {
        "RelationshipType": relationship,
        "ValueType": kind,
        "ConceptNameCodeSequence": name,
        **value,
    }


@lru_cache(256)
def code(name: Concept, value: Concept, relationship: str = CONTAINS) -> bytes:
    return encoded(_item(relationship, "CODE", name, ConceptCodeSequence=value))


def text(name: Concept, words: str, relationship: str = CONTAINS) -> Item:
    return _item(relationship, "TEXT", name, TextValue=words)


def uid(name: Concept, value: str) -> Item:
    return _item(CONTEXT, "UIDREF", name, UID=value)


def image(name: Concept, reference: Item, relationship: str = CONTAINS) -> Item:
    return _item(relationship, "IMAGE", name, ReferencedSOPSequence=[reference])


def container(name: Concept, items: list[Item], template: str = "") -> dict[str, object]:
    made = _item(CONTAINS, "CONTAINER", name, ContinuityOfContent="SEPARATE", ContentSequence=items)
    if template:
        made["ContentTemplateSequence"] = [
            {"MappingResource": "DCMR", "TemplateIdentifier": template}
        ]
    return made


def _number(taken: Measurement, reference: Item) -> Item:
    """With who measured it, and its line on the image that `reference` names."""
    about: list[Item] = [code(_METHOD, METHODS[taken.source], MODIFIER)]
    if line := taken.line:
        drawn = _item(
            "INFERRED FROM",
            "SCOORD",
            _SOURCE,
            GraphicType="POLYLINE",
            GraphicData=[*line.start, *line.end],
            ContentSequence=[image(_SOURCE, reference, "SELECTED FROM")],
        )
        about.append(drawn)
    value = {
        "NumericValue": taken.value,
        "MeasurementUnitsCodeSequence": Concept(taken.unit, "UCUM", _UNITS[taken.unit]),
    }
    return _item(
        CONTAINS, "NUM", taken.concept, MeasuredValueSequence=[value], ContentSequence=about
    )


def numbers(taken: Measurement, reference: Item) -> list[Item]:
    """A measurement, and then the ends of its interval."""
    limits = [replace(limit, source=taken.source) for limit in taken.limits]
    return [_number(part, reference) for part in (taken, *limits)]
