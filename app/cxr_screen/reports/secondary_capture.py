"""The overlay as a DICOM image, for viewers that do not draw a structured report's lines."""

import cv2
import highdicom as hd
from pydicom import Dataset

from cxr_screen import NOTICE
from cxr_screen.findings.assessment import Assessment
from cxr_screen.reports import identifiers, overlay, wording
from cxr_screen.reports.dicom_base import finish, new_instance, source_reference
from cxr_screen.reports.options import ReportOptions

_SERIES_NUMBER = 9002


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    header, findings, layer = assessment.film.header, assessment.presentations(), options.layer
    source, key = source_reference(header), identifiers.of_assessment(assessment, "sc", layer)
    title = wording.procedure(shown.procedure for shown in findings).meaning
    image = hd.sc.SCImage(
        pixel_array=cv2.cvtColor(overlay.draw(assessment, layer), cv2.COLOR_BGR2RGB),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=source.StudyInstanceUID,
        **new_instance(key, _SERIES_NUMBER, title, assessment.model_version),
    )
    reference = Dataset()
    reference.ReferencedSOPClassUID = source.SOPClassUID
    reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
    image.SourceImageSequence = [reference]
    image.PatientOrientation = []  # highdicom insists on one, but the source may lie any way up
    image.BodyPartExamined = "CHEST"
    image.DerivationDescription = NOTICE
    image.ImageComments = wording.conclusion(findings)
    return finish(image, header)
