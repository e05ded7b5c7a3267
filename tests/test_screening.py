"""Believable answers: one rule, films put right, and what cannot be seen."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.films import dicom, picture
from cxr_screen.findings.cardiomegaly.scale import Calibration
from cxr_screen.settings import MODELS
from tests.forms import FILM, GREY, PLAIN

CALIBRATION = Calibration(**json.loads((MODELS / "calibration.json").read_text())["cardiomegaly"])
HEIGHT, WIDTH = GREY.shape
ratios, views = st.floats(0.2, 0.9), st.sampled_from(["PA", "AP"])
members = st.fixed_dictionaries({name: st.floats(-50, 50) for name in CALIBRATION.opinion.weights})


@pytest.fixture(scope="module")
def findings(client):
    def post(pixels, **params):
        data = pixels if isinstance(pixels, bytes) else picture(pixels)
        return (
            client.post("/screen", content=data, params=params)
            .raise_for_status()
            .json()["findings"]
        )

    return post


def codes(result):
    return {caveat["code"] for caveat in result["warnings"]}


def ends(line):
    return np.array([line["start"], line["end"]])


def line_of(ratio, thorax):
    middle, half = ends(thorax).mean(0), np.diff(ends(thorax), axis=0)[0] * ratio / 2
    return ",".join(map(str, [*(middle - half), *(middle + half)]))


def whited_out(outlines, lung):
    mask = cv2.fillPoly(np.zeros_like(GREY), [np.int32(outlines[f"{lung} lung"])], 1)
    cover = cv2.blur(cv2.dilate(mask, np.ones((15, 15))).astype(float), (15, 15))
    return (GREY + (np.percentile(GREY, 85) - GREY) * cover).astype(np.uint8)


@given(views, ratios, ratios, members)
def test_the_probability_rises_with_the_ctr(view, one, other, features):
    opinion = CALIBRATION.opinion_of(features)
    less, more = (CALIBRATION.probability(ctr, opinion, view) for ctr in sorted([one, other]))
    assert less <= more


@given(views, members)
def test_no_network_overrules_a_clear_measurement(view, features):
    opinion, limits = CALIBRATION.opinion_of(features), CALIBRATION.views[view].band_limits
    small, huge = (CALIBRATION.probability(c, opinion, view) for c in (limits[1] - 0.01, limits[3]))
    assert small < CALIBRATION.threshold <= huge


def test_ap_limits_allow_for_magnification():
    assert np.less(CALIBRATION.views["PA"].band_limits, CALIBRATION.views["AP"].band_limits).all()


def test_class_borderline_and_summary_follow_one_rule(screen, plain):
    results = [
        screen(PLAIN, view="PA", heart=line_of(ratio, plain["ctr"]["thorax"])).json()
        for ratio in np.arange(0.45, 0.69, 0.01)
    ]
    positive = [result["class"] == "cardiomegaly" for result in results]
    assert positive == sorted(positive) == [r["probability"] >= r["threshold"] for r in results]
    first = positive.index(True)
    assert [result["borderline"] for result in results[first - 1 : first + 1]] == [True, True]
    assert not any(result["borderline"] for result in results[: first - 3] + results[first + 3 :])
    for result in results:
        disagrees = result["class"] == "normal" and result["ctr"]["band"] not in ("small", "normal")
        assert ("above the usual limit" in result["summary"]) == disagrees


def test_the_interval_widens_as_the_lungs_cloud_over(screen):
    outlines = screen(PLAIN, outlines="true").json()["outlines"]
    airless = np.maximum(whited_out(outlines, "right"), whited_out(outlines, "left"))
    films = (cv2.addWeighted(airless, haze, GREY, 1 - haze, 0) for haze in (0, 0.4, 0.7))
    clear, hazy, dense = (np.ptp(screen(picture(f)).json()["ctr"]["interval"]) for f in films)
    assert clear < hazy < dense


def test_every_findings_regions_add_up(findings):
    results = findings(PLAIN)
    assert list(results) == ["cardiomegaly", "covid", "effusion"]
    for result in results.values():
        model, parts = result["models"]["mi_cnn"], [r["contribution"] for r in result["regions"]]
        assert len(parts) == 16
        assert sum(parts) + model["bias"] == pytest.approx(model["logit"], abs=1e-3)
        assert (result["class"] != "normal") == (result["probability"] >= result["threshold"])


def test_a_mirrored_film_gets_the_same_answers(findings):
    before, after = findings(GREY), findings(GREY[:, ::-1])
    for name, result in after.items():
        assert result["probability"] == pytest.approx(before[name]["probability"], abs=0.03)
        assert codes(result) - codes(before[name]) == {"mirrored"}
    heart, mirrored = (ends(each["cardiomegaly"]["ctr"]["heart"]) for each in (before, after))
    assert mirrored * (-1, 1) + (WIDTH, 0) == pytest.approx(heart, abs=WIDTH / 100)
    assert after["cardiomegaly"]["orientation"]["mirrored"]


@pytest.mark.parametrize("degrees", [-24, -10, 10, 24])
def test_tilt_is_undone(degrees, screen, plain):
    room = np.pad(GREY, 200)
    turn = cv2.getRotationMatrix2D((WIDTH / 2 + 200, HEIGHT / 2 + 200), degrees, 1)
    result = screen(picture(cv2.warpAffine(room, turn, room.shape[::-1]))).json()
    assert "tilted" in codes(result)
    assert result["ctr"]["value"] == pytest.approx(plain["ctr"]["value"], abs=0.015)
    assert result["orientation"]["rotation"] == pytest.approx(degrees, abs=4)
    back = cv2.transform(ends(result["ctr"]["heart"])[None], cv2.invertAffineTransform(turn))[0]
    assert back[:, 0] - 200 == pytest.approx(ends(plain["ctr"]["heart"])[:, 0], abs=WIDTH / 50)


@pytest.mark.parametrize("shade", [25, 225])
def test_a_scattered_rim_round_a_small_field_is_trimmed(shade, screen, plain):
    rim = np.random.default_rng(0).normal(shade, 6, (HEIGHT * 5 // 2, WIDTH * 5 // 2))
    rim += np.linspace(-12, 12, rim.shape[1])
    rim[500 : 500 + HEIGHT, 800 : 800 + WIDTH] = GREY
    result = screen(picture(rim.clip(0, 255).astype(np.uint8))).json()
    assert result["class"] == plain["class"]
    assert result["ctr"]["value"] == pytest.approx(plain["ctr"]["value"], abs=0.015)


@pytest.mark.parametrize("join", [np.hstack, np.vstack])
def test_two_films_in_one_picture_are_refused(join, screen):
    assert screen(picture(join([GREY, GREY]))).json()["code"] == "not_frontal_chest"


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_white_out_leaves_every_finding_open(side, findings, screen, plain):
    film = whited_out(screen(PLAIN, outlines=True).json()["outlines"], side)
    results = findings(film)
    for result in results.values():
        assert result["class"] == "indeterminate"
        assert f"{side} lung is whited out" in result["reason"]
    ctr = results["cardiomegaly"]["ctr"]
    assert (ctr["band"], ctr["measured"]) == (None, False)
    assert np.ptp(ctr["interval"]) > 1.5 * np.ptp(plain["ctr"]["interval"])
    assert "CTR" not in screen(picture(film), format="fhir").text


@pytest.mark.parametrize("blade", [True, False])
@pytest.mark.parametrize("side", ["right", "left"])
def test_a_wall_that_is_cut_off_leaves_every_finding_open(side, blade, findings, plain):
    left, right = ends(plain["ctr"]["thorax"])[:, 0]
    columns, depth = np.arange(WIDTH), (right - left) * 0.08
    kept = columns > left + depth if side == "right" else columns < right - depth
    for result in findings(GREY * kept if blade else GREY[:, kept]).values():
        assert result["class"] == "indeterminate"
        assert f"{side} chest wall is collimated off or out of frame" in result["reason"]
        assert "border_cut_off" in codes(result)


def test_a_readers_lines_settle_a_hidden_border(screen, plain):
    film = picture(whited_out(screen(PLAIN, outlines=True).json()["outlines"], "left"))
    thorax = plain["ctr"]["thorax"]
    result = screen(film, view="PA", heart=line_of(0.68, thorax), thorax=line_of(1, thorax)).json()
    ctr = result["ctr"]
    assert (result["class"], result["level"], result["reason"]) == ("cardiomegaly", "severe", None)
    assert (ctr["value"], ctr["source"], ctr["measured"]) == (0.68, "user", True)
    assert ctr["model_value"] == screen(film).json()["ctr"]["value"]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ({"heart": "100,500,800,500", "thorax": "200,500,700,500"}, "longer than the heart"),
        ({"heart": f"300,500,{WIDTH + 1},500"}, "off the film"),
        ({"thorax": "-1,500,800,500"}, "off the film"),
        ({"heart": "300,200,300,500"}, "across the chest"),
        ({"heart": "300,500,300,500"}, "across the chest"),
        ({"heart": "300,500,310,500"}, "no heart has"),
        ({"heart": "300,500,600"}, "four numbers"),
        ({"heart": "300,500,nan,500"}, "four numbers"),
    ],
)
def test_lines_that_cannot_be_right_are_refused(lines, cause, screen):
    reply = screen(PLAIN, **lines)
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid_request")
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize(("thorax_mm", "believed"), [(133, False), (300, True), (900, False)])
def test_no_millimetres_that_cannot_be_true(thorax_mm, believed, screen, plain):
    spacing = round(thorax_mm / np.ptp(ends(plain["ctr"]["thorax"])[:, 0]), 4)
    result = screen(dicom(FILM, PixelSpacing=[spacing] * 2)).json()
    assert result["ctr"]["thorax"]["mm"] == (pytest.approx(300, rel=0.01) if believed else None)
    assert ("spacing_set_aside" in codes(result)) != believed


def test_young_children_are_recognised_unless_an_age_is_given(data, screen):
    from training.data import read_index

    films = [row.path.read_bytes() for row in read_index(data, "children", "val")]
    young = [film for film in films if "child" in codes(screen(film).json())]
    assert len(young) >= 0.9 * len(films)
    assert screen(young[0]).json()["class"] == "indeterminate"
    assert "child" not in codes(screen(young[0], age=40).json())


def test_full_size_films_get_their_reported_class(data, screen):
    agreed = [
        (screen(path.read_bytes()).raise_for_status().json()["class"] == "cardiomegaly")
        == ("cardiomegaly" in path.name)
        for path in data.glob("samples/*.png")
    ]
    assert len(agreed) == 12
    assert sum(agreed) >= 9


@pytest.mark.parametrize("name", ["fuji_cr_no_preamble.dcm", "secondary_capture_jpeg.dcm"])
@pytest.mark.parametrize("reply_format", ["json", "sr", "sc", "fhir"])
def test_real_dicoms(name, reply_format, data, screen):
    assert screen((data / "samples" / name).read_bytes(), format=reply_format).status_code == 200


def test_the_ctr_stays_close_to_drawn_outlines(data, screen):
    from training.data import read_index

    rows = read_index(data, "outlines", "val")
    errors = [
        screen(row.path.read_bytes()).json()["ctr"]["value"] - float(row["ctr"]) for row in rows
    ]
    assert np.abs(errors).mean() < 0.015


def test_real_laterals_and_coronal_slices_are_refused(data, screen):
    from training.data import read_index

    laterals = [
        row
        for row in read_index(data, "not_frontal", "train", "val")
        if row["kind"] in ("lateral_chest", "ct_chest_coronal")
    ]
    assert {screen(row.path.read_bytes()).status_code for row in laterals} == {422}
