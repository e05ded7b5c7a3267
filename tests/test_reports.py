import json
import re
import subprocess
from io import BytesIO

import cv2
import highdicom as hd
import numpy as np
import pydicom
import pytest
from fhir.resources.R4B.bundle import Bundle

from benchmarks.films import dicom, picture, sample
from cxr_screen import NOTICE
from tests.conftest import program
from tests.forms import FILM, GREY, PLAIN, form

NAME = "Yamada^Tarou=山田^太郎=やまだ^たろう"
SOURCES = {
    "spaced": lambda: dicom(FILM, PixelSpacing=[0.4, 0.4]),
    "no spacing": lambda: sample("RG1_J2KR.dcm").read_bytes(),
    "private class": lambda: dicom(FILM, SOPClassUID="1.2.392.200036.9125.1.1.2"),
    "no patient": lambda: form("no patient"),
    "no preamble": lambda: form("no preamble, implicit"),
    "old dates": lambda: dicom(FILM, StudyDate="1995.07.20", StudyTime="11:22:07", PatientSex="U"),
}


def read(reply):
    return pydicom.dcmread(BytesIO(reply.raise_for_status().content))


def validator_errors(file, folder):
    (folder / "object.dcm").write_bytes(file)
    printed = subprocess.run(
        [program("dciodvfy"), folder / "object.dcm"], capture_output=True, text=True
    ).stderr
    assert re.search("ComprehensiveSR|SCImage", printed)
    return [line for line in printed.splitlines() if line.startswith("Error")]


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("task", "kind"), [("cardiomegaly", "sr"), ("cardiomegaly", "sc"), ("covid", "sr")]
)
def test_dciodvfy_finds_no_error(source, task, kind, screen, tmp_path):
    assert (
        validator_errors(
            screen(SOURCES[source](), task, format=kind).raise_for_status().content, tmp_path
        )
        == []
    )


def test_the_sr_holds_the_measurements_and_their_lines(screen):
    source = SOURCES["spaced"]()
    result, report = (
        screen(source).json(),
        hd.sr.srread(BytesIO(screen(source, format="sr").content)),
    )
    (group,) = report.content.get_image_measurement_groups()
    found = {measurement.name.value: measurement for measurement in group.get_measurements()}
    assert found["CTR"].value == result["ctr"]["value"]
    for code, line in (
        ("HEART-WIDTH", result["ctr"]["heart"]),
        ("THORAX-WIDTH", result["ctr"]["thorax"]),
    ):
        assert (found[code].value, found[code].unit.value) == (line["mm"], "mm")
        assert found[code].referenced_coordinates[0].value == pytest.approx(
            np.array([line["start"], line["end"]])
        )
    assert (report.VerificationFlag, report.ContentTemplateSequence[0].TemplateIdentifier) == (
        "UNVERIFIED",
        "1500",
    )
    assert result["model_version"] in report.ContributingEquipmentSequence[0].SoftwareVersions


@pytest.mark.parametrize("kind", ["sr", "sc"])
@pytest.mark.parametrize(
    ("charset", "name"),
    [("ISO_IR 100", "Müller^Jörg"), (["", "ISO 2022 IR 87"], NAME), ("ISO_IR 192", NAME)],
)
def test_objects_join_the_study_and_copy_the_patient(kind, charset, name, screen):
    file = dicom(FILM, SpecificCharacterSet=charset, PatientName=name)
    source, made = pydicom.dcmread(BytesIO(file)), read(screen(file, format=kind))
    assert (str(made.PatientName), made.PatientID, made.StudyInstanceUID) == (
        name,
        source.PatientID,
        source.StudyInstanceUID,
    )
    assert made.SeriesInstanceUID != source.SeriesInstanceUID


def test_uids_repeat_on_a_retry_and_never_collide(screen):
    requests = [
        *(
            (PLAIN, task, {"format": kind})
            for task in ("cardiomegaly", "covid")
            for kind in ("sr", "sc")
        ),
        (PLAIN, "cardiomegaly", {"format": "sr", "view": "AP"}),
        (PLAIN, "cardiomegaly", {"format": "sc", "layer": "none"}),
        (dicom(FILM, SOPInstanceUID="1.2.3"), "cardiomegaly", {"format": "sr"}),
        (dicom(FILM[:, ::-1]), "cardiomegaly", {"format": "sr"}),
    ]
    first, again = (
        [read(screen(file, task, **query)).SOPInstanceUID for file, task, query in requests]
        for _ in range(2)
    )
    assert first == again
    assert len(set(first)) == len(requests)


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
@pytest.mark.parametrize("kind", ["sr", "sc", "fhir"])
def test_records_carry_the_notice_and_never_say_normal(task, kind, screen):
    content = screen(PLAIN, task, format=kind).content
    assert NOTICE.encode() in content
    assert b"normal" not in content.lower()


@pytest.mark.parametrize("kind", ["sr", "sc"])
def test_a_png_cannot_join_a_study(kind, screen):
    problem = screen(picture(GREY), format=kind).json()
    assert (problem["status"], problem["code"]) == (422, "needs_dicom")


@pytest.mark.parametrize("task", ["cardiomegaly", "covid"])
@pytest.mark.parametrize("source", [SOURCES["spaced"], lambda: picture(GREY)])
def test_fhir_is_valid_and_self_contained(task, source, screen):
    text = screen(source(), task, format="fhir").text
    bundle = Bundle.model_validate_json(text)
    report = bundle.entry[0].resource
    assert (report.get_resource_type(), report.status) == ("DiagnosticReport", "preliminary")
    assert {result.reference for result in report.result} < {
        entry.fullUrl for entry in bundle.entry
    }
    if task == "cardiomegaly":
        assert (
            json.loads(text)["entry"][2]["resource"]["valueQuantity"]["value"]
            == screen(source()).json()["ctr"]["value"]
        )


def test_the_overlay_draws_the_heart_line_where_the_json_puts_it(screen, plain):
    overlays = {
        layer: cv2.imdecode(
            np.frombuffer(screen(PLAIN, format="overlay", layer=layer).content, np.uint8),
            cv2.IMREAD_COLOR,
        )
        for layer in ("none", "regions", "activation")
    }
    x, y = (
        np.mean([plain["ctr"]["heart"]["start"], plain["ctr"]["heart"]["end"]], 0)
        * 1024
        / len(FILM)
    )
    blue, green, red = overlays["none"][int(y), int(x)].tolist()
    assert min(green, red) > blue + 100
    assert len({overlay.tobytes() for overlay in overlays.values()}) == 3
