import io
import json
import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cxr_screen
from benchmarks.films import chest, dicom, eight_bit, picture
from tests.test_cli import command

PIXELS = chest(460)
FILM, PNG = dicom(PIXELS), picture(eight_bit(PIXELS))
THORAX = "30,340,430,340"


def heart(ratio):
    return f"100,300,{100 + 400 * ratio},300"


def drawn(before, after):
    lines = {"prior_heart": heart(before), "file_heart": heart(after)}
    return lines | {"prior_thorax": THORAX, "file_thorax": THORAX}


@pytest.fixture(scope="module")
def compare(client):
    return lambda prior, film, **query: client.post(
        "/compare", files={"prior": prior, "file": film}, params=query
    )


@pytest.fixture(scope="module")
def screener():
    with cxr_screen.Screener("cpu", workers=1) as started:
        yield started


@pytest.fixture(scope="module")
def screening(screener):
    return screener.screen(FILM, "cardiomegaly", preview=False)


def test_one_film_twice_is_unchanged_and_carries_both_results(compare, screen, screener):
    answer, reach = compare(FILM, FILM).json(), screener.repeat_reach["PA"]
    assert answer["prior"] == answer["current"] == screen(FILM).json()
    assert (answer["trend"], answer["change"], answer["reason"]) == ("unchanged", 0, None)
    assert answer["interval"] == pytest.approx([-reach, reach], abs=1e-4)
    assert (answer["change_mm"], answer["warnings"]) == (None, [])
    assert "TEST-1" not in json.dumps(answer)


@pytest.mark.parametrize(
    ("before", "after", "trend"),
    [(0.45, 0.65, "larger"), (0.65, 0.45, "smaller"), (0.49, 0.51, "unchanged")],
)
def test_the_change_is_the_current_film_less_the_prior(before, after, trend, compare):
    answer = compare(FILM, FILM, spacing=0.8, **drawn(before, after)).json()
    assert answer["trend"] == trend
    assert answer["change"] == pytest.approx(after - before, abs=2e-4)
    assert answer["change_mm"] == pytest.approx((after - before) * 400 * 0.8, abs=0.1)


@given(st.integers(3000, 8000), st.integers(3000, 8000), st.integers(1, 2000))
def test_a_trend_is_called_exactly_when_the_interval_excludes_zero(screening, first, second, reach):
    def measuring(value):
        result = screening.findings["cardiomegaly"]
        ctr = result.ctr.model_copy(update={"value": value / 1e4})
        return replace(screening, results={"cardiomegaly": result.model_copy(update={"ctr": ctr})})

    for other in (second, first + reach, first + reach + 1):
        films, reaches = (measuring(first), measuring(other)), {"PA": reach / 1e4}
        forth, back = (cxr_screen.Comparison.of(*pair, reaches) for pair in (films, films[::-1]))
        expected = {"larger": other - first > reach, "smaller": first - other > reach}
        assert {trend: forth.trend == trend for trend in expected} == expected
        assert back.interval == (-forth.interval[1], -forth.interval[0])


@pytest.mark.parametrize(
    ("prior", "query", "reason"),
    [
        (dicom(PIXELS, ViewPosition="AP"), {}, "prior film is AP and the current one is PA"),
        (FILM, {"view": "PA", "file_view": "AP"}, "prior film is PA and the current one is AP"),
        (dicom(PIXELS, PatientID="TEST-2"), {}, "different Patient IDs"),
        (dicom(PIXELS[:, 60:]), {}, "prior film is indeterminate"),
        (FILM, {"file_age": 5}, "current film is indeterminate: the patient is under 12"),
    ],
    ids=["views", "overridden", "patients", "cut", "child"],
)
def test_films_that_cannot_be_compared_get_a_reason_and_no_figure(prior, query, reason, compare):
    answer = compare(prior, FILM, **query).json()
    assert answer["trend"] == "not_comparable"
    assert reason in answer["reason"]
    assert answer["change"] is answer["interval"] is answer["change_mm"] is None
    assert "TEST-" not in json.dumps(answer)


def test_models_with_no_fitted_interval_compare_nothing(screening):
    assert cxr_screen.Comparison.of(screening, screening, {"AP": 0.1}).trend == "not_comparable"


@pytest.mark.parametrize(
    ("prior", "query", "code"),
    [
        (PNG, {"view": "PA"}, "patient_unchecked"),
        (dicom(PIXELS, PatientID=""), {}, "patient_unchecked"),
        (dicom(PIXELS, StudyDate="20250101"), {}, "prior_is_later"),
        (dicom(PIXELS, PixelSpacing=[0.8, 0.8]), {"file_spacing": 0.8}, "spacing_differs"),
    ],
    ids=["picture", "no id", "dates", "spacing"],
)
def test_a_doubt_about_the_pair_is_a_warning(prior, query, code, compare):
    answer = compare(prior, FILM, **query).json()
    assert (answer["trend"], [w["code"] for w in answer["warnings"]]) == ("unchanged", [code])


def test_a_refusal_names_its_film(compare, client):
    for reply, status, words in [
        (compare(b"%PDF-1.4", FILM), 415, "The prior film was refused. The file is a PDF"),
        (compare(FILM, b""), 400, "The current film was refused. The file is empty"),
        (compare(FILM, FILM, file_heart="0,0,9999,0"), 400, "The current film was refused"),
        (compare(FILM, FILM, heart=heart(0.5)), 400, "`heart`: no such option"),
        (compare(FILM, FILM, prior_view="lateral"), 400, "`prior_view`"),
        (compare(FILM, FILM, format="sr"), 400, "`format`"),
        (client.post("/compare", files={"file": FILM}), 400, "one field named `prior`"),
        (client.post("/compare", content=FILM), 400, "prior, file"),
    ]:
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text


def test_the_overlay_shows_both_films_side_by_side(compare, screen, client):
    files = {"prior": FILM, "file": picture(eight_bit(PIXELS[:420]))}
    drawing = compare(*files.values(), format="overlay").raise_for_status().content
    assert client.post("/compare/overlay", files=files).content == drawing
    assert client.post("/compare", files=files, headers={"Accept": "image/png"}).content == drawing
    both = Image.open(io.BytesIO(drawing))
    for film, side in zip(files.values(), (0, 1), strict=True):
        alone = Image.open(io.BytesIO(screen(film, format="overlay", layer="none").content))
        left = side * (both.width - alone.width)
        assert alone.tobytes() in both.crop((left, 0, left + alone.width, both.height)).tobytes()


def test_the_library_gives_the_services_answer(screener, compare):
    comparison = pickle.loads(
        pickle.dumps(screener.compare(FILM, io.BytesIO(FILM), **drawn(0.4, 0.6)))
    )
    assert comparison.to_dict() == compare(FILM, FILM, **drawn(0.4, 0.6)).json()
    assert comparison.overlay().width > comparison.overlay().height
    with pytest.raises(cxr_screen.InvalidRequest, match="preview=False"):
        screener.compare(FILM, FILM, preview=False).overlay()
    with pytest.raises(cxr_screen.UnreadableImage, match="The prior film"):
        screener.compare("no-such-film.dcm", FILM)


def test_the_command_gives_the_services_answer(tmp_path, compare):
    (tmp_path / "a.dcm").write_bytes(FILM)
    (tmp_path / "b.png").write_bytes(PNG)
    films = ("compare", "a.dcm", "b.png")
    done = command(*films, "--file-view", "PA", "--overlay", "both.png", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == compare(FILM, PNG, file_view="PA").json()
    assert Image.open(tmp_path / "both.png").format == "PNG"
    assert command(*films, "--overlay", "b.png", cwd=tmp_path).returncode == 2
    assert (tmp_path / "b.png").read_bytes() == PNG
    refused = command("compare", "a.dcm", "gone.png", cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "The current film was refused" in refused.stderr
