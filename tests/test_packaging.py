import csv
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

from benchmarks.processes import service
from cxr_screen.reports.formats import FORMATS
from tests.conftest import ROOT, lacking, library, metric, program
from tests.forms import PLAIN


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked outside the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def python(site, folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(site), "CXR_DEVICE": "cpu"}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_docs_examples_run_from_the_wheel_beside_an_app_py(site, tmp_path, plain):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    last = f"assert cxr_screen.__file__.startswith({str(site)!r}); print(heart.model_dump_json())"
    (tmp_path / "example.py").write_text("\n".join([*examples, last]))
    (tmp_path / "app.py").write_text("raise SystemExit('the wrong app')")
    (tmp_path / "film.dcm").write_bytes(PLAIN)
    *printed, result = python(site, tmp_path, "example.py").splitlines()
    assert json.loads(result) == plain
    assert [plain["summary"] in line for line in printed] == [True, True]
    assert (tmp_path / "overlay.png").exists()
    assert (site / "cxr_screen/py.typed").exists()


def test_one_new_module_is_a_whole_finding(site, tmp_path, plain):
    site = shutil.copytree(site, tmp_path / "site")
    shutil.copy(ROOT / "tests/toy_finding.py", site / "cxr_screen/findings")
    with (
        service(PYTHONPATH=site, CXR_DEVICE="cpu") as server,
        httpx.Client(base_url=server.url, timeout=60) as client,
    ):
        toy = client.post("/screen/toy", content=PLAIN).json()
        every = client.post("/screen", content=PLAIN).json()["findings"]
        assert (toy["class"], every["toy"], every["cardiomegaly"]) == ("glare", toy, plain)
        assert metric(server.url, "cxr_results_total", task="toy") == 2
        reports = {
            name: client.post("/screen/toy", content=PLAIN, params={"format": name})
            for name in FORMATS
        }
        assert {name: reply.status_code for name, reply in reports.items() if reply.is_error} == {}
        assert all(b"Brightness" in reports[name].content for name in ("sr", "fhir"))
        assert "ToyResult" in client.get("/openapi.json").text
        assert client.get("/").is_success
    (tmp_path / "film.dcm").write_bytes(PLAIN)
    options = "screen", "film.dcm", "--task", "toy", "--format", "csv"
    (row,) = csv.DictReader(python(site, tmp_path, "-m", "cxr_screen", *options).splitlines())
    assert (row["finding"], float(row["brightness"])) == ("Glare", toy["brightness"])


def test_ray_replicas_match_the_server_and_survive_a_kill():
    library("ray")
    # Ray listens on every interface and on fixed ports, so it gets a network with loopback only.
    isolated = [program("unshare"), "--map-root-user", "--net", "sh", "-c"]
    if subprocess.run([*isolated, f"{program('ip')} link set lo up"]).returncode:
        lacking("permission to make a network namespace")
    script = f'{program("ip")} link set lo up && exec "$0" -m tests.stress.ray_replicas'
    done = subprocess.run(
        [*isolated, script, sys.executable], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
