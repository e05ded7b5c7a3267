"""What a caller knows better than the file."""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cxr_screen.imaging.film import View


def _four_numbers(given: str | Iterable[object]) -> str:
    """The query's text, or the library's four numbers or two points, in one spelling."""
    try:
        numbers = np.array(given.split(",") if isinstance(given, str) else given, float).reshape(4)
        return ",".join(map(str, np.asarray_chkfinite(numbers).tolist()))
    except ValueError, TypeError:
        raise ValueError("give four numbers, as X1,Y1,X2,Y2") from None


_Ends = Annotated[str, BeforeValidator(_four_numbers)]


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
    heart: _Ends | None = Field(
        default=None, description="A reader's line across the heart: X1,Y1,X2,Y2 in source pixels"
    )
    thorax: _Ends | None = Field(default=None, description="The same, across the inner thorax")

    def without_lines(self) -> Self:
        return self.model_copy(update={"heart": None, "thorax": None})
