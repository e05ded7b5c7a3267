"""Two Ray Serve replicas from deploy/'s configuration, one of them killed under load."""

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from benchmarks.processes import running, service
from tests.conftest import ROOT, eventually
from tests.stress.soak import different_films


def post_with_retries(url, film):
    for _ in range(60):
        with suppress(httpx.HTTPError):
            reply = httpx.post(f"{url}/screen/cardiomegaly", content=film, timeout=60)
            return reply.raise_for_status().json()
        time.sleep(0.5)
    return None


def replicas(ray):
    """The processes that have started a worker."""
    with suppress(psutil.Error):
        return [p.parent() for p in ray.family if "cxr_screen.runtime.worker" in p.cmdline()]
    return []


def replicas_with_results(home):
    """Scrapes Ray's metrics port, as its file for Prometheus's discovery lists it."""
    with suppress(OSError, ValueError, httpx.HTTPError):
        (found,) = json.loads((home / "ray/prom_metrics_service_discovery.json").read_text())
        key = {"Authorization": f"Bearer {(home / '.ray/auth_token').read_text().strip()}"}
        text = "\n".join(httpx.get(f"http://{at}", headers=key).text for at in found["targets"])
        counted = r'^ray_cxr_requests_total{.*outcome="ok".*replica="(\w+)".*} [1-9]'
        return set(re.findall(counted, text, re.MULTILINE))
    return set()


def main(home):
    films = different_films(12)
    with service() as server:
        expected = [post_with_retries(server.url, film) for film in films]
    assert all(expected)

    # Without this file, Ray asks cloud metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    local = {
        "HOME": home,
        "RAY_TMPDIR": home,
        "RAY_worker_niceness": 0,  # or a busy machine starves them
        "RAY_USAGE_STATS_ENABLED": 0,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
    }
    command = [Path(sys.executable).parent / "serve", "run", ROOT / "deploy/ray-serve.yaml"]
    with (
        running(command, "http://127.0.0.1:8000", "/health/ready", **local) as ray,
        ThreadPoolExecutor(4) as pool,
    ):
        eventually(lambda: len(replicas(ray)) >= 2)
        answers = [pool.submit(post_with_retries, ray.url, film) for film in films * 10]
        answers[40].result()
        replicas(ray)[0].kill()
        assert [answer.result() for answer in answers] == expected * 10
        eventually(lambda: replicas_with_results(home) or time.sleep(1), 60)


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        main(Path(folder))
