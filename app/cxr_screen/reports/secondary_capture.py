"""The overlay as a DICOM image, for viewers that do not draw a structured report's lines."""

import cv2
import highdicom as hd
from pydicom import Dataset

from cxr_screen import NOTICE
from cxr_screen.reports import identifiers, overlay, wording
from cxr_screen.reports.dicom_base import finish, new_instance, source_reference
from cxr_screen.screening.screener import Screening

_SERIES_NUMBER = 9002


def secondary_capture(screening: Screening, layer: overlay.Layer) -> bytes:
    header, result = screening.film.header, screening.result
    source, key = source_reference(header), identifiers.of_screening(screening, "sc", layer)
    image = hd.sc.SCImage(
        pixel_array=cv2.cvtColor(overlay.draw(screening, layer), cv2.COLOR_BGR2RGB),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),
        study_instance_uid=source.StudyInstanceUID,
        **new_instance(key, _SERIES_NUMBER, wording.TITLES[screening.task], result.model_version),
    )
    reference = Dataset()
    reference.ReferencedSOPClassUID = source.SOPClassUID
    reference.ReferencedSOPInstanceUID = source.SOPInstanceUID
    image.SourceImageSequence = [reference]
    image.PatientOrientation = []  # highdicom insists on one, but the source may lie any way up
    image.BodyPartExamined = "CHEST"
    image.DerivationDescription = NOTICE
    image.ImageComments = wording.conclusion(result)
    return finish(image, header)
