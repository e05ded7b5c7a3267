"""The overlay: where things are drawn, and what they leave visible."""

from dataclasses import replace
from io import BytesIO
from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cxr_screen.anatomy.values import Concept, Line
from cxr_screen.findings.presentation import Measurement
from cxr_screen.reports import canvas, png
from cxr_screen.reports.layout import Layout
from tests.forms import FILM, PLAIN
from tests.records import HEART, decoded, screened

SCALE = 1024 / len(FILM)


def overlay(screening, layer="regions"):
    return decoded(screening.report("overlay", layer=layer))


def with_contributions(values):
    screening = screened(PLAIN, HEART)
    result = screening.results["cardiomegaly"]
    pairs = zip(result.regions, values, strict=True)
    regions = tuple(region.model_copy(update={"contribution": value}) for region, value in pairs)
    result = result.model_copy(update={"regions": regions})
    return replace(screening, results={"cardiomegaly": result})


def test_the_heart_line_is_where_the_json_puts_it(screen, plain):
    overlays = {
        layer: decoded(screen(PLAIN, format="overlay", layer=layer).content)
        for layer in ("none", "regions", "activation")
    }
    x, y = np.mean([plain["ctr"]["heart"]["start"], plain["ctr"]["heart"]["end"]], 0) * SCALE
    red, green, blue = overlays["none"][int(y), int(x)].tolist()
    assert min(green, red) > blue + 100
    assert len({each.tobytes() for each in overlays.values()}) == 3


def test_the_secondary_capture_is_the_overlay():
    assert np.array_equal(screened(PLAIN).to_dicom("sc").pixel_array, overlay(screened(PLAIN)))


def test_the_answers_cover_none_of_the_film():
    screening = screened(PLAIN, age=4)  # which has warnings too
    drawn, film = overlay(screening, "none"), screening.film.preview
    changed = (drawn[: len(film)] != film[..., None]).any(2)
    assert changed.mean() < 0.04
    assert drawn[len(film) :].max() == 255


@pytest.mark.parametrize("contribution", [-3, 0.3, 3])
def test_regions_leave_the_hearts_border_alone(contribution):
    screening = with_contributions([contribution] * 16)
    border = np.zeros(screening.film.preview.shape, np.uint8)
    points = np.rint(np.array(screening.outlines["heart"]) * SCALE).astype(np.int32)
    cv2.polylines(border, [points], True, 1, 9)
    painted, bare = (overlay(screening, layer)[: len(border)] for layer in ("regions", "none"))
    changed = (painted != bare).any(2)
    assert changed.sum() > 16 * 250
    assert not changed[border > 0].any()


def test_a_contribution_looks_the_same_whatever_the_others_are():
    def orange(values):
        return (overlay(with_contributions(values))[:1024] == canvas.ORANGE).all(2).sum()

    alone = orange([0.3] + [-0.01] * 15)
    assert alone == orange([0.3] + [-5] * 15)
    assert orange([0.9] + [-0.01] * 15) == pytest.approx(3 * alone, rel=0.2)


POINTS = st.tuples(st.floats(0, 900), st.floats(0, 1024))


@given(st.lists(st.tuples(POINTS, POINTS), min_size=1, max_size=3))
def test_no_line_strikes_through_a_label(ends):
    lines = [Line(start=start, end=end, mm=100) for start, end in ends]
    taken = Measurement(Concept.private("A", "A"), 100, "mm", label="thorax", source="user")
    rules = Layout((900, 1024), (900, 1024)).rules([(line, taken) for line in lines])
    ink, boxes = np.zeros((1024, 900), np.uint8), []
    canvas.stroke(ink, [path for rule in rules for path in rule.strokes], (255, 255, 255), 4)
    for rule in rules:
        (left, top), (right, bottom) = rule.box
        boxes.append(np.zeros(ink.shape, bool))
        boxes[-1][top:bottom, left:right] = True
        assert boxes[-1].sum() == (right - left) * (bottom - top)
        assert not ink[boxes[-1]].any()
    assert not any((one & other).any() for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("width", [200, 500, 1024])
def test_long_words_wrap_inside_the_picture(width):
    strip = canvas.strip(canvas.Row("The heart's size cannot be judged. " * 6), width)
    assert strip[-20:].any()
    assert len(strip) > 30
    assert not strip[:, 4 - canvas.MARGIN :].any()


@given(st.integers(1, 40), st.integers(1, 40))
def test_a_png_holds_exactly_its_pixels(rows, columns):
    pixels = np.random.default_rng(rows).integers(0, 256, (rows, columns, 3), np.uint8)
    file = png.encode(pixels)
    Image.open(BytesIO(file)).verify()
    assert np.array_equal(decoded(file), pixels)
