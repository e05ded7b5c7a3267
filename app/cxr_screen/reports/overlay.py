"""The film with its outlines, measuring lines and attribution drawn on."""

from base64 import b64encode
from typing import Literal

import cv2
import numpy as np

from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports import wording
from cxr_screen.screening.anatomy import outlines
from cxr_screen.screening.attribution import activation_maps
from cxr_screen.screening.results import Box, CardiomegalyResult, Line, Preview
from cxr_screen.screening.screener import Screening

Layer = Literal["regions", "activation", "none"]
Colour = tuple[int, int, int]

# Okabe and Ito's colour-blind-safe palette, as blue, green, red.
_FOR: Colour = (0, 94, 213)
_AGAINST: Colour = (178, 114, 0)
_HEART: Colour = (66, 228, 240)
_LUNG: Colour = (233, 180, 86)
_WHITE: Colour = (255, 255, 255)
_STRONGEST_TINT = 0.45
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SUBPIXEL_BITS = 3


def _grey(screening: Screening) -> Pixels:
    assert screening.film.preview is not None, "decode the film with a preview"
    return screening.film.preview


def _source_outlines(screening: Screening) -> dict[str, Pixels]:
    return {
        organ: screening.film.to_source(points)
        for organ, points in outlines(screening.outputs).items()
    }


def preview(screening: Screening) -> Preview:
    """For clients that draw for themselves, and cannot open a DICOM."""
    _, jpeg = cv2.imencode(".jpg", _grey(screening), [cv2.IMWRITE_JPEG_QUALITY, 90])
    return Preview(
        image="data:image/jpeg;base64," + b64encode(jpeg.tobytes()).decode(),
        width=screening.film.width,
        height=screening.film.height,
        outlines={
            organ: points.round(1).tolist() for organ, points in _source_outlines(screening).items()
        },
    )


def _tint(area: Pixels, colour: Colour, strength: float) -> None:
    if area.size:
        mix = np.hstack([np.eye(3) * (1 - strength), np.reshape(colour, (3, 1)) * strength])
        area[:] = cv2.transform(area, mix)


def _diverging(share: float) -> tuple[Colour, float]:
    return _FOR if share > 0 else _AGAINST, abs(share) * _STRONGEST_TINT


class _Canvas:
    """Takes source pixels for shapes, and its own pixels for text."""

    def __init__(self, screening: Screening) -> None:
        self.pixels: Pixels = cv2.cvtColor(_grey(screening), cv2.COLOR_GRAY2BGR)
        self.height, self.width = self.pixels.shape[:2]
        self.scale = np.array(
            [self.width / screening.film.width, self.height / screening.film.height]
        )

    def area(self, box: Box) -> Pixels:
        left, top = np.rint(self.scale * box[:2]).astype(int)
        right, bottom = np.rint(self.scale * np.add(box[:2], box[2:])).astype(int)
        return self.pixels[top:bottom, left:right]

    def path(
        self, points: Pixels, colour: Colour, closed: bool = False, thickness: int = 2
    ) -> None:
        fixed = np.rint((points * self.scale - 0.5) * (1 << _SUBPIXEL_BITS)).astype(np.int32)
        cv2.polylines(self.pixels, [fixed], closed, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def text(self, words: str, x: int, y: int, size: float = 0.55, colour: Colour = _WHITE) -> None:
        length = cv2.getTextSize(words, _FONT, size, 1)[0][0]
        size *= min(1, max(self.width - x - 8, 1) / length)
        cv2.putText(self.pixels, words, (x, y), _FONT, size, colour, 1, cv2.LINE_AA)

    def measure(self, line: Line, name: str, colour: Colour, label_offset: int) -> None:
        ends = np.array([line.start, line.end])
        along = (ends[1] - ends[0]) / (np.linalg.norm(ends[1] - ends[0]) + 1e-9)
        tick = along[::-1] * 16 / self.scale
        for stroke in (ends, *(np.array([end - tick, end + tick]) for end in ends)):
            self.path(stroke, (0, 0, 0), thickness=4)
            self.path(stroke, colour)
        label = f"{name} {line.mm:.0f} mm" if line.mm else name
        length = cv2.getTextSize(label, _FONT, 0.55, 1)[0][0]
        x, y = (ends.mean(0) * self.scale + (-length / 2, label_offset)).astype(int).tolist()
        _tint(self.pixels[max(y - 17, 0) : y + 5, max(x - 5, 0) : x + length + 5], (0, 0, 0), 0.7)
        self.text(label, x, y, colour=colour)

    def legend(self, shares: Pixels, caption: str) -> None:
        top = self.height - 50
        for index, share in enumerate(shares.tolist()):
            swatch = self.pixels[top : top + 18, 12 + 14 * index : 26 + 14 * index]
            swatch[:] = 150
            _tint(swatch, *_diverging(share))
        caption += " The model's attribution, not the place of disease."
        self.text(caption, 22 + 14 * len(shares), top + 15, 0.5)


def _paint_regions(canvas: _Canvas, screening: Screening) -> tuple[Pixels, str]:
    regions = screening.result.regions
    reach = max(0.5, *(abs(region.contribution) for region in regions))
    for region in regions:
        _tint(canvas.area(region.box), *_diverging(region.contribution / reach))
    caption = f"-{reach:.1f} against (blue) to +{reach:.1f} for (orange)."
    return np.linspace(-1, 1, 9), caption


def _paint_activation(canvas: _Canvas, screening: Screening) -> tuple[Pixels, str]:
    for panel in activation_maps(screening.film, screening.outputs):
        if (area := canvas.area(panel.box)).size:
            strength = (
                cv2.resize(np.array(panel.values, np.float32), area.shape[1::-1]) * _STRONGEST_TINT
            )
            area[:] = cv2.blendLinear(area, np.full_like(area, _FOR), 1 - strength, strength)
    return np.linspace(0, 1, 9), "Weak to strong activation."


def draw(screening: Screening, layer: Layer) -> Pixels:
    """Blue, green and red, in the source's proportions."""
    canvas, result = _Canvas(screening), screening.result
    painter = {"regions": _paint_regions, "activation": _paint_activation}.get(layer)
    legend = painter(canvas, screening) if painter else None
    for organ, points in _source_outlines(screening).items():
        if organ != "heart" or isinstance(result, CardiomegalyResult):
            canvas.path(points, _HEART if organ == "heart" else _LUNG, closed=True, thickness=1)
    if isinstance(result, CardiomegalyResult):
        canvas.measure(result.ctr.thorax, "thorax", _LUNG, 26)
        canvas.measure(result.ctr.heart, "heart", _HEART, -12)

    notes = [wording.figures(result), *(caveat.message for caveat in result.warnings)]
    _tint(canvas.pixels[: 44 + 24 * len(notes)], (0, 0, 0), 0.7)
    canvas.text(wording.headline(result), 12, 31, 0.9)
    for index, note in enumerate(notes):
        canvas.text(note, 12, 58 + 24 * index, 0.6)
    _tint(canvas.pixels[-58 if legend else -30 :], (0, 0, 0), 0.7)
    if legend:
        canvas.legend(*legend)
    canvas.text(f"{result.notice} Nothing else was looked for.", 12, canvas.height - 10, 0.5)
    return canvas.pixels
