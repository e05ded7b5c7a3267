"""Reports where a reader drew the lines, and where the model could draw none."""

import json

import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from pydicom.sr.codedict import codes

from benchmarks.films import dicom
from tests.forms import FILM
from tests.records import (
    HEART,
    OBJECTS,
    groups,
    measured,
    read,
    resources,
    screened,
    validator_errors,
)

SPACED = dicom(FILM, PixelSpacing=[0.4, 0.4])
COLLIMATED = dicom(FILM[:, 130:-130], PixelSpacing=[0.4, 0.4])
WIDE_HEART = "260,710,790,715"
BOTH = {"heart": "210,710,600,710", "thorax": "0,780,660,780"}


def replaced_by(made):
    if made.Modality == "SR":
        (study,) = made.PredecessorDocumentsSequence
        (reference,) = study.ReferencedSeriesSequence[0].ReferencedSOPSequence
    else:
        (reference,) = made.ReferencedInstanceSequence
    assert reference.PurposeOfReferenceCodeSequence[0].CodeValue == codes.DCM.ReplacedReport.value
    return reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID


@pytest.mark.parametrize("route", ["/screen", "/screen/cardiomegaly"])
@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_says_so_and_names_the_one_that_it_replaces(kind, route, client, tmp_path):
    earlier, later = (
        client.post(route, content=SPACED, params={"format": kind, "view": "AP", **lines}).content
        for lines in ({}, {"heart": WIDE_HEART})
    )
    assert validator_errors(later, tmp_path) == []
    assert b"A user drew the heart line" in later
    assert b"A user drew" not in earlier
    earlier, later = read(earlier), read(later)
    assert replaced_by(later) == (earlier.SOPClassUID, earlier.SOPInstanceUID)
    assert later.SOPInstanceUID != earlier.SOPInstanceUID
    assert later.SeriesDescription.startswith("Cardiomegaly")
    assert "user's lines" in later.SeriesDescription


def test_the_sr_keeps_the_models_values_beside_the_users():
    corrected = screened(SPACED, HEART, heart=WIDE_HEART)
    found, own = measured(*groups(corrected)), measured(*groups(screened(SPACED, HEART)))
    assert found["CTR"].value == corrected.results["cardiomegaly"].ctr.value > own["CTR"].value
    for code in ("CTR", "HEART-WIDTH"):
        assert found[code].method == codes.SCT.Manual
        assert found[f"MODEL-{code}"].value == own[code].value
    assert found["THORAX-WIDTH"].method == codes.SCT.Automated
    assert "MODEL-THORAX-WIDTH" not in found
    assert np.array_equal(
        found["HEART-WIDTH"].referenced_coordinates[0].value, [[260, 710], [790, 715]]
    )


def test_fhir_keeps_the_models_value_and_names_the_report_that_it_replaces():
    corrected = screened(SPACED, HEART, heart=WIDE_HEART, thorax="50,780,840,780")
    Bundle.model_validate_json(corrected.report("fhir"))
    (report, *observations, _), earlier = resources(corrected), resources(screened(SPACED, HEART))
    found = {each["code"]["coding"][0]["code"]: each for each in observations}
    assert found["CTR"]["method"]["coding"][0]["code"] == codes.SCT.Manual.value
    assert found["MODEL-CTR"]["valueQuantity"] == earlier[2]["valueQuantity"]
    assert [report["extension"][0]["valueReference"]["identifier"]] == earlier[0]["identifier"]


def test_severity_borderline_view_and_spacing_are_codes():
    corrected = screened(SPACED, HEART, heart=WIDE_HEART, view="PA")
    (group,), result = groups(corrected), corrected.results["cardiomegaly"]
    facts = {fact.name.value: fact.value for fact in group.get_qualitative_evaluations()}
    assert facts["246112005"] == getattr(codes.SCT, result.level.title())
    assert facts["BORDERLINE"] == codes.SCT.No
    assert facts[codes.DCM.ImageView.value] == codes.SCT.PosteroAnterior
    assert facts["SPACING"].value == "PIXEL-SPACING"


def test_lines_change_no_report_of_a_finding_that_has_none():
    with_lines, without = screened(SPACED, heart=WIDE_HEART), screened(SPACED)
    for kind in (*OBJECTS, "fhir"):
        assert with_lines.only(["covid"]).report(kind) == without.only(["covid"]).report(kind)


def test_no_report_gives_a_ratio_whose_border_is_hidden(tmp_path):
    screening = screened(COLLIMATED, HEART)
    assert not screening.results["cardiomegaly"].ctr.measured
    assert measured(*groups(screening)) == {}
    assert "valueQuantity" not in json.dumps(resources(screening))
    for kind in ("sr", "sc", "gsps"):
        assert b"CTR 0" not in screening.report(kind)
        assert validator_errors(screening.report(kind), tmp_path) == []
    assert "GraphicObjectSequence" not in screening.to_dicom("gsps").GraphicAnnotationSequence[0]


def test_lines_that_settle_a_hidden_border_bring_out_no_guess_of_the_models(tmp_path):
    screening = screened(COLLIMATED, HEART, **BOTH)
    found = measured(*groups(screening))
    assert found["CTR"].value == pytest.approx(390 / 660, abs=0.005)
    assert not [code for code in found if code.startswith("MODEL")]
    for kind in OBJECTS:
        assert validator_errors(screening.report(kind), tmp_path) == []
