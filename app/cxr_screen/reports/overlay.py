"""The film with its outlines, lines and attribution drawn on, and the answer written below it."""

import cv2
import numpy as np

from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports import attribution, canvas, png, wording
from cxr_screen.reports.canvas import BLACK, GREY, ORANGE, SKY, WHITE, YELLOW, Row, colour_of
from cxr_screen.reports.layout import LABEL_SIZE, Layout, Rule
from cxr_screen.reports.options import Layer, ReportOptions
from cxr_screen.reports.statements import Statement, lines_of, masks_of, statements_of

_HEADLINES = {"present": ORANGE, "undetermined": YELLOW, "absent": WHITE}


def _paint(pixels: Pixels, layout: Layout, assessment: Assessment, layer: Layer) -> list[Pixels]:
    """One finding's attribution: the first that is present, else absent. Gives its key."""
    decided = [shown for shown in assessment.presentations() if shown.presence != "undetermined"]
    for shown in sorted(decided, key=lambda shown: shown.presence != "present"):
        if layer == "regions" and shown.regions:
            attribution.paint_regions(pixels, layout, shown.regions)
        elif layer == "activation" and (maps := assessment.activation(shown.name)):
            attribution.paint_activation(pixels, layout, maps)
        else:
            continue
        return [attribution.legend(layer, shown.subject.meaning, pixels.shape[1])]
    return []


def _draw_rules(pixels: Pixels, rules: list[Rule]) -> None:
    for rule in reversed(rules):
        canvas.stroke(pixels, rule.strokes, BLACK, 4)
        canvas.stroke(pixels, rule.strokes, colour_of(rule.name), 2)
        (left, top), (right, bottom) = rule.box.tolist()
        pixels[top:bottom, left:right] //= 4
        row = Row(rule.caption, LABEL_SIZE, colour_of(rule.name))
        canvas.write(pixels, row, left + 6, bottom - 6)


def _answers(statements: list[Statement]) -> list[Row]:
    rows = []
    for each in statements:
        headline = Row(each.headline, 22, _HEADLINES[each.shown.presence])
        rows += [headline, Row(each.details), Row(each.authorship, colour=SKY)]
    return rows + [Row(caveat, 15, GREY) for caveat in wording.caveats(statements)]


def draw_rgb(assessment: Assessment, layer: Layer) -> Pixels:
    """The film fills the picture's width from its top left corner, and no words cover it."""
    film, statements = assessment.film, statements_of(assessment)
    assert film.preview is not None
    pixels = cv2.cvtColor(film.preview, cv2.COLOR_GRAY2RGB)
    height, width = film.preview.shape
    layout = Layout((film.width, film.height), (width, height))
    outlines = {
        mask.name: np.vstack([points, points[:1]]) * layout.scale
        for mask in masks_of(statements)
        if len(points := mask.outline())
    }
    layout.keep_clear(list(outlines.values()))
    rules = layout.rules(lines_of(statements))
    legend = _paint(pixels, layout, assessment, layer)
    for name, outline in outlines.items():
        canvas.stroke(pixels, [outline], colour_of(name), 1)
    _draw_rules(pixels, rules)
    closing = canvas.band([Row(wording.CLOSING, 14, GREY)], width)
    return np.vstack([pixels, canvas.band(_answers(statements), width), *legend, closing])


def draw(assessment: Assessment, layer: Layer) -> Pixels:
    """Blue, green and red, as OpenCV has them."""
    return cv2.cvtColor(draw_rgb(assessment, layer), cv2.COLOR_RGB2BGR)


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    return png.encode(draw_rgb(assessment, options.layer))
