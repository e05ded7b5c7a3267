"""The cardiomegaly result."""

from typing import Literal

from pydantic import Field

from cxr_screen.anatomy.values import Drawer, Frozen, Line, Orientation, ScaleSource, ViewUsed
from cxr_screen.findings.attribution import EncoderAnswer, MiCnnAnswer
from cxr_screen.findings.results import Probability, Region, Result

Level = Literal["mild", "moderate", "severe"]
Band = Literal["small", "normal", "mild", "moderate", "severe"]
GraClass = Literal["normal", "mild_moderate", "severe"]
CardiomegalyClass = Literal["normal", "cardiomegaly", "indeterminate"]


class Ctr(Frozen):
    """The cardiothoracic ratio, and the two lines that it is the ratio of."""

    value: float
    measured: bool = Field(description="False where a border cannot be seen: `value` is a guess")
    source: Drawer = Field(description="`user` if a reader drew either line")
    model_value: float = Field(description="The model's own, whoever drew the lines")
    interval: tuple[float, float] = Field(description="90% interval")
    band: Band | None = Field(description="On the view's own scale; null if `indeterminate`")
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
    encoder: EncoderAnswer


class CardiomegalyResult(Result):
    """Whether the heart is enlarged, and its measurement."""

    class_: CardiomegalyClass = Field(alias="class")
    level: Level | None
    borderline: bool = Field(description="The CTR's interval reaches across the decision")
    ctr: Ctr
    view: ViewUsed
    orientation: Orientation
    models: CardiomegalyModels
    regions: tuple[Region, ...]
