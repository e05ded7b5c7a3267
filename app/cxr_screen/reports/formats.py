"""The table of formats, which drives the API and the library."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from cxr_screen.errors import InvalidRequest, NeedsDicom
from cxr_screen.findings.assessment import Assessment
from cxr_screen.reports.options import ReportOptions

DICOM = "application/dicom"


class Format(NamedTuple):
    media_type: str  # `Accept` picks the first format of a type
    # Of this package, with `write(assessment, options) -> bytes`. It is imported when first used,
    # since only a worker needs it.
    module: str
    draws_film: bool = False


FORMATS = {
    "json": Format("application/json", "plain_json"),
    "overlay": Format("image/png", "overlay", draws_film=True),
    "sr": Format(DICOM, "structured_report"),
    "sc": Format(DICOM, "secondary_capture", draws_film=True),
    "seg": Format(DICOM, "segmentation"),
    "gsps": Format(DICOM, "presentation_state"),
    "fhir": Format("application/fhir+json", "fhir"),
    "zip": Format("application/zip", "archive", draws_film=True),
}

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[*FORMATS]


@dataclass(frozen=True)
class Report:
    """One format with its options. Call it to write an assessment; it can go to a worker."""

    format: FormatName = "json"
    options: ReportOptions = field(default_factory=ReportOptions)
    bare: bool = False  # JSON is the one result itself, not a table of findings

    @property
    def media_type(self) -> str:
        return FORMATS[self.format].media_type

    @property
    def needs_preview(self) -> bool:
        return FORMATS[self.format].draws_film or (self.format == "json" and self.options.preview)

    @property
    def preview_size(self) -> int:
        return (self.options if self.format == "json" else ReportOptions()).preview_size

    def __call__(self, assessment: Assessment) -> bytes:
        if self.media_type == DICOM and not assessment.film.header.source:
            others = ", ".join(name for name, form in FORMATS.items() if form.media_type != DICOM)
            raise NeedsDicom(
                f"format={self.format} needs a DICOM upload: other files have no patient or study "
                f"for the result to join. Use one of {others}."
            )
        if self.needs_preview and assessment.film.preview is None:
            raise InvalidRequest("The film was screened with preview=False, so cannot be drawn.")
        module = import_module(f"{__package__}.{FORMATS[self.format].module}")
        write: Callable[[Assessment, ReportOptions], bytes] = (
            module.write_bare if self.bare and self.format == "json" else module.write
        )
        return write(assessment, self.options)
