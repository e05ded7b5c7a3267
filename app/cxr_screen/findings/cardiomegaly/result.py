"""The cardiomegaly result."""

from typing import Literal

from pydantic import Field

from cxr_screen.anatomy.values import Frozen, Line, ScaleSource, ViewUsed
from cxr_screen.findings.attribution import MiCnnAnswer
from cxr_screen.findings.results import Probability, Region, Result

Level = Literal["mild", "moderate", "severe"]
Band = Literal["small", "normal", "mild", "moderate", "severe"]
GraClass = Literal["normal", "mild_moderate", "severe"]
CardiomegalyClass = Literal["normal", "cardiomegaly", "indeterminate"]


class Ctr(Frozen):
    """The cardiothoracic ratio, and the two lines that it is the ratio of."""

    value: float
    interval: tuple[float, float] = Field(description="90% interval")
    band: Band | None = Field(description="On the view's own scale; null for a child")
    band_limits: tuple[float, float, float, float] | None = Field(
        description="Upper limits of small, normal, mild and moderate"
    )
    heart: Line
    thorax: Line
    spacing: ScaleSource | None = Field(description="The DICOM attribute behind `mm`, or `request`")


class GraAnswer(Frozen):
    """The gray-relational classifier's answer."""

    class_: GraClass = Field(alias="class")
    scores: dict[GraClass, float]


class CnnAnswer(Frozen):
    """The answer of the network that looks at the whole thorax."""

    probability: Probability


class CardiomegalyModels(Frozen):
    """Each model's own answer."""

    mi_cnn: MiCnnAnswer
    gra: GraAnswer
    cnn: CnnAnswer


class CardiomegalyResult(Result):
    """Whether the heart is enlarged, and its measurement."""

    class_: CardiomegalyClass = Field(alias="class")
    level: Level | None
    borderline: bool
    ctr: Ctr
    view: ViewUsed
    models: CardiomegalyModels
    regions: tuple[Region, ...]
