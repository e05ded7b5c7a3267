import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, uid

from benchmarks.films import dataset
from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.identity import identity_of, referenced_requests
from tests.faulty import RAW, body, labelled, put, written
from tests.forms import GREY

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")

TINY = GREY[:8, :8]
JAPANESE = b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B"
# The declared character set, the bytes of the name and the ID, and their text.
SPELLINGS = {
    "Latin-1 called UTF-8": ("ISO_IR 192", b"\xc512", "Å12"),
    "UTF-8 called Latin-1": ("ISO_IR 100", "Å12".encode(), "Ã\x8512"),
    "Latin-1, undeclared": (None, b"\xc512", "Å12"),
    "UTF-8": ("ISO_IR 192", "王^小东".encode(), "王^小东"),
    "Cyrillic": ("ISO_IR 144", "Иванов".encode("iso8859_5"), "Иванов"),
    "GBK with a backslash's byte": ("GBK", b"\x95\x5c1", b"\x95\x5c1".decode("gbk")),
    "Japanese": (["", "ISO 2022 IR 87"], JAPANESE, "Yamada^Tarou=山田^太郎"),
    "two values": (None, b"A\\B", "A\\B"),
    "too long": (None, b"7" * 80, "7" * 80),
}


def header(**attributes):
    return read_header(written(TINY, **attributes))


def item(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def spelt(declared, value, pixels=TINY):
    return written(
        pixels, SpecificCharacterSet=declared, PatientID=("LO", value), PatientName=("UN", value)
    )


@pytest.mark.parametrize("name", SPELLINGS)
def test_identifiers_are_copied_byte_for_byte(name):
    declared, value, text = SPELLINGS[name]
    source = read_header(spelt(declared, value)).source
    assert (source.patient_id, source.patient_name) == (text, text)
    identity = identity_of(source)
    assert identity["PatientID"].rstrip(b" ") == identity["PatientName"].rstrip(b" ") == value
    stated = "\\".join(declared) if isinstance(declared, list) else declared
    assert identity.get("SpecificCharacterSet") == (stated and stated.encode())


@given(
    st.binary(min_size=1, max_size=40), st.sampled_from([each[0] for each in SPELLINGS.values()])
)
def test_any_bytes_survive(value, declared):
    source = read_header(spelt(declared, value)).source
    for keyword in ("PatientID", "PatientName"):
        assert identity_of(source)[keyword].rstrip(b" ") == value.rstrip(b" ")
    assert "\ufffd" not in source.patient_id


@pytest.mark.parametrize(
    ("declared", "meant"),
    [(b"ISO IR 100", ("ISO_IR 100",)), (b"utf-8", ("ISO_IR 192",)), (b"utf_16", ()), (b"\\", ())],
)
def test_a_misspelt_character_set_is_read_as_meant(declared, meant):
    data = body(dataset(TINY)).replace(b"ISO_IR 192", declared.ljust(10))
    assert read_header(labelled(data, RAW)).source.character_set == meant


@pytest.mark.parametrize("keyword", ["SOPInstanceUID", "SOPClassUID", "StudyInstanceUID"])
@pytest.mark.parametrize("value", [b"1.2.3\\4.5\0", b"\\1.2.3", b"1.2.3\\"])
def test_a_uid_has_one_value(keyword, value):
    data = body(put(dataset(TINY), **{keyword: ("UN", value)}))
    assert "1.2.3" in vars(read_header(labelled(data, RAW)).source).values()


def test_a_missing_uid_is_made_from_the_file():
    file = labelled(body(dataset(TINY, SOPInstanceUID=None)), RAW)
    sources = [read_header(each).source for each in (file, file, file[:-2] + b"\0\0")]
    assert sources[0] == sources[1]
    assert sources[0].sop_instance_uid != sources[2].sop_instance_uid
    assert uid.UID(sources[0].sop_instance_uid).is_valid


def test_what_a_new_object_must_not_repeat_is_mended_or_left_empty():
    source = header(
        StudyDate=("DA", b"2024.01.31"),
        StudyTime=("TM", b"12:30:00"),
        PatientBirthDate=("DA", b"unknown"),
        PatientSex=("CS", b"0000"),
    ).source
    keywords = "StudyDate", "StudyTime", "PatientBirthDate", "PatientSex"
    assert [identity_of(source)[key] for key in keywords] == [b"20240131", b"123000", b"", b""]


@pytest.mark.parametrize(
    ("attributes", "taken", "offset"),
    [
        ({}, "20240101120000", ""),
        ({"AcquisitionDateTime": "20230506070809.5-0330"}, "20230506070809", "-0330"),
        ({"AcquisitionDateTime": "2023", "ContentDate": "20230507"}, "20230507", ""),
        ({"AcquisitionDate": "20230508", "AcquisitionTime": "0910"}, "20230508091000", ""),
        ({"ContentDate": ("DA", b"20231345"), "StudyTime": ("TM", b"2561")}, "20240101", ""),
        ({"TimezoneOffsetFromUTC": "+0100"}, "20240101120000", "+0100"),
        ({"StudyDate": None}, "", ""),
    ],
)
def test_when_it_was_taken(attributes, taken, offset):
    source = header(**attributes).source
    assert (source.taken, source.utc_offset) == (taken, offset)


@pytest.mark.parametrize("syntax", [RAW, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_issuers_and_requests_are_kept(syntax):
    code = item(CodeValue="36643-5", CodingSchemeDesignator="LN", CodeMeaning="Röntgen")
    source = header(
        syntax=syntax,
        AccessionNumber="A7",
        IssuerOfPatientID="North",
        IssuerOfAccessionNumberSequence=[item(LocalNamespaceEntityID="RIS")],
        RequestAttributesSequence=[
            item(RequestedProcedureID="R1", RequestedProcedureCodeSequence=[code])
        ],
    ).source
    assert (source.patient_id_issuer, source.accession_issuer) == ("North", "RIS")
    identity, (request,) = identity_of(source), referenced_requests(source)
    assert identity["IssuerOfPatientID"] == b"North "
    for holder in (identity, request):
        assert holder["AccessionNumber"] == b"A7"
        assert holder["StudyInstanceUID"] == source.study_instance_uid.encode()
        assert holder["IssuerOfAccessionNumberSequence"] == [{"LocalNamespaceEntityID": b"RIS "}]
    assert (request["RequestedProcedureID"], request["ReferencedStudySequence"]) == (b"R1", [])
    assert request["RequestedProcedureCodeSequence"][0]["CodeMeaning"] == "Röntgen".encode()


def test_the_digest_follows_the_bytes_and_a_header_prints_no_patient():
    headers = [read_header(spelt("ISO_IR 192", value)) for value in (b"\xc512", "Å12".encode())]
    assert headers[0].source.patient_id == headers[1].source.patient_id
    assert headers[0].source.digest != headers[1].source.digest
    assert "Å12" not in repr(headers[0])


@pytest.mark.parametrize(
    ("attributes", "part"),
    [
        ({"BodyPartExamined": "TSPINE"}, "spine"),
        ({"BodyPartExamined": "THORACIC SPINE"}, "spine"),
        ({"BodyPartExamined": None, "SeriesDescription": "T-Spine AP"}, "spine"),
        ({"BodyPartExamined": None, "AnatomicRegionSequence": [item(CodeMeaning="Rib")]}, "ribs"),
        ({"BodyPartExamined": "ABDOMEN"}, "abdomen"),
        ({"BodyPartExamined": "CHESTABDOMEN"}, None),
        ({"BodyPartExamined": "CHEST", "SeriesDescription": "Chest and ribs"}, None),
        ({"BodyPartExamined": "POITRINE"}, None),
        ({"BodyPartExamined": None}, None),
    ],
)
def test_another_body_part(attributes, part):
    assert header(**attributes).other_body_part == part


@pytest.mark.parametrize(
    ("stated", "read"),
    [(["L", "F"], ("L", "F")), (["RA", "FP"], ("R", "F")), ("L", None), (["L", "L"], None)],
)
def test_orientation(stated, read):
    assert header(PatientOrientation=stated).orientation == read


def test_for_processing():
    assert header(PresentationIntentType="FOR PROCESSING").for_processing
    assert header(SOPClassUID=uid.DigitalXRayImageStorageForProcessing).for_processing
    assert not header(PresentationIntentType="FOR PRESENTATION").for_processing


def test_spacing_with_decimal_commas():
    assert header(PixelSpacing=("DS", b"0,3\\0,4")).spacing == (0.4, 0.3, "PixelSpacing")
