import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_screen.findings.cardiomegaly.decision import Calibration, decide
from cxr_screen.settings import MODELS

CALIBRATION = Calibration(**json.loads((MODELS / "calibration.json").read_text())["cardiomegaly"])
ratios, probabilities = st.floats(0.2, 0.9), st.floats(0, 1)


@given(ratios, probabilities)
def test_the_class_never_contradicts_a_clear_pa_measurement(ctr, probability):
    class_, borderline = decide(ctr, probability, CALIBRATION.views["PA"])
    assert borderline == (0.5 < ctr <= 0.58)
    if not borderline:
        assert class_ == ("normal" if ctr <= 0.5 else "cardiomegaly")


@given(st.sampled_from(["PA", "AP"]), ratios, ratios, probabilities, probabilities)
def test_more_evidence_never_clears_a_film(view, ctr, other_ctr, probability, other_probability):
    scale = CALIBRATION.views[view]
    less, more = (
        decide(pick(ctr, other_ctr), pick(probability, other_probability), scale)[0]
        for pick in (min, max)
    )
    assert (less, more) != ("cardiomegaly", "normal")


def test_the_models_decide_between_the_limits():
    assert [decide(0.54, p, CALIBRATION.views["PA"])[0] for p in (0.01, 0.99)] == [
        "normal",
        "cardiomegaly",
    ]


def test_ap_limits_allow_for_magnification():
    assert np.less(CALIBRATION.views["PA"].band_limits, CALIBRATION.views["AP"].band_limits).all()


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


def test_real_laterals_are_refused(data, screen):
    from training.data import read_index

    laterals = [
        row
        for row in read_index(data, "not_frontal", "train", "val")
        if row["kind"] == "lateral_chest"
    ]
    assert {screen(row.path.read_bytes()).status_code for row in laterals} == {422}
