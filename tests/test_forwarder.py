"""`cxr-screen forward`, between a real Orthanc gateway and a real service."""

import subprocess
from contextlib import contextmanager

import pytest

from benchmarks.processes import COMMAND, free_port, running
from tests.conftest import eventually, metric, program
from tests.pacs import (
    HTTP,
    Orthanc,
    ScriptedStow,
    logged,
    new_film,
    new_study,
    node,
    read,
    stored,
    storescu,
)


@pytest.fixture(scope="module")
def rig():
    settings = {"CXR_RESULTS_RETRIES": 0, "CXR_RESULTS_OBJECTS": "sr", "CXR_API_KEYS": "key"}
    with ScriptedStow() as archive, node(CXR_RESULTS_URL=archive.url, **settings) as server:
        yield archive, server


@pytest.fixture
def archive(rig):
    rig[0].answer = stored
    rig[0].requests.clear()
    return rig[0]


@pytest.fixture
def gateway(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_API_KEYS", "key")
    orthanc = Orthanc(tmp_path)
    orthanc.forward = [*COMMAND, "forward", "--orthanc", orthanc.url, "--url", rig[1].url]
    with orthanc.up() as orthanc.server:
        yield orthanc


@contextmanager
def forwarding(gateway, *options):
    port = free_port()
    command = [*gateway.forward, "--port", port, *options]
    with running(command, f"http://127.0.0.1:{port}", "/health/ready") as forwarder:
        yield forwarder


def test_a_film_is_deleted_only_once_its_results_are_delivered(gateway, archive):
    # What an earlier release left: its marks are kept, and so are its films.
    earlier = {mark: new_film() for mark in ("done", "failed: HTTP 409")}
    for mark, (_, file) in earlier.items():
        HTTP.put(f"{gateway.url}/instances/{gateway.add(file)}/metadata/4096", content=mark)
    archive.answer = lambda _: stored([])
    with forwarding(gateway, "--delete") as forwarder:
        study, files = new_study()
        assert storescu(gateway.dicom_port, files) == [0, 0]
        eventually(lambda: metric(forwarder.url, "cxr_forward_films_total", outcome="postponed"))
        eventually(lambda: gateway.marks(study) == [None])
        eventually(lambda: metric(forwarder.url, "cxr_forward_backlog") == 1)
        assert 0 < metric(forwarder.url, "cxr_forward_oldest_seconds") < 600
        metrics = HTTP.get(f"{forwarder.url}/metrics").content
        subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)
        forwarder.process.kill()

    archive.answer = stored
    with forwarding(gateway, "--delete") as forwarder:
        eventually(lambda: gateway.instances(study) == [])
        eventually(lambda: metric(forwarder.url, "cxr_forward_stored_films") == 2)
        assert metric(forwarder.url, "cxr_forward_oldest_seconds") == 0
        assert len({instance for request in archive.requests for instance in request}) == 1
        assert [gateway.marks(study) for study, _ in earlier.values()] == [[m] for m in earlier]

        gateway.server.process.kill()
        eventually(lambda: HTTP.get(f"{forwarder.url}/health/ready").status_code == 503)
        with gateway.up():
            study, file = new_film()
            gateway.add(file)
            eventually(lambda: gateway.instances(study) == [])
            assert HTTP.get(f"{forwarder.url}/health/ready").status_code == 200


def test_marks_redo_and_a_restart(gateway, archive):
    with forwarding(gateway) as forwarder:
        done, file = new_film(PatientName="Wrong^Name")
        gateway.add(file)
        eventually(lambda: gateway.marks(done) == ["done"])

        # The same UIDs with a corrected name: the gateway must not drop it as a duplicate.
        same = {e.keyword: e.value for e in read(file) if e.keyword.endswith("InstanceUID")}
        gateway.add(new_film(PatientName="Right^Name", **same)[1])
        eventually(lambda: gateway.marks(done) == ["done"])
        assert len({instance for (instance,) in archive.requests}) == 2

        archive.answer = lambda _: (415, b"")
        failed, file = new_film()
        gateway.add(file)
        eventually(lambda: gateway.marks(failed) == ["failed: HTTP 409"])
        changes = HTTP.get(f"{gateway.url}/changes").json()["Changes"]
        last = max(change["Seq"] for change in changes if change["ChangeType"] == "NewInstance")
        note = f"{gateway.url}/instances/{gateway.instances(done)[0]}/metadata/4097"
        eventually(lambda: HTTP.get(note).text == str(last))
        assert (len(archive.requests), forwarder.log.count("failed for good")) == (3, 1)

    with forwarding(gateway) as forwarder:
        assert logged(forwarder, f"forwarding the films after change {last}")
        assert metric(forwarder.url, "cxr_forward_films_total") == 0

    def redo(*options):
        ended = subprocess.run([*gateway.forward, *options], capture_output=True, text=True)
        return ended.returncode, ended.stdout.strip()

    assert redo("--redo") == (1, "0 delivered, 1 not")
    archive.answer = stored
    assert redo("--redo") == (0, "1 delivered, 0 not")
    assert gateway.marks(failed) == ["done"]
    assert redo("--redo", "all", "--delete") == (0, "2 delivered, 0 not")
    assert HTTP.get(f"{gateway.url}/instances").json() == []
