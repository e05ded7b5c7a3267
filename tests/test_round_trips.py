"""Films in and results out with DCMTK and Orthanc, in every pairing, and through crashes."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest

from benchmarks.processes import free_port
from tests.conftest import eventually, metric
from tests.pacs import HTTP, Orthanc, StoreScp, new_film, new_study, node, read, storescu, stow
from tests.records import validator_errors

PAIRINGS = [("storescp", "C-STORE"), ("Orthanc", "C-STORE"), ("Orthanc", "STOW-RS")]
EVERY_KIND = ["OT", "PR", "SEG", "SR"]


def archive_of(name, folder):
    """Orthanc keeps the first object with a given UID, as archives do."""
    if name == "storescp":
        return StoreScp(folder)
    return Orthanc(folder, DicomAet="PACS", OverwriteInstances=False)


@pytest.fixture(scope="module")
def sender(tmp_path_factory):
    orthanc = Orthanc(tmp_path_factory.mktemp("sender"))
    with orthanc.up():
        yield orthanc


def orthanc_sends(sender, server, door, files):
    instances = {"Resources": [sender.add(file) for file in files]}
    if door == "C-STORE":
        path, peer = "modalities/cxr", ["CXRSCREEN", "127.0.0.1", server.dicom_port]
    else:
        path, peer = "dicom-web/servers/cxr", {"Url": f"{server.url}/dicomweb/"}
    HTTP.put(f"{sender.url}/{path}", json=peer).raise_for_status()
    verb = "store" if door == "C-STORE" else "stow"
    return HTTP.post(f"{sender.url}/{path}/{verb}", json=instances).is_success


def acknowledged(server, door, file):
    if door == "C-STORE":
        return storescu(server.dicom_port, [file]) == [0]
    with suppress(httpx.TransportError):
        return stow(server, [file])[0] == 200
    return False


@pytest.mark.parametrize(("name", "transport"), PAIRINGS)
def test_every_sender_gets_one_set_of_results_through_crashes(name, transport, sender, tmp_path):
    archive = archive_of(name, tmp_path)
    settings = {
        "port": free_port(),
        "dicom_port": free_port(),
        "CXR_RESULTS_URL": archive.urls[transport],
        "CXR_RESULTS_OBJECTS": "sr,sc,seg,gsps",
        "CXR_RESULTS_RETRIES": 0,
        "CXR_RESULTS_TIMEOUT": 60,
        "CXR_RESULTS_DEADLINE": 60,
        "CXR_WORKERS": 1,
    }
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        pacs, server = stack.enter_context(archive.up()), stack.enter_context(node(**settings))

        study, files = new_study()
        assert storescu(server.dicom_port, files) == [0, 0]
        assert archive.modalities(study) == EVERY_KIND
        for file in archive.results(study):
            assert validator_errors(file, tmp_path) == []
        # The other door gives the same objects, and our own results get none.
        assert stow(server, files + archive.results(study))[0] == 200
        assert archive.modalities(study) == EVERY_KIND

        for door in ("C-STORE", "STOW-RS"):
            study, files = new_study()
            assert orthanc_sends(sender, server, door, files)
            assert archive.modalities(study) == EVERY_KIND

        def crash(victim):
            """Kills it while two films' results are on their way. Gives the films."""
            films = {door: new_film() for door in ("C-STORE", "STOW-RS")}
            before = metric(server.url, "cxr_stage_seconds_count", stage="report")
            pacs.process.suspend()
            sent = [pool.submit(acknowledged, server, door, films[door][1]) for door in films]
            eventually(
                lambda: metric(server.url, "cxr_stage_seconds_count", stage="report") == before + 2
            )
            victim.process.kill()
            with suppress(Exception):
                pacs.process.resume()
            assert [future.result() for future in sent] == [False, False]
            return films

        def resend(films):
            for door, (study, file) in films.items():
                eventually(lambda: acknowledged(server, door, file))  # noqa: B023
                assert archive.modalities(study) == EVERY_KIND
                assert {read(file).PatientID for file in archive.results(study)} == {"TEST-1"}

        films = crash(pacs)
        pacs = stack.enter_context(archive.up())
        resend(films)

        films = crash(server)
        server = stack.enter_context(node(**settings))
        resend(films)
