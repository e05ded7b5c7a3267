"""Whose a result is, and its own name: same input, same bytes; different content, different UID."""

from dataclasses import replace

import pytest

from benchmarks.films import dicom
from tests.forms import FILM, PLAIN, form
from tests.records import HEART, OBJECTS, read, resources, screened, validator_errors

NAME = "Yamada^Tarou=山田^太郎=やまだ^たろう"
CORRECTED = {
    "PatientID": "TEST-2",
    "PatientName": "Other^Name",
    "PatientBirthDate": "19610101",
    "PatientSex": "F",
    "IssuerOfPatientID": "NORTH",
    "AccessionNumber": "A1",
    "StudyInstanceUID": "1.2.3",
    "SOPInstanceUID": "1.2.4",
    "StudyDate": "20240102",
    "StudyDescription": "Chest",
}


def own_uid(screening, kind):
    if kind == "fhir":
        return resources(screening)[0]["id"]
    return screening.to_dicom(kind).SOPInstanceUID


@pytest.mark.parametrize("kind", [*OBJECTS, "fhir", "overlay"])
def test_a_retry_gives_the_same_bytes(kind, screen):
    first, *others = (screen(PLAIN, format=kind).raise_for_status().content for _ in range(3))
    assert others == [first, first]


def test_a_colour_profile_holds_no_time_of_making():
    profile = screened(form("RGB"), HEART).to_dicom("gsps").ICCProfile
    assert profile[24:36].hex(" ", 2) == "07d0 0001 0001 0000 0000 0000"


@pytest.mark.parametrize("kind", OBJECTS)
def test_the_only_dates_are_the_films(kind):
    made = screened(PLAIN).to_dicom(kind)
    stamps = {str(e.value) for e in made.iterall() if e.VR in ("DA", "TM", "DT")}
    assert stamps == {"19600101", "20240101", "120000"}


@pytest.mark.parametrize("kind", [*OBJECTS, "fhir"])
def test_whatever_changes_the_content_changes_the_uid(kind):
    plain = screened(PLAIN, HEART)
    result = plain.results["cardiomegaly"]
    other_class = result.model_copy(update={"class_": "indeterminate"})  # as a threshold may
    variants = [
        plain,
        *(screened(dicom(FILM, **{key: value}), HEART) for key, value in CORRECTED.items()),
        screened(dicom(FILM[8:]), HEART),
        screened(PLAIN, HEART, view="AP"),
        screened(PLAIN, HEART, spacing=0.4),
        screened(PLAIN, ("covid",)),
        screened(PLAIN),
        replace(plain, results={"cardiomegaly": other_class}),
        replace(plain, model_version="another"),
    ]
    assert len({own_uid(variant, kind) for variant in variants}) == len(variants)


def test_no_two_objects_of_a_film_share_a_uid_or_a_series():
    screening = screened(PLAIN)
    made = [*map(screening.to_dicom, OBJECTS), screening.to_dicom("sc", layer="none"), read(PLAIN)]
    uids = [uid for each in made for uid in (each.SOPInstanceUID, each.SeriesInstanceUID)]
    assert len(set(uids)) == len(uids)
    assert [each.SeriesNumber for each in made[:4]] == [9001, 9002, 9003, 9004]


@pytest.mark.parametrize(
    ("charset", "name"),
    [("ISO_IR 100", "Müller^Jörg"), (["", "ISO 2022 IR 87"], NAME), ("ISO_IR 192", NAME)],
)
def test_objects_join_the_study_and_copy_the_patient(charset, name):
    file = dicom(FILM, SpecificCharacterSet=charset, PatientName=name)
    for made in map(screened(file).to_dicom, OBJECTS):
        assert (str(made.PatientName), made.PatientID) == (name, "TEST-1")
        assert made.StudyInstanceUID == read(file).StudyInstanceUID


@pytest.mark.parametrize("charset", ["ISO_IR 192", None])
def test_an_id_in_the_wrong_character_set_survives_byte_for_byte(charset):
    file = dicom(FILM, SpecificCharacterSet=charset, PatientID="#12").replace(
        b"#12 ", b"\xc512 ", 1
    )
    screening = screened(file)
    for made in map(screening.to_dicom, OBJECTS):
        assert made.get_item("PatientID").value == b"\xc512 "
        assert made.get("SpecificCharacterSet") == charset
    assert resources(screening)[0]["subject"]["identifier"]["value"] == "Å12"


@pytest.mark.parametrize("level", ["SOPInstance", "SOPClass", "SeriesInstance", "StudyInstance"])
def test_a_backslash_in_a_uid_still_gives_valid_objects(level, screen, tmp_path):
    file = dicom(FILM, **{f"{level}UID": "1.2.3.4.5.6"}).replace(b"1.2.3.4.5.6", b"1.2.3\\1.2.6")
    for kind in OBJECTS:
        made = screen(file, format=kind).raise_for_status().content
        assert validator_errors(made, tmp_path) == []
