from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from benchmarks.films import chest, dicom, picture, sample
from cxr_screen.anatomy.frame import Frame
from cxr_screen.anatomy.righting import turned_clockwise
from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.reader import read_film
from tests.forms import FILM, GREY, PLAIN, PUT_RIGHT, REFUSED, SAME_FILM, form
from tests.stress.fuzz import fuzz

CORRECTIONS = {"turned", "inverted"}


def corrections(result):
    return {caveat["code"] for caveat in result["warnings"]} & CORRECTIONS


def ends(result, name="thorax"):
    return np.array([result["ctr"][name]["start"], result["ctr"][name]["end"]])


@pytest.mark.parametrize("name", SAME_FILM)
def test_every_form_gives_the_plain_films_result(name, screen, plain):
    result = screen(form(name)).raise_for_status().json()
    assert result["class"] == plain["class"]
    assert result["ctr"]["value"] == pytest.approx(plain["ctr"]["value"], abs=0.005)
    assert not corrections(result)
    assert ends(result)[:, 0] == pytest.approx(ends(plain)[:, 0], abs=3)
    # The network forgives a lot, so the pixels are checked too.
    assert np.abs(read_film(form(name)).pixels - read_film(PLAIN).pixels).mean() < 0.02


@pytest.mark.parametrize("name", PUT_RIGHT)
def test_misplaced_films_are_put_right(name, screen, plain):
    build, expected = PUT_RIGHT[name]
    result = screen(build()).raise_for_status().json()
    assert result["class"] == plain["class"]
    assert result["ctr"]["value"] == pytest.approx(plain["ctr"]["value"], abs=0.015)
    assert corrections(result) == expected


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
@pytest.mark.parametrize("name", REFUSED)
def test_everything_else_is_refused_with_its_cause(name, task, screen):
    build, status, cause = REFUSED[name]
    reply = screen(build(), task)
    assert (reply.status_code, reply.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert cause in reply.json()["detail"]


def test_lines_map_back_through_a_turn_and_a_border(screen, plain):
    x, y = ends(plain).T
    turned = screen(picture(np.rot90(FILM))).json()
    assert ends(turned) == pytest.approx(np.c_[y, FILM.shape[1] - x], abs=8)
    framed = screen(PUT_RIGHT["black borders"][0]()).json()
    assert ends(framed)[:, 0] == pytest.approx(x + 330, abs=5)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.HTJ2KLossless])
@pytest.mark.parametrize("width", [1841, 2003])
def test_skipping_wavelet_levels_keeps_the_measurement(syntax, width, screen):
    full, reduced = (
        screen(dicom(chest(width), s)).json() for s in (uid.ExplicitVRLittleEndian, syntax)
    )
    assert reduced["ctr"]["value"] == pytest.approx(full["ctr"]["value"], abs=0.003)
    assert ends(reduced)[:, 0] == pytest.approx(ends(full)[:, 0], abs=4)


@pytest.mark.parametrize(
    ("attributes", "source", "across"),
    [
        ({"PixelSpacing": [0.3, 0.4], "ImagerPixelSpacing": [1, 1]}, "PixelSpacing", 0.4),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.5, 0.5]}, "ImagerPixelSpacing", 0.5),
        ({"PixelSpacing": [0, 0]}, None, None),
    ],
)
def test_millimetres_name_their_spacing(attributes, source, across, screen):
    result = screen(dicom(FILM, **attributes)).json()
    assert result["ctr"]["spacing"] == source
    expected = across and pytest.approx(np.ptp(ends(result)[:, 0]) * across, abs=0.1)
    assert result["ctr"]["thorax"]["mm"] == expected


def test_non_square_pixels_give_the_same_millimetres(screen):
    narrow = cv2.resize(FILM, None, fx=0.5, fy=1, interpolation=cv2.INTER_AREA)
    square, oblong = (
        screen(dicom(pixels, PixelSpacing=[0.4, across])).json()["ctr"]
        for pixels, across in ((FILM, 0.4), (narrow, 0.8))
    )
    assert oblong["value"] == pytest.approx(square["value"], abs=0.005)
    assert oblong["thorax"]["mm"] == pytest.approx(square["thorax"]["mm"], abs=2)


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    ("age", "born", "years"),
    [
        ("018M", None, 1.5),
        ("62", None, 62),
        ("000Y", "19600101", 64),
        (None, "20120102", 11),
        (None, "20240101", None),
        ("old", None, None),
    ],
)
def test_age(age, born, years):
    assert (
        read_header(dicom(GREY[:8, :8], PatientAge=age, PatientBirthDate=born)).age_years == years
    )


@given(st.integers(0, 3), st.integers(60, 900), st.integers(60, 900), st.integers(0, 200))
def test_a_mark_maps_back_to_where_it_was(turns, width, height, border):
    pixels = np.random.default_rng(0).integers(60, size=(height // 10, width // 10), dtype=np.uint8)
    pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST)
    x, y = width // 3, height // 4
    pixels[y - 6 : y + 6, x - 6 : x + 6] = 255
    film = turned_clockwise(read_film(picture(np.pad(pixels, ((border, 0), (border, 7))))), turns)
    centre = np.argwhere(film.pixels > 0.9).mean(0)[::-1] + 0.5
    assert Frame(film.placement, film.width, film.height).to_source(
        centre / len(film.pixels)
    ) == pytest.approx([x + border, y + border], abs=2.5)


def test_every_file_that_pydicom_ships_gets_an_answer(screen):
    folders = sample("CT_small.dcm").parents[1], sample("RG1_UNCR.dcm").parent
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    statuses = {path: screen(path.read_bytes()).status_code for path in files}
    assert len(files) > 200
    assert set(statuses.values()) <= {200, 400, 413, 415, 422}
    assert {path.name[:3] for path, status in statuses.items() if status == 200} == {"RG1"}


def test_mutated_files_never_fail_the_service(server):
    assert set(fuzz(server.url, count=300)) <= {200, 400, 413, 415, 422}
