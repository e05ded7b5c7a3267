"""The small frozen values that results are made of. Coordinates are source pixels."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from cxr_screen.imaging.film import SpacingSource, View

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Box = Annotated[tuple[float, float, float, float], Field(description="x, y, width, height")]
ScaleSource = Literal[SpacingSource, "request"]

SNOMED, PRIVATE_SCHEME = "SCT", "99CXRSCREEN"


class Concept(NamedTuple):
    """A code, as DICOM writes one."""

    value: str
    scheme: str
    meaning: str

    @classmethod
    def private(cls, value: str, meaning: str) -> "Concept":
        return cls(value, PRIVATE_SCHEME, meaning)


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )


class Caveat(Frozen):
    """A warning: a stable `code`, and a `message` for people."""

    code: str
    message: str


class Line(Frozen):
    """A measured line, from the patient's right to their left."""

    start: Point
    end: Point
    mm: float | None


class ViewUsed(Frozen):
    """The view whose limits were applied, and what told it."""

    value: View
    source: Literal["request", "header", "image"]
