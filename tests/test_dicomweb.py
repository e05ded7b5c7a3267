"""The STOW-RS door and the rules that both doors share, with a real Orthanc as destination."""

import gzip
import shutil
import subprocess
import zlib

import pytest
from dicomweb_client import DICOMwebClient
from pydicom import uid

from benchmarks.load import stow_request
from benchmarks.processes import COMMAND
from cxr_screen.exchange.statuses import Status
from cxr_screen.imaging.limits import MIB
from tests.conftest import eventually, metric
from tests.forms import PLAIN, cut
from tests.pacs import HTTP, NOISE, Orthanc, logged, new_film, new_study, node, read, stow
from tests.records import validator_errors
from tests.test_contract import run_schemathesis

LOG_KEY = "a-key-for-the-log"


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    orthanc = Orthanc(
        tmp_path_factory.mktemp("pacs"),
        OverwriteInstances=False,
        AuthenticationEnabled=True,
        RegisteredUsers={"cxr": "secret"},
    )
    settings = {"CXR_RESULTS_USERNAME": "cxr", "CXR_RESULTS_PASSWORD": "secret"}
    orthanc.url = orthanc.url.replace("//", "//cxr:secret@")
    with (
        orthanc.up(),
        node(CXR_RESULTS_URL=orthanc.urls["STOW-RS"], CXR_LOG_KEY=LOG_KEY, **settings) as server,
    ):
        yield orthanc, server


def test_without_a_destination_it_refuses(client):
    problem = client.post("/dicomweb/studies").json()
    assert (problem["status"], problem["code"]) == (503, "no_destination")


def test_dicomweb_client_twice_leaves_one_of_each(pacs):
    orthanc, server = pacs
    study, files = new_study()
    for _ in range(2):
        reply = DICOMwebClient(f"{server.url}/dicomweb").store_instances(
            [read(file) for file in files], study
        )
        assert len(reply.ReferencedSOPSequence) == 2
    assert orthanc.modalities(study) == ["OT", "SR"]
    assert metric(server.url, "cxr_stow_instances_total", outcome="skipped") >= 2


def test_a_film_is_screened_while_its_sender_pauses_and_the_next_ones_arrive_whole(pacs):
    orthanc, server = pacs
    studies, files = zip(*(new_film() for _ in range(4)), strict=True)
    body = stow_request(files)[0]
    pause = body.index(files[1])

    def pieces():
        yield body[:pause]
        eventually(lambda: orthanc.modalities(studies[0]))
        yield body[pause:]

    headers = {"Content-Type": stow_request([])[1]}
    reply = HTTP.post(f"{server.url}/dicomweb/studies", content=pieces(), headers=headers)
    assert reply.status_code == 200
    assert [orthanc.modalities(study) for study in studies] == [["OT", "SR"]] * 4


def test_a_corrected_film_gets_results_of_its_own(pacs):
    orthanc, server = pacs
    study, file = new_film(PatientName="Wrong^Name")
    same = {"StudyInstanceUID": study, "SOPInstanceUID": read(file).SOPInstanceUID}
    assert stow(server, [file, new_film(PatientName="Right^Name", **same)[1]])[0] == 200
    names = sorted(str(read(file).PatientName) for file in orthanc.results(study))
    assert names == ["Right^Name"] * 2 + ["Wrong^Name"] * 2


def test_an_archive_that_cannot_write_gets_the_film_again(pacs):
    orthanc, server = pacs
    study, file = new_film()
    aside = shutil.move(orthanc.storage, orthanc.storage.with_suffix(".aside"))
    orthanc.storage.touch()  # permissions would not stop root
    try:
        status, reply = stow(server, [file])
    finally:
        orthanc.storage.unlink()
        shutil.move(aside, orthanc.storage)
    assert (status, reply.FailedSOPSequence[0].FailureReason) == (503, Status.OUT_OF_RESOURCES)
    assert "ReferencedSOPSequence" not in reply
    assert stow(server, [file])[0] == 200
    assert orthanc.modalities(study) == ["OT", "SR"]


def in_unknown_syntax(**attributes):
    study, file = new_film(syntax=uid.JPEG2000Lossless, **attributes)
    file = file.replace(uid.JPEG2000Lossless.encode(), uid.JPEG2000MCLossless[:-2].encode() + b"99")
    return study, file.replace(b"\xff\x4f\xff\x51", b"????")


def truncated(**attributes):
    study, file = new_film(**attributes)
    return study, cut(file)


def of_several_frames(**attributes):
    return new_film(NumberOfFrames=2, **attributes)


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [
        (truncated, b"cut off"),
        (in_unknown_syntax, b"transfer syntax"),
        (lambda: new_film(NOISE), b"frontal chest"),
    ],
)
def test_a_refused_chest_film_gets_a_report_and_a_warning(spoilt, reason, pacs, tmp_path):
    orthanc, server = pacs
    study, file = spoilt()
    status, reply = stow(server, [file])
    assert (status, reply.ReferencedSOPSequence[0].WarningReason) == (200, 0xB007)
    (report,) = orthanc.results(study)
    assert b"Not analysed" in report
    assert reason in report
    assert validator_errors(report, tmp_path) == []


@pytest.mark.parametrize("spoilt", [truncated, in_unknown_syntax, of_several_frames])
@pytest.mark.parametrize("part", ["CHEST", None])
def test_an_undecodable_film_that_may_be_a_chest_is_not_acknowledged(spoilt, part, pacs):
    status, reply = stow(pacs[1], [spoilt(ViewPosition=None, BodyPartExamined=part)[1]])
    assert (status, reply.FailedSOPSequence[0].FailureReason) == (409, Status.CANNOT_UNDERSTAND)


@pytest.mark.parametrize(
    ("reason", "attributes"),
    [
        ("FOR PROCESSING", {"PresentationIntentType": "FOR PROCESSING"}),
        ("FOR PROCESSING", {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}),
        ("spine", {"BodyPartExamined": "TSPINE"}),
        ("lateral", {"ViewPosition": "LL"}),
        ("Modality", {"Modality": "CT"}),
        ("frontal chest", {"pixels": NOISE, "ViewPosition": None}),
        (
            "frames",
            {
                "SOPClassUID": uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
                **{"NumberOfFrames": 2, "ViewPosition": None, "BodyPartExamined": None},
            },
        ),
    ],
)
def test_what_is_no_film_to_read_is_acknowledged_and_logged(reason, attributes, pacs):
    orthanc, server = pacs
    study, file = new_film(**attributes)
    status, reply = stow(server, [file])
    assert (status, orthanc.results(study)) == (200, [])
    assert "WarningReason" not in reply.ReferencedSOPSequence[0]
    assert reason in logged(server, "instance")[-1]["reason"]


def test_trace_finds_a_study_in_a_log_that_does_not_name_it(pacs, monkeypatch):
    _, server = pacs
    study, file = new_film(AccessionNumber="ACC-90417", ViewPosition="LL")
    stow(server, [file])
    identifiers = ["ACC-90417", study, read(file).SOPInstanceUID]

    def trace(key):
        monkeypatch.setenv("CXR_LOG_KEY", key)
        return subprocess.check_output([*COMMAND, "trace", *identifiers], text=True).split()

    line = logged(server, "instance")[-1]
    assert [line["accession"], line["study"], line["instance"]] == trace(LOG_KEY)
    assert line["outcome"] == "skipped"
    assert not any(text in server.log for text in [*identifiers, LOG_KEY, *trace("another")])


def test_permanent_failures(pacs):
    _, server = pacs
    status, reply = stow(server, [PLAIN], "studies/1.2.3")
    assert (status, reply.FailedSOPSequence[0].FailureReason) == (409, Status.WRONG_STUDY)
    status, reply = stow(server, [b"not DICOM", PLAIN])
    assert (status, reply.OtherFailuresSequence[0].FailureReason) == (202, Status.CANNOT_UNDERSTAND)


def post_encoded(server, body, encoding="gzip"):
    headers = {"Content-Type": stow_request([])[1], "Content-Encoding": encoding}
    return HTTP.post(f"{server.url}/dicomweb/studies", content=body, headers=headers)


@pytest.mark.parametrize("members", [1, 3])
def test_a_gzip_body(members, pacs):
    orthanc, server = pacs
    study, files = new_study()
    body = stow_request(files)[0]
    step = len(body) // members + 1
    pieces = (gzip.compress(body[at : at + step], 1) for at in range(0, len(body), step))
    reply = post_encoded(server, pieces)
    assert (reply.status_code, len(reply.json()["00081199"]["Value"])) == (200, 2)
    assert orthanc.modalities(study) == ["OT", "SR"]


def test_a_bad_gzip_body_is_refused_by_name(pacs):
    orthanc, server = pacs
    study, file = new_film()
    body = stow_request([file])[0]
    packed = gzip.compress(body, 1)
    for sent, encoding, status, cause in [
        (body, "gzip", 400, "not gzip"),
        (packed[: len(packed) // 2], "gzip", 400, "cut off"),
        (packed, "br", 415, "gzip"),
    ]:
        problem = post_encoded(server, sent, encoding).json()
        assert problem["status"] == status
        assert cause in problem["detail"]
    assert orthanc.results(study) == []


def test_a_gzip_body_is_bounded_when_inflated(pacs):
    opening = stow_request([b"\n"])[0].partition(b"\r\n\r\n")[0] + b"\r\n\r\n"
    body = gzip.compress(opening) + zlib.compress(bytes(MIB), wbits=31) * 512
    assert post_encoded(pacs[1], body).json()["code"] == "too_large"
    assert metric(pacs[1].url, "cxr_buffered_bytes") == 0


def test_schemathesis(pacs, tmp_path):
    run_schemathesis(pacs[1].url, tmp_path, "--include-path-regex", "dicomweb")
