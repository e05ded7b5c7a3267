"""The JSON replies. Coordinates are source pixels, with (0, 0) at the top left corner."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from cxr_screen import NOTICE
from cxr_screen.imaging.film import SpacingSource, View

Point = tuple[float, float]
Box = Annotated[tuple[float, float, float, float], Field(description="x, y, width, height")]
Level = Literal["mild", "moderate", "severe"]
Band = Literal["small", "normal", "mild", "moderate", "severe"]
GraClass = Literal["normal", "mild_moderate", "severe"]
CardiomegalyClass = Literal["normal", "cardiomegaly", "indeterminate"]
Probability = Annotated[float, Field(ge=0, le=1)]


class _Reply(BaseModel):
    model_config = ConfigDict(
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )


class Caveat(_Reply):
    code: str
    message: str


class Line(_Reply):
    start: Point
    end: Point
    mm: float | None


class Ctr(_Reply):
    value: float
    interval: tuple[float, float] = Field(description="90% interval")
    band: Band | None = Field(description="On the view's own scale; null for a child")
    band_limits: tuple[float, float, float, float] | None = Field(
        description="Upper limits of small, normal, mild and moderate"
    )
    heart: Line
    thorax: Line
    spacing: SpacingSource | None = Field(description="The DICOM attribute behind `mm`")


class ViewUsed(_Reply):
    value: View
    source: Literal["request", "header", "image"]


class GraAnswer(_Reply):
    class_: GraClass = Field(alias="class")
    scores: dict[GraClass, float]


class CnnAnswer(_Reply):
    probability: Probability


class MiCnnAnswer(CnnAnswer):
    logit: float
    bias: float


class CovidModels(_Reply):
    mi_cnn: MiCnnAnswer


class CardiomegalyModels(CovidModels):
    gra: GraAnswer
    cnn: CnnAnswer


class Region(_Reply):
    id: str
    box: Box
    contribution: float = Field(description="All 16 and the bias add up to the MI-CNN's logit")


class LungRegion(Region):
    lung: Literal["right", "left"]


class ActivationMap(_Reply):
    box: Box
    values: list[list[float]] = Field(description="Rows from the top of the box, scaled to 0-1")


class Preview(_Reply):
    image: str = Field(description="The film as a JPEG data URL, at most 1024 pixels a side")
    width: int = Field(description="Of the source, not of the JPEG")
    height: int
    outlines: dict[str, list[Point]]


class _Result(_Reply):
    class_: str  # declared here to come first in the JSON
    probability: Probability = Field(description="Calibrated for even prior odds")
    reason: str | None = Field(description="Why the class is `indeterminate`")
    warnings: list[Caveat]
    model_version: str
    notice: str = NOTICE
    activation: list[ActivationMap] | None = Field(
        default=None, description="With `layer=activation`"
    )
    preview: Preview | None = Field(default=None, description="With `preview=true`")


class CardiomegalyResult(_Result):
    class_: CardiomegalyClass = Field(alias="class")
    level: Level | None
    borderline: bool
    ctr: Ctr
    view: ViewUsed
    models: CardiomegalyModels
    regions: list[Region]


class CovidResult(_Result):
    class_: Literal["normal", "covid_like", "indeterminate"] = Field(alias="class")
    models: CovidModels
    regions: list[LungRegion]


Result = CardiomegalyResult | CovidResult
