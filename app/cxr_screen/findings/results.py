"""What the result of every finding has. Coordinates are source pixels, from the top left."""

from typing import Annotated

from pydantic import Field

from cxr_screen import NOTICE
from cxr_screen.anatomy.values import Box, Caveat, Frozen, Polygon
from cxr_screen.imaging.film import Header

Probability = Annotated[float, Field(ge=0, le=1)]

INDETERMINATE = "indeterminate"


class Source(Frozen):
    """Which DICOM file a result is for. What its header lacks is null."""

    study_instance_uid: str
    series_instance_uid: str
    sop_instance_uid: str
    accession_number: str | None
    study_date: str | None = Field(description="YYYYMMDD")
    patient_name: str | None = Field(default=None, description="With `preview=true`")
    patient_id: str | None = Field(default=None, description="With `preview=true`")

    @classmethod
    def of(cls, header: Header, with_patient: bool = False) -> Source | None:
        """None for a picture."""
        if header.source is None:
            return None
        shown = (n for n in cls.model_fields if with_patient or not n.startswith("patient_"))
        return cls.model_validate({name: getattr(header.source, name) or None for name in shown})


class Region(Frozen):
    """A part of the film, and how much it moved the model's answer."""

    id: str
    box: Box = Field(description="The upright box around `polygon`: x, y, width, height")
    polygon: Polygon = Field(description="Four corners; tilted if the film is")
    contribution: float = Field(description="All of them and the bias add up to the model's logit")


class ActivationMap(Frozen):
    """Where a network's last layer responded."""

    box: Box
    values: tuple[tuple[float, ...], ...] = Field(
        description="Rows from the top of the box, scaled to 0-1"
    )


class Preview(Frozen):
    """The film, for clients that draw for themselves and cannot open a DICOM."""

    image: str = Field(description="The film as a JPEG data URL, at most 1024 pixels a side")
    width: int = Field(description="Of the source, not of the JPEG")
    height: int
    outlines: dict[str, Polygon]


class Result(Frozen):
    """One finding's answer for one film. In Python, `class` is spelt `class_`."""

    class_: str = Field(alias="class")
    probability: Probability = Field(description="Calibrated for even prior odds")
    threshold: float = Field(
        description="A definite class is positive exactly when `probability` reaches this"
    )
    summary: str = Field(description="One plain sentence")
    reason: str | None = Field(description="Why the class is `indeterminate`")
    warnings: tuple[Caveat, ...]
    source: Source | None = Field(description="Null for a picture")
    model_version: str
    task: str = Field(default="", description="The finding's name")
    site: str | None = Field(default=None, description="The CXR_SITE file in use, as NAME@DIGEST")
    notice: str = NOTICE
    activation: tuple[ActivationMap, ...] | None = Field(
        default=None, description="With `layer=activation`"
    )
    outlines: dict[str, Polygon] | None = Field(default=None, description="With `outlines=true`")
    preview: Preview | None = Field(default=None, description="With `preview=true`")
