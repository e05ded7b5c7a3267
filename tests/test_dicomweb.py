"""The STOW-RS receiver, with a real Orthanc as gateway and destination."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np
import pydicom
import pytest
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, uid

from benchmarks.films import dataset, dicom, saved
from benchmarks.load import stow_request
from benchmarks.processes import COMMAND, free_port, running, service
from cxr_screen.exchange.stow import Failure
from tests.conftest import ROOT, eventually, metric, program
from tests.forms import FILM, PLAIN, cut
from tests.test_contract import run_schemathesis
from tests.test_reports import validator_errors

NOISE = np.random.default_rng(0).integers(4096, size=(300, 300), dtype=np.uint16)


class Orthanc:
    """deploy/'s configuration, on free ports, and restartable."""

    def __init__(self, folder, **extra):
        self.port, self.dicom_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = folder / f"orthanc-{self.port}.json"
        store = str(folder / str(self.port))
        changes = {
            "HttpPort": self.port,
            "DicomPort": self.dicom_port,
            "RemoteAccessAllowed": False,
            "StorageDirectory": store,
            "IndexDirectory": store,
        }
        plugins = [
            str(path) for path in Path("/usr/share/orthanc/plugins").glob("libOrthancDicomWeb.so")
        ]
        shipped = json.loads((ROOT / "deploy/orthanc/orthanc.json").read_text())
        self.config.write_text(json.dumps(shipped | changes | {"Plugins": plugins} | extra))

    def up(self):
        return running([program("Orthanc"), self.config], self.url, "/system")

    def instances(self, study):
        found = httpx.post(
            f"{self.url}/tools/find",
            json={"Level": "Instance", "Query": {"StudyInstanceUID": study}},
        )
        return found.json()

    def results(self, study):
        files = [
            httpx.get(f"{self.url}/instances/{instance}/file").content
            for instance in self.instances(study)
        ]
        return [file for file in files if read(file).get("Manufacturer") == "cxr-screen"]

    def modalities(self, study):
        return sorted(read(file).Modality for file in self.results(study))

    def marks(self, study):
        replies = (
            httpx.get(f"{self.url}/instances/{instance}/metadata/4096")
            for instance in self.instances(study)
        )
        return [reply.text if reply.is_success else None for reply in replies]


def read(file):
    return pydicom.dcmread(BytesIO(file))


def new_study(**frontal):
    study = uid.generate_uid()
    films = [(FILM, frontal), (NOISE, {"ViewPosition": "LL"})]
    return study, [
        dicom(pixels, StudyInstanceUID=study, SOPInstanceUID=uid.generate_uid(), **extra)
        for pixels, extra in films
    ]


def store(server, files, path="studies"):
    body, content_type = stow_request(files)
    reply = httpx.post(
        f"{server.url}/dicomweb/{path}",
        content=iter([body]),
        headers={"Content-Type": content_type},
        timeout=60,
    )
    return reply.status_code, Dataset.from_json(reply.text)


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    port = free_port()
    web = {"Enable": True, "Servers": {"cxr": [f"http://127.0.0.1:{port}/dicomweb/"]}}
    orthanc = Orthanc(tmp_path_factory.mktemp("pacs"), DicomWeb=web)
    with orthanc.up(), service(port=port, CXR_RESULTS_URL=f"{orthanc.url}/dicom-web") as server:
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
    assert store(server, orthanc.results(study))[0] == 200
    assert orthanc.modalities(study) == ["OT", "SR"]
    assert metric(server.url, "cxr_stow_instances_total", outcome="skipped") >= 4


def test_orthancs_own_stow_client(pacs):
    orthanc, _ = pacs
    study, files = new_study()
    stored = [httpx.post(f"{orthanc.url}/instances", content=file).json()["ID"] for file in files]
    httpx.post(
        f"{orthanc.url}/dicom-web/servers/cxr/stow", json={"Resources": stored}, timeout=60
    ).raise_for_status()
    assert orthanc.modalities(study) == ["OT", "SR"]


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (cut, b"cut off"),
        (lambda file: dicom(NOISE, StudyInstanceUID=read(file).StudyInstanceUID), b"frontal chest"),
    ],
)
def test_a_refused_chest_film_gets_a_not_analysed_report(spoil, reason, pacs, tmp_path):
    orthanc, server = pacs
    study, (frontal, _) = new_study()
    assert store(server, [spoil(frontal)])[0] == 200
    (report,) = orthanc.results(study)
    assert b"Not analysed" in report
    assert reason in report
    assert validator_errors(report, tmp_path) == []


def test_permanent_failures(pacs):
    _, server = pacs
    status, reply = store(server, [PLAIN], "studies/1.2.3")
    assert (status, reply.FailedSOPSequence[0].FailureReason) == (409, Failure.WRONG_STUDY)
    status, reply = store(server, [b"not DICOM", PLAIN])
    assert (status, reply.OtherFailuresSequence[0].FailureReason) == (
        202,
        Failure.CANNOT_UNDERSTAND,
    )


def test_an_undelivered_film_is_not_acknowledged():
    with service(
        CXR_RESULTS_URL=f"http://127.0.0.1:{free_port()}", CXR_RESULTS_RETRIES=1
    ) as server:
        status, reply = store(server, [PLAIN])
    assert (status, reply.FailedSOPSequence[0].FailureReason) == (503, Failure.OUT_OF_RESOURCES)
    assert "ReferencedSOPSequence" not in reply


def test_both_tasks_with_a_password(tmp_path):
    orthanc = Orthanc(tmp_path, AuthenticationEnabled=True, RegisteredUsers={"cxr": "secret"})
    url, orthanc.url = orthanc.url, orthanc.url.replace("//", "//cxr:secret@")
    settings = {
        "CXR_RESULTS_USERNAME": "cxr",
        "CXR_RESULTS_PASSWORD": "secret",
        "CXR_STOW_TASKS": "cardiomegaly,covid",
    }
    with orthanc.up(), service(CXR_RESULTS_URL=f"{url}/dicom-web/", **settings) as server:
        study, files = new_study()
        assert store(server, files)[0] == 200
        assert orthanc.modalities(study) == ["OT", "OT", "SR", "SR"]


def test_schemathesis(pacs, tmp_path):
    run_schemathesis(pacs[1].url, tmp_path, "--include-path-regex", "dicomweb")


@contextmanager
def gateway_to(port, folder):
    gateway = Orthanc(folder)
    forward = [*COMMAND, "forward", "--orthanc", gateway.url, "--url", f"http://127.0.0.1:{port}"]
    with gateway.up(), running(forward, "", None, CXR_API_KEYS="key") as forwarder:

        def storescu(files):
            for index, file in enumerate(files):
                (folder / f"{index}.dcm").write_bytes(file)
            address = ["-aec", "CXRSCREEN", "127.0.0.1", str(gateway.dicom_port)]
            subprocess.run(
                [program("storescu"), *address, *(folder / f"{n}.dcm" for n in range(len(files)))],
                check=True,
            )

        yield gateway, forwarder, storescu


def test_storescu_gives_exactly_one_of_each_through_faults(tmp_path):
    port, destination = free_port(), Orthanc(tmp_path)
    settings = {
        "CXR_RESULTS_URL": f"{destination.url}/dicom-web",
        "CXR_RESULTS_RETRIES": 0,
        "CXR_API_KEYS": "key",
    }
    with gateway_to(port, tmp_path) as (gateway, forwarder, storescu), ExitStack() as stack:

        def check(study):
            eventually(lambda: gateway.marks(study) == ["done", "done"])
            assert destination.modalities(study) == ["OT", "SR"]

        server = stack.enter_context(service(port=port, **settings))

        # The destination is down for a while.
        study, files = new_study()
        storescu(files)
        eventually(
            lambda: metric(server.url, "cxr_stow_instances_total", outcome="undelivered") >= 2
        )
        pacs = stack.enter_context(destination.up())
        check(study)

        # Nothing goes wrong.
        study, files = new_study()
        storescu(files)
        check(study)

        # The service is killed with its results on their way, and the film not yet acknowledged.
        study, files = new_study()
        reports = metric(server.url, "cxr_stage_seconds_count", stage="report")
        pacs.process.suspend()
        storescu(files)
        eventually(lambda: metric(server.url, "cxr_stage_seconds_count", stage="report") > reports)
        server.process.kill()
        pacs.process.resume()
        stack.enter_context(service(port=port, **settings))
        check(study)

        # A film that can never be read is tried once.
        hopeless = dataset(FILM, StudyInstanceUID="1.2.3", BodyPartExamined=None, Rows=5000)
        storescu([saved(hopeless)])
        eventually(lambda: gateway.marks("1.2.3") == ["failed: HTTP 409"])
        assert forwarder.log.count("failed for good") == 1
