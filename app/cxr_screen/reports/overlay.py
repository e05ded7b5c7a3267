"""The film with its outlines, measuring lines and attribution drawn on."""

from collections.abc import Sequence

import cv2
import numpy as np

from cxr_screen import NOTICE
from cxr_screen.anatomy.values import Box, Line
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Presentation
from cxr_screen.findings.results import ActivationMap
from cxr_screen.imaging.film import Film
from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports import wording
from cxr_screen.reports.options import Layer, ReportOptions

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


def _colour_of(name: str) -> Colour:
    return _HEART if name == "heart" else _LUNG


def _tint(area: Pixels, colour: Colour, strength: float) -> None:
    if area.size:
        mix = np.hstack([np.eye(3) * (1 - strength), np.reshape(colour, (3, 1)) * strength])
        area[:] = cv2.transform(area, mix)


def _diverging(share: float) -> tuple[Colour, float]:
    return _FOR if share > 0 else _AGAINST, abs(share) * _STRONGEST_TINT


class _Canvas:
    """Takes source pixels for shapes, and its own pixels for text."""

    def __init__(self, film: Film) -> None:
        assert film.preview is not None
        self.pixels: Pixels = cv2.cvtColor(film.preview, cv2.COLOR_GRAY2BGR)
        self.height, self.width = self.pixels.shape[:2]
        self.scale = np.array([self.width / film.width, self.height / film.height])

    def tint(self, polygon: Pixels, colour: Colour, strength: float) -> None:
        corners = np.rint(polygon * self.scale).astype(np.int32)
        (left, top), (right, bottom) = corners.min(0), corners.max(0)
        if (area := self.pixels[top:bottom, left:right]).size:
            tinted, inside = area.copy(), np.zeros(area.shape[:2], np.uint8)
            _tint(tinted, colour, strength)
            cv2.fillPoly(inside, [corners - corners.min(0)], (1,))
            area[:] = cv2.copyTo(tinted, inside, area.copy())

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


def _paint_regions(canvas: _Canvas, shown: Presentation) -> tuple[Pixels, str]:
    reach = max(0.5, *(abs(region.contribution) for region in shown.regions))
    for region in shown.regions:
        canvas.tint(np.array(region.polygon), *_diverging(region.contribution / reach))
    caption = f"-{reach:.1f} against (blue) to +{reach:.1f} for (orange)."
    return np.linspace(-1, 1, 9), caption


def _paint_activation(canvas: _Canvas, maps: Sequence[ActivationMap]) -> tuple[Pixels, str]:
    for panel in maps:
        if (area := canvas.area(panel.box)).size:
            strength = (
                cv2.resize(np.array(panel.values, np.float32), area.shape[1::-1]) * _STRONGEST_TINT
            )
            area[:] = cv2.blendLinear(area, np.full_like(area, _FOR), 1 - strength, strength)
    return np.linspace(0, 1, 9), "Weak to strong activation."


def _paint(
    canvas: _Canvas, assessment: Assessment, findings: Sequence[Presentation], layer: Layer
) -> tuple[Pixels, str] | None:
    """One finding's attribution: the first that is present and has any, else the first."""
    for shown in sorted(findings, key=lambda shown: shown.presence != "present"):
        if layer == "regions" and shown.regions:
            shares, caption = _paint_regions(canvas, shown)
        elif layer == "activation" and (maps := assessment.activation(shown.name)):
            shares, caption = _paint_activation(canvas, maps)
        else:
            continue
        return shares, f"{shown.subject.meaning}: " * (len(findings) > 1) + caption
    return None


def _write_answers(canvas: _Canvas, findings: Sequence[Presentation]) -> None:
    alone = len(findings) == 1
    if alone:
        rows = [(wording.headline(findings[0]), 0.9, 31), (wording.figures(findings[0]), 0.6, 27)]
    else:
        rows = [(f"{wording.headline(f, True)}. {wording.figures(f)}", 0.7, 27) for f in findings]
    rows += [(caveat, 0.6, 24) for caveat in wording.caveats(findings)]
    baselines = np.cumsum([height for *_, height in rows]).tolist()
    _tint(canvas.pixels[: baselines[-1] + 10], (0, 0, 0), 0.7)
    for (words, size, _), baseline in zip(rows, baselines, strict=True):
        canvas.text(words, 12, baseline, size)


def draw(assessment: Assessment, layer: Layer) -> Pixels:
    """Blue, green and red, in the source's proportions."""
    canvas, findings = _Canvas(assessment.film), assessment.presentations()
    legend = _paint(canvas, assessment, findings, layer)
    for name, mask in {mask.name: mask for shown in findings for mask in shown.masks}.items():
        canvas.path(mask.outline(), _colour_of(name), closed=True, thickness=1)
    lines = [(m.line, m.label) for shown in findings for m in shown.measurements if m.line]
    for index, (line, label) in reversed(list(enumerate(lines))):
        canvas.measure(line, label, _colour_of(label), 26 if index % 2 else -12)

    _write_answers(canvas, findings)
    _tint(canvas.pixels[-58 if legend else -30 :], (0, 0, 0), 0.7)
    if legend:
        canvas.legend(*legend)
    canvas.text(f"{NOTICE} Nothing else was looked for.", 12, canvas.height - 10, 0.5)
    return canvas.pixels


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    return cv2.imencode(".png", draw(assessment, options.layer))[1].tobytes()
