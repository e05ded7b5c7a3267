"""The lines and the answer as a presentation state, which a viewer draws on the original film."""

from fractions import Fraction
from functools import cache
from textwrap import wrap

import numpy as np
from PIL import ImageCms
from pydicom import uid

from cxr_screen import NAME
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.film import Display, Film
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.identity import Source
from cxr_screen.reports import wording
from cxr_screen.reports.canvas import cielab_of
from cxr_screen.reports.dicom_object import build, dated, reference_to
from cxr_screen.reports.encoding import Elements
from cxr_screen.reports.layout import Layout
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.statements import Statement, lines_of

_LINES, _ANSWER = "LINES", "ANSWER"
_SIDE = 1024  # labels are laid out as on the overlay
_CHARACTERS, _ROW = 90, 0.022  # of the answer: a row's length, and its share of the display
_FIXED = {
    "Modality": "PR",
    "SeriesNumber": 9004,
    "BodyPartExamined": "CHEST",
    "DeviceSerialNumber": NAME,
    "ContentLabel": "SCREENING",
    "ContentDescription": "The lines and the answer. Research use only",
    "ContentCreatorName": None,
    "GraphicLayerSequence": [
        {
            "GraphicLayer": name,
            "GraphicLayerOrder": order,
            "GraphicLayerRecommendedDisplayCIELabValue": cielab_of("heart"),
        }
        for order, name in enumerate((_LINES, _ANSWER), 1)
    ],
}


@cache
def _colours() -> Elements:
    """A greyscale state may not refer to a colour image, which some scanned films are."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    profile[12:16] = b"scnr"  # the only class that DICOM allows
    profile[24:36] = np.array([2000, 1, 1, 0, 0, 0], ">u2").tobytes()  # in place of the clock
    return {"SOPClassUID": uid.ColorSoftcopyPresentationStateStorage, "ICCProfile": bytes(profile)}


def _greys(display: Display) -> Elements:
    """A state replaces the film's own window and polarity, so it must restate them."""
    low, high = sorted((float(display.black), float(display.white)))
    window = {"WindowCenter": (low + high + 1) / 2, "WindowWidth": high - low + 1}
    shape = "INVERSE" if display.black > display.white else "IDENTITY"
    return {
        "SOPClassUID": uid.GrayscaleSoftcopyPresentationStateStorage,
        "SoftcopyVOILUTSequence": [window],
        "PresentationLUTShape": shape,
    }


def _whole(film: Film) -> Elements:
    aspect = Fraction(film.pixel_aspect).limit_denominator(1000)
    return {
        "PixelOriginInterpretation": "VOLUME",
        "DisplayedAreaTopLeftHandCorner": [1, 1],
        "DisplayedAreaBottomRightHandCorner": [film.width, film.height],
        "PresentationSizeMode": "SCALE TO FIT",
        "PresentationPixelAspectRatio": [aspect.numerator, aspect.denominator],
    }


def _polyline(points: Pixels) -> Elements:
    return {
        "GraphicAnnotationUnits": "PIXEL",
        "GraphicDimensions": 2,
        "NumberOfGraphicPoints": len(points),
        "GraphicData": points.ravel().tolist(),
        "GraphicType": "POLYLINE",
    }


def _text(words: str, units: str, corners: list[list[float]]) -> Elements:
    return {
        "BoundingBoxAnnotationUnits": units,
        "UnformattedTextValue": words,
        "BoundingBoxTopLeftHandCorner": corners[0],
        "BoundingBoxBottomRightHandCorner": corners[1],
        "BoundingBoxTextHorizontalJustification": "CENTER" if units == "PIXEL" else "LEFT",
    }


def _lines(film: Film, statements: list[Statement]) -> list[Elements]:
    size = np.array([film.width, film.height])
    layout = Layout(size, np.maximum(size * _SIDE // size.max(), 1))
    if not (rules := layout.rules(lines_of(statements))):
        return []
    return [
        {
            "GraphicLayer": _LINES,
            "GraphicObjectSequence": [_polyline(np.array(rule.line)) for rule in rules],
            "TextObjectSequence": [
                _text(rule.caption, "PIXEL", (rule.box / layout.scale).tolist()) for rule in rules
            ],
        }
    ]


def _answer(statements: list[Statement]) -> Elements:
    """At the foot of the display, one object a row, since not every viewer breaks lines."""
    told = [part for s in statements for part in (f"{s.headline}. {s.details}", s.authorship)]
    paragraphs = [*told, *wording.caveats(statements), wording.CLOSING]
    rows = [row for words in paragraphs for row in wrap(words, _CHARACTERS)]
    edges = np.linspace(max(0.99 - _ROW * len(rows), 0), 0.99, len(rows) + 1).tolist()
    texts = [
        _text(row, "DISPLAY", [[0.01, top], [0.99, bottom]])
        for row, top, bottom in zip(rows, edges, edges[1:], strict=False)
    ]
    return {"GraphicLayer": _ANSWER, "TextObjectSequence": texts}


def _body(assessment: Assessment, source: Source, statements: list[Statement]) -> Elements:
    film, display = assessment.film, assessment.film.display
    assert display
    series = {
        "SeriesInstanceUID": source.series_instance_uid,
        "ReferencedImageSequence": [reference_to(source)],
    }
    return {
        **_FIXED,
        **dated(source, "PresentationCreation"),
        **(_colours() if display.colour else _greys(display)),
        "ReferencedSeriesSequence": [series],
        "DisplayedAreaSelectionSequence": [_whole(film)],
        "GraphicAnnotationSequence": [*_lines(film, statements), _answer(statements)],
    }


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return bytes(build(assessment, _body))
