"""What a caller knows better than the file."""

from pydantic import BaseModel, ConfigDict, Field

from cxr_screen.imaging.film import View


class Overrides(BaseModel):
    """Each field is a query parameter of the service, and a keyword of the library."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    view: View | None = Field(
        default=None, description="Overrides the header's view, and the image's"
    )
    age: float | None = Field(
        default=None, ge=0, le=150, description="In years; overrides the header's"
    )
    spacing: float | None = Field(
        default=None, gt=0, lt=10, description="Millimetres a source pixel; overrides the header's"
    )
