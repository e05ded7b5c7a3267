"""The DICOM objects and FHIR, read back by other people's software."""

import subprocess
from dataclasses import replace
from io import BytesIO

import cv2
import highdicom as hd
import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from pydicom.pixels import pack_bits
from pydicom.sr.codedict import codes

from benchmarks.films import dicom, picture, sample
from cxr_screen import NOTICE
from cxr_screen.errors import NoOutline
from cxr_screen.findings import FINDINGS
from cxr_screen.reports import segmentation
from cxr_screen.reports.structured_report import not_analysed_report
from tests.conftest import program
from tests.forms import FILM, GREY, PLAIN, form
from tests.records import HEART, OBJECTS, groups, measured, read, resources, screened
from tests.records import validator_errors as validator_errors


def item(**values):
    made = Dataset()
    made.update(values)
    return [made]


SPACED = dicom(FILM, PixelSpacing=[0.4, 0.4])
ORDERED = dicom(
    FILM,
    AccessionNumber="A77",
    IssuerOfAccessionNumberSequence=item(LocalNamespaceEntityID="RIS 1"),
    IssuerOfPatientID="NORTH",
    IssuerOfPatientIDQualifiersSequence=item(
        UniversalEntityID="1.2.3.4", UniversalEntityIDType="ISO"
    ),
    RequestAttributesSequence=item(RequestedProcedureID="RP1", ScheduledProcedureStepID="S1"),
    TimezoneOffsetFromUTC="+0100",
)
SOURCES = {
    "spaced": lambda: SPACED,
    "ordered": lambda: ORDERED,
    "no spacing": lambda: sample("RG1_J2KR.dcm").read_bytes(),
    "private class": lambda: dicom(FILM, SOPClassUID="1.2.392.200036.9125.1.1.2"),
    "no patient": lambda: form("no patient"),
    "no preamble": lambda: form("no preamble, implicit"),
    "colour": lambda: form("RGB"),
    "on its side": lambda: dicom(np.rot90(FILM[1:, 1:])),
    "old dates": lambda: dicom(FILM, StudyDate="1995.07.20", StudyTime="11:22:07", PatientSex="U"),
    "no dates": lambda: dicom(FILM, StudyDate=None, StudyTime=None),
}


def with_class(screening, **classes):
    results = {n: screening.results[n].model_copy(update={"class_": c}) for n, c in classes.items()}
    return replace(screening, results=results)


def coded(group):
    return {fact.name.value: fact.value.value for fact in group.get_qualitative_evaluations()}


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("source", SOURCES)
def test_dciodvfy_passes_the_objects_of_any_source(source, tmp_path):
    screening = screened(SOURCES[source]())
    for kind in OBJECTS:
        assert validator_errors(screening.report(kind), tmp_path) == [], kind


@pytest.mark.parametrize("age", [None, 4])
@pytest.mark.parametrize("findings", [*((name,) for name in FINDINGS), tuple(FINDINGS)])
def test_dciodvfy_passes_each_finding_definite_or_not(findings, age, tmp_path):
    screening = screened(SPACED, findings, age=age)
    assert {r.class_ == "indeterminate" for r in screening.results.values()} == {age == 4}
    for kind in OBJECTS:
        assert validator_errors(screening.report(kind), tmp_path) == [], kind


def test_a_film_that_was_not_analysed_gets_a_valid_report_that_says_so(tmp_path):
    file = not_analysed_report(screened(ORDERED).film.header, HEART, "It is cut off.", "1")
    assert validator_errors(file, tmp_path) == []
    assert read(file).SeriesDescription.startswith("Not analysed")
    (group,) = hd.sr.srread(BytesIO(file)).content.get_image_measurement_groups()
    assert coded(group) == {"8186001": codes.SCT.Undetermined.value}


@pytest.mark.parametrize(("tool", "kind"), [("dsrdump", "sr"), ("dcmpschk", "gsps")])
def test_dcmtk_reads_them(tool, kind, tmp_path):
    (tmp_path / "a.dcm").write_bytes(screened(ORDERED).report(kind))
    done = subprocess.run([program(tool), tmp_path / "a.dcm"], capture_output=True, text=True)
    assert done.returncode == 0
    assert not [line for line in done.stderr.splitlines() if line.startswith(("E:", "F:"))]


def test_the_sr_holds_the_measurements_and_their_lines():
    screening = screened(SPACED, HEART)
    result, report = screening.results["cardiomegaly"], screening.to_dicom()
    found = measured(*groups(screening))
    assert found["CTR"].value == result.ctr.value
    assert found["PROBABILITY"].value == found["122157"].value == result.probability
    for code, line in (("HEART-WIDTH", result.ctr.heart), ("THORAX-WIDTH", result.ctr.thorax)):
        assert (found[code].value, found[code].unit.value) == (line.mm, "mm")
        drawn = found[code].referenced_coordinates[0].value
        assert drawn == pytest.approx(np.array([line.start, line.end]))
    assert report.VerificationFlag == "UNVERIFIED"
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert result.model_version in report.ContributingEquipmentSequence[0].SoftwareVersions


@pytest.mark.parametrize(
    ("class_", "presence", "description"),
    [
        ("cardiomegaly", codes.SCT.Present, "Cardiomegaly"),
        ("normal", codes.SCT.Absent, "No cardiomegaly"),
        ("indeterminate", codes.SCT.Undetermined, "Cardiomegaly: Indeterminate"),
    ],
)
def test_the_class_is_a_standard_code_and_shows_in_a_study_list(class_, presence, description):
    screening = with_class(screened(SPACED), cardiomegaly=class_)
    (group,), components = groups(screening), resources(screening)[1]["component"]
    assert coded(group)["8186001"] == presence.value
    assert coded(group)["MAGNIFICATION"] == "UNCORRECTED"
    assert coded(group) == {
        part["code"]["coding"][0]["code"]: part["valueCodeableConcept"]["coding"][0]["code"]
        for part in components
        if "valueCodeableConcept" in part
    }
    assert ("PROBABILITY" in measured(group)) == (class_ != "indeterminate")
    for kind in OBJECTS:
        assert screening.to_dicom(kind).SeriesDescription.startswith(description)


@given(st.tuples(*(st.sampled_from(list(finding.answers)) for finding in FINDINGS.values())))
def test_a_description_of_several_findings_fits_and_hides_none(classes):
    screening = with_class(screened(SPACED), **dict(zip(FINDINGS, classes, strict=True)))
    words = screening.to_dicom().SeriesDescription
    assert len(words) <= 64
    assert words.endswith("(research)")
    assert ("indeterminate" in words.lower()) == ("indeterminate" in classes)
    assert words.startswith("None of") == (set(classes) == {"normal"})
    for finding, class_ in zip(FINDINGS.values(), classes, strict=True):
        assert class_ != finding.positive or finding.present.meaning in words


def test_the_sr_names_the_order():
    report = screened(ORDERED).to_dicom()
    (request,) = report.ReferencedRequestSequence
    assert (request.RequestedProcedureID, request.AccessionNumber) == ("RP1", "A77")
    for holder in (report, request):
        assert holder.IssuerOfAccessionNumberSequence[0].LocalNamespaceEntityID == "RIS 1"


def test_fhir_names_the_patient_the_order_and_the_time():
    for resource in resources(screened(ORDERED))[:-1]:
        patient, order = resource["subject"]["identifier"], resource["basedOn"][0]["identifier"]
        assert (patient["system"], patient["value"]) == ("urn:oid:1.2.3.4", "TEST-1")
        assert (order["system"], order["value"]) == ("urn:cxr-screen:issuer:RIS%201", "A77")
        assert (patient["assigner"], order["assigner"]) == (
            {"display": "NORTH"},
            {"display": "RIS 1"},
        )
        assert resource["effectiveDateTime"] == "2024-01-01T12:00:00+01:00"
    assert resources(screened(SPACED))[0]["effectiveDateTime"] == "2024-01-01"  # in no known zone


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("source", [*SOURCES, "picture"])
def test_fhir_is_valid_and_self_contained(source):
    screening = screened(SOURCES.get(source, lambda: picture(GREY))())
    bundle = Bundle.model_validate_json(screening.report("fhir"))
    report = bundle.entry[0].resource
    assert (report.get_resource_type(), report.status) == ("DiagnosticReport", "preliminary")
    assert {result.reference for result in report.result} < {e.fullUrl for e in bundle.entry}
    ctr = screening.results["cardiomegaly"].ctr.value
    assert resources(screening)[2]["valueQuantity"]["value"] == ctr


@pytest.mark.parametrize("source", ["spaced", "on its side"])
def test_the_segmentation_holds_the_masks_on_the_sources_pixels(source):
    screening = screened(SOURCES[source](), HEART)
    made = hd.seg.segread(BytesIO(screening.report("seg")))
    uid = screening.film.header.source.sop_instance_uid
    (frames,) = made.get_pixels_by_source_instance([uid])
    labels = [segment.SegmentLabel for segment in made.SegmentSequence]
    assert sorted(labels) == ["heart", "left lung", "right lung"]
    for index, label in enumerate(labels):
        assert frames[..., index].any()
        assert np.array_equal(frames[..., index], screening.masks[label])


@given(st.integers(3, 20), st.integers(3, 20), st.integers(1, 4))
def test_frames_are_packed_as_pydicom_packs_them(rows, columns, count):
    frames = np.random.default_rng(rows).random((count, rows, columns)) < 0.5
    assert segmentation._packed(frames) == pack_bits(frames.astype(np.uint8), pad=False)


def test_no_segmentation_is_made_of_no_outline(monkeypatch):
    monkeypatch.setattr(FINDINGS["cardiomegaly"], "masks", lambda _: ())
    with pytest.raises(NoOutline):
        screened(SPACED, HEART).report("seg")


def test_the_presentation_state_puts_the_lines_on_the_source():
    screening = screened(SPACED, HEART)
    state, ctr = screening.to_dicom("gsps"), screening.results["cardiomegaly"].ctr
    (image,) = state.ReferencedSeriesSequence[0].ReferencedImageSequence
    assert image.ReferencedSOPInstanceUID == read(SPACED).SOPInstanceUID
    lines = state.GraphicAnnotationSequence[0]
    drawn = zip(lines.GraphicObjectSequence, lines.TextObjectSequence, strict=True)
    for (graphic, label), line in zip(drawn, (ctr.heart, ctr.thorax), strict=True):
        assert graphic.GraphicData == pytest.approx([*line.start, *line.end])
        assert f"{line.mm:.0f} mm" in label.UnformattedTextValue


@pytest.mark.parametrize("name", ["15 bits", "MONOCHROME1", "rescale and window", "VOI LUT", None])
def test_the_presentation_state_shows_the_film_as_it_should_look(name, tmp_path):
    file = form(name) if name else dicom(4095 - FILM)  # a negative that does not say so
    (tmp_path / "film").write_bytes(file)
    (tmp_path / "state").write_bytes(screened(file, HEART).report("gsps"))
    command = [program("dcmp2pgm"), "-p", "state", "film", "shown.pgm"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    shown = cv2.imread(tmp_path / "shown.pgm", cv2.IMREAD_GRAYSCALE)
    assert np.corrcoef(shown.ravel(), FILM.ravel())[0, 1] > 0.98
    assert shown.std() > 30


@pytest.mark.parametrize("name", FINDINGS)
@pytest.mark.parametrize("kind", [*OBJECTS, "fhir"])
def test_records_carry_the_notice_and_the_summary_and_never_say_normal(name, kind):
    screening = screened(PLAIN).only([name])
    words = screening.report(kind).decode("latin-1")
    if kind == "gsps":
        rows = screening.to_dicom(kind).GraphicAnnotationSequence[-1].TextObjectSequence
        words = " ".join(row.UnformattedTextValue for row in rows)
    assert NOTICE in words
    assert screening.results[name].summary in words
    assert "normal" not in words.lower()


@pytest.mark.parametrize("kind", OBJECTS)
def test_a_png_cannot_join_a_study(kind, screen):
    problem = screen(picture(GREY), format=kind).json()
    assert (problem["status"], problem["code"]) == (422, "needs_dicom")
