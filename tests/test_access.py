import json
import os
import ssl
import subprocess

import httpx
import pytest
import trustme
from fastapi.testclient import TestClient
from pydicom import uid

from benchmarks.films import dicom
from benchmarks.load import stow_request
from benchmarks.processes import COMMAND, free_port, service
from cxr_screen.main import create_app
from cxr_screen.settings import Settings
from tests.forms import FILM, PLAIN, cut
from tests.stress.stalls import upload
from tests.test_limits import status_of

GUARDED = (
    "/screen",
    "/reports/sr",
    "/screen/cardiomegaly",
    "/screen/covid",
    "/dicomweb/studies",
    "/dicomweb/studies/1.2",
)


def failure_to_start(*options, **environment):
    done = subprocess.run(
        [*COMMAND, "serve", *options],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    return line


def test_keys_guard_every_route_that_takes_a_film():
    with (
        service(CXR_API_KEYS="first, second") as server,
        httpx.Client(base_url=server.url) as client,
    ):
        for route in GUARDED:
            for sent in ("Bearer firs", "Bearer first,second", "Basic first", "Bearer"):
                reply = client.post(route, headers={"Authorization": sent})
                assert (reply.json()["code"], reply.headers["www-authenticate"]) == (
                    "unauthorized",
                    "Bearer",
                )
        with upload(server, 1000) as connection:
            assert status_of(connection) == 401
        assert client.post(
            GUARDED[0], content=PLAIN, headers={"Authorization": "Bearer second"}
        ).is_success
        assert all(client.get(route).is_success for route in ("/health/ready", "/metrics", "/"))


def test_cors_is_off_until_origins_are_named(client):
    asking = {"Access-Control-Request-Method": "POST", "Origin": "https://viewer.test"}
    assert "access-control-allow-origin" not in client.options("/screen", headers=asking).headers
    settings = Settings(cors_origins="https://Viewer.test/", api_keys="key", workers=1)
    with TestClient(create_app(settings), base_url="http://localhost") as allowing:
        asking["Access-Control-Request-Headers"] = "authorization, content-type"
        assert allowing.options("/screen", headers=asking).is_success
        assert allowing.options("/screen", headers=asking | {"Origin": "https://x.test"}).is_error
        refused = allowing.post("/screen", headers={"Origin": "https://viewer.test"})
    assert refused.status_code == 401
    assert refused.headers["access-control-allow-origin"] == "https://viewer.test"


def test_an_open_address_needs_a_key():
    assert "CXR_API_KEYS" in failure_to_start("--host", "0.0.0.0", CXR_API_KEYS=" , ")


@pytest.mark.parametrize(("proxy", "status"), [(False, 401), (True, 200)])
def test_under_another_server_too(proxy, status):
    # In process: the address only appears in the request's ASGI scope.
    with TestClient(
        create_app(Settings(proxy_authenticates=proxy, workers=1)), base_url="http://pacs.test"
    ) as client:
        assert client.post("/screen/covid", content=PLAIN).status_code == status


def test_cuda_where_it_cannot_run_stops_with_the_reason():
    assert "CXR_DEVICE=cuda cannot run: " in failure_to_start(
        CXR_DEVICE="cuda", CUDA_VISIBLE_DEVICES=""
    )


def test_a_bad_setting_is_named():
    assert "CXR_WORKERS" in failure_to_start(CXR_WORKERS="many")


def test_tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "server.pem"
    )
    with service("--ssl-certfile", tmp_path / "server.pem") as server:
        assert httpx.post(f"{server.url}/screen/covid", content=PLAIN, verify=context).is_success


@pytest.mark.filterwarnings("ignore")
def test_patient_data_reaches_no_log_metric_error_or_file(tmp_path):
    secret, study = "Zq7planted", "1.2.987654321"
    planted = {
        "PatientName": secret,
        "PatientID": secret * 9,
        "StudyInstanceUID": study,
        "PatientSex": secret,
    }
    good = dicom(FILM, uid.JPEG2000Lossless, **planted)
    files = [
        good,
        cut(good),
        dicom(FILM * 0, **planted),
        dicom(FILM, **planted, PhotometricInterpretation=secret),
        dicom(FILM, **planted, Modality=secret),
        secret.encode(),
    ]
    seen = []
    nowhere = {"CXR_RESULTS_URL": f"http://127.0.0.1:{free_port()}", "CXR_RESULTS_RETRIES": 0}
    with (
        service(TMPDIR=tmp_path, HOME=tmp_path, **nowhere) as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):
        for file in files:
            for query in ("format=sr", "format=sc", "format=fhir", f"view={secret}"):
                reply = client.post(
                    f"/screen/covid?{query}",
                    files={"file": (f"{secret}.dcm", file)},
                    headers={"X-Request-ID": secret},
                )
                seen += [reply.text] * reply.is_error
            body, content_type = stow_request([file])
            client.post(
                f"/dicomweb/studies/{study}", content=body, headers={"Content-Type": content_type}
            )
        seen += [client.get(f"/{secret}").text, client.get("/metrics").text, server.log]
        open_files = [file.path for process in server.family for file in process.open_files()]
        lines = [json.loads(line) for line in server.log.splitlines()]
    assert not any(secret.lower() in text.lower() or study in text for text in seen)
    assert list(tmp_path.iterdir()) == []  # not even onnxruntime's telemetry store
    assert not any("deleted" in path for path in open_files)
    assert reply.headers["x-request-id"] in {line.get("request_id") for line in lines}
    assert sum(line["message"].startswith("running on") for line in lines) == 1
