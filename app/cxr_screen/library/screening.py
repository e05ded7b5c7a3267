"""What the library gives for one film."""

from dataclasses import dataclass
from io import BytesIO
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from cxr_screen.anatomy.values import Polygon
from cxr_screen.errors import InvalidRequest, name_faults
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.results import Result
from cxr_screen.reports.formats import DICOM, FORMATS, Report
from cxr_screen.reports.options import Layer, ReportOptions

if TYPE_CHECKING:
    from collections.abc import Mapping

    from PIL.Image import Image
    from pydicom import Dataset

    from cxr_screen.findings.cardiomegaly.result import CardiomegalyResult

    class Results(Mapping[str, Any]):
        """Tells a type checker of the one result whose shape most callers lean on."""

        @overload  # type: ignore[no-overload-impl]
        def __getitem__(self, name: Literal["cardiomegaly"]) -> CardiomegalyResult: ...
        @overload
        def __getitem__(self, name: str) -> Result: ...


def checked[M: BaseModel](model: type[M], keywords: dict[str, Any]) -> M:
    try:
        return model(**keywords)
    except ValidationError as error:
        raise InvalidRequest(name_faults(error.errors())) from None


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Assessment):
    """One film's results. It is frozen, can be pickled, and shows its overlay in a notebook.

    Coordinates and masks are in the source's pixels, from its top left corner.
    """

    @property
    def findings(self) -> Results:
        """Each finding's result by name, with the fields of the service's JSON."""
        return MappingProxyType(self.results)  # type: ignore[return-value]

    @property
    def outlines(self) -> dict[str, Polygon]:
        """The polygon of `heart`, `right lung` and `left lung`, where each was found."""
        return self.anatomy.outlines()

    @property
    def masks(self) -> dict[str, NDArray[np.bool_]]:
        """The same organs as arrays of the source's shape, made anew each time."""
        return {name: mask.array() for name, mask in self.anatomy.masks.items()}

    def report(self, format: str = "json", **options: Any) -> bytes:
        """The bytes that `POST /screen` gives for this `format` and its other query options."""
        if format not in FORMATS:
            raise InvalidRequest(f"`format` must be one of {', '.join(FORMATS)}.")
        return Report(format, checked(ReportOptions, options))(self)

    def overlay(self, layer: Layer = "regions") -> Image:
        """The film with its outlines, lines and attribution drawn on, as a Pillow image."""
        from PIL import Image

        return Image.open(BytesIO(self.report("overlay", layer=layer)))

    def to_dict(self, **options: Any) -> dict[str, Any]:
        """The JSON of `POST /screen`."""
        content: dict[str, Any] = from_json(self.report("json", **options))
        return content

    def to_dicom(self, format: str = "sr", **options: Any) -> Dataset:
        """A pydicom dataset that joins the source's study. The source must have been DICOM."""
        from pydicom import dcmread

        kinds = [name for name, form in FORMATS.items() if form.media_type == DICOM]
        if format not in kinds:
            raise InvalidRequest(f"`format` must be one of {', '.join(kinds)}.")
        return dcmread(BytesIO(self.report(format, **options)))

    def to_fhir(self) -> dict[str, Any]:
        """A FHIR R4 Bundle: a preliminary DiagnosticReport and its Observations."""
        content: dict[str, Any] = from_json(self.report("fhir"))
        return content

    def __repr__(self) -> str:
        classes = ", ".join(f"{name}={result.class_!r}" for name, result in self.results.items())
        return f"Screening({classes})"

    def _repr_png_(self) -> bytes | None:
        return None if self.film.preview is None else self.report("overlay")
