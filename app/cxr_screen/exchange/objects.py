"""The DICOM objects that a film's results leave as. They are made in a worker process."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from pydicom import uid

from cxr_screen.errors import NoOutline
from cxr_screen.exchange.settings import Kind
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.dicom_parser import file_meta
from cxr_screen.imaging.film import Header
from cxr_screen.reports.formats import Report
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.structured_report import not_analysed_report

SOP_CLASSES: dict[Kind, uid.UID] = {
    "sr": uid.ComprehensiveSRStorage,
    "sc": uid.SecondaryCaptureImageStorage,
    "seg": uid.SegmentationStorage,
    "gsps": uid.GrayscaleSoftcopyPresentationStateStorage,
}
# These state a finding's class, so each finding gets its own. The others go once for a film.
ANSWERS: tuple[Kind, ...] = ("sr", "sc")
_OPTIONS = ReportOptions(layer="none")


@dataclass(frozen=True, eq=False, repr=False)
class Outgoing:
    kind: Kind
    finding: str | None  # whose class it states
    sop_class: str
    sop_instance: str
    file: bytes  # Explicit VR Little Endian
    start: int  # of the data set, after the file meta
    spare: bool  # sent only to an archive that takes no other object with the finding's class

    @classmethod
    def of(cls, file: bytes, kind: Kind, finding: str | None, spare: bool = False) -> Self:
        meta, body = file_meta(file)
        uids = meta.code("MediaStorageSOPClassUID"), meta.code("MediaStorageSOPInstanceUID")
        return cls(kind, finding, *uids, file, len(file) - len(body), spare)


@dataclass(frozen=True)
class Selection:
    """Which objects to make. Call it with an assessment."""

    kinds: frozenset[Kind]
    negative_pictures: bool

    @property
    def needs_preview(self) -> bool:
        return any(Report(kind).needs_preview for kind in self.kinds)

    def _answers(self, assessment: Assessment, name: str) -> Iterator[Outgoing]:
        negative = FINDINGS[name].presence(assessment.results[name]) == "absent"
        for kind in ANSWERS:
            spare = kind == "sc" and negative and not self.negative_pictures
            if kind in self.kinds and (not spare or "sr" in self.kinds):
                file = Report(kind, _OPTIONS)(assessment.only([name]))
                yield Outgoing.of(file, kind, name, spare)

    def __call__(self, assessment: Assessment) -> list[Outgoing]:
        objects = [sent for name in assessment.results for sent in self._answers(assessment, name)]
        for kind in sorted(self.kinds.difference(ANSWERS)):
            with suppress(NoOutline):
                objects.append(Outgoing.of(Report(kind, _OPTIONS)(assessment), kind, None))
        return objects


def not_analysed(
    header: Header, findings: tuple[str, ...], reason: str, model_version: str
) -> list[Outgoing]:
    return [
        Outgoing.of(not_analysed_report(header, [name], reason, model_version), "sr", name)
        for name in findings
    ]
