"""Chooses a reply's format, and writes it."""

import json
from dataclasses import dataclass
from typing import Literal

import cv2

from cxr_screen.errors import NeedsDicom
from cxr_screen.reports import fhir, overlay
from cxr_screen.screening.attribution import activation_maps
from cxr_screen.screening.screener import Screening

Format = Literal["json", "overlay", "sr", "sc", "fhir"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "overlay": "image/png",
    "sr": "application/dicom",
    "sc": "application/dicom",
    "fhir": "application/fhir+json",
}


@dataclass(frozen=True)
class Report:
    format: Format = "json"
    layer: overlay.Layer = "regions"
    preview: bool = False

    @property
    def needs_preview(self) -> bool:
        return self.preview or self.format in ("overlay", "sc")

    def render(self, screening: Screening) -> bytes:
        if self.format == "json":
            return self._json(screening)
        if self.format == "overlay":
            return cv2.imencode(".png", overlay.draw(screening, self.layer))[1].tobytes()
        if self.format == "fhir":
            return json.dumps(fhir.bundle(screening)).encode()
        if not screening.film.header.identity:
            raise NeedsDicom(
                f"format={self.format} needs a DICOM upload: other files have no patient or study "
                "for the result to join. Use json, overlay or fhir."
            )
        # highdicom is slow to import and large, and many services never need it.
        from cxr_screen.reports.secondary_capture import secondary_capture
        from cxr_screen.reports.structured_report import measurement_report

        return (
            measurement_report(screening)
            if self.format == "sr"
            else secondary_capture(screening, self.layer)
        )

    def _json(self, screening: Screening) -> bytes:
        extras = {
            "preview": overlay.preview(screening) if self.preview else None,
            "activation": activation_maps(screening.film, screening.outputs)
            if self.layer == "activation"
            else None,
        }
        return screening.result.model_copy(update=extras).model_dump_json().encode()
