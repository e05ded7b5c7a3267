"""What a caller may choose about a report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Layer = Literal["regions", "activation", "none"]


class ReportOptions(BaseModel):
    """Each field is a query parameter of the service, and a keyword of `Screening.report`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    layer: Layer = Field(
        default="regions",
        description="What an overlay paints; `activation` also adds that map to JSON",
    )
    preview: bool = Field(
        default=False,
        description="Adds the film as a JPEG, its outlines, and the patient's name and ID, to JSON",
    )
    preview_size: int = Field(
        default=1024,
        ge=1024,
        le=3072,
        description="The longer side of that JPEG, where the source has that many pixels",
    )
    outlines: bool = Field(default=False, description="Adds the organs' polygons to JSON")
