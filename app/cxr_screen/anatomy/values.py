"""The small frozen values that results are made of. Coordinates are source pixels."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from cxr_screen.imaging.film import SpacingSource, View

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Box = Annotated[tuple[float, float, float, float], Field(description="x, y, width, height")]
Drawer = Literal["model", "user"]
ScaleSource = Literal[SpacingSource, "request"]

SNOMED, PRIVATE_SCHEME = "SCT", "99CXRSCREEN"


class Concept(NamedTuple):
    """A code, as DICOM writes one."""

    value: str
    scheme: str
    meaning: str

    @classmethod
    def private(cls, value: str, meaning: str) -> Concept:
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

    def explaining(self, statement: str) -> str:
        """One sentence: the statement, and this as its reason."""
        return f"{statement}: {self.message[0].lower()}{self.message[1:]}"


class Line(Frozen):
    """A measured line, from the patient's right to their left."""

    start: Point
    end: Point
    mm: float | None
    source: Drawer = "model"


class ViewUsed(Frozen):
    """The view whose limits were applied, and what told it."""

    value: View
    source: Literal["request", "header", "image"]


class Orientation(Frozen):
    """How to show the source upright: mirror it left to right if need be, and then turn it."""

    rotation: float = Field(description="Degrees clockwise")
    mirrored: bool
