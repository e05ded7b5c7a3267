import subprocess
import sys
import zipfile

import httpx

from benchmarks.processes import free_port, running
from tests.conftest import ROOT, lacking, library, program
from tests.forms import PLAIN


def test_the_wheel_serves_from_outside_the_checkout(tmp_path, plain):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    port = free_port()
    script = (
        "from cxr_screen import cli, settings as s; assert 'site' in s.MODELS.parts; cli.main()"
    )
    command = [sys.executable, "-P", "-c", script, "serve", "--port", port]
    with running(
        command, f"http://127.0.0.1:{port}", "/", PYTHONPATH=tmp_path / "site", CXR_DEVICE="cpu"
    ) as server:
        assert httpx.post(f"{server.url}/screen/cardiomegaly", content=PLAIN).json() == plain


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
