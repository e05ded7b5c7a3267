import subprocess

import httpx
import pytest
import yaml

from benchmarks.processes import free_port, running
from tests.conftest import ROOT, eventually, program

PROMETHEUS = ROOT / "deploy/prometheus"


@pytest.mark.usefixtures("plain")
def test_promtool_accepts_the_metrics_and_the_rules(client):
    subprocess.run(
        [program("promtool"), "check", "metrics"], input=client.get("/metrics").content, check=True
    )
    subprocess.run(
        [program("promtool"), "check", "config", PROMETHEUS / "prometheus.yml"], check=True
    )


@pytest.mark.usefixtures("plain")
def test_prometheus_scrapes_the_service(server, tmp_path):
    config = (
        (PROMETHEUS / "prometheus.yml")
        .read_text()
        .replace("cxr-screen:8000", server.url.removeprefix("http://"))
    )
    (tmp_path / "config.yml").write_text(
        config.replace("15s", "1s").replace("alerts.yml", str(PROMETHEUS / "alerts.yml"))
    )
    address = f"127.0.0.1:{free_port()}"
    options = [
        f"--config.file={tmp_path}/config.yml",
        f"--storage.tsdb.path={tmp_path}",
        f"--web.listen-address={address}",
    ]
    with running([program("prometheus"), *options], f"http://{address}", "/-/ready") as prometheus:
        for query in (
            'cxr_requests_total{outcome="ok"}',
            "cxr_results_total",
            "cxr_ctr_bucket",
            "cxr_queue_depth",
            'cxr_stage_seconds_count{stage="decode"}',
            'cxr_model_info{device="cpu"}',
        ):
            assert eventually(
                lambda q=query: httpx.get(
                    f"{prometheus.url}/api/v1/query", params={"query": q}
                ).json()["data"]["result"]
            )


def test_compose_publishes_on_loopback_and_demands_a_key():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert all(
        "127.0.0.1" in port for service in services.values() for port in service.get("ports", [])
    )
    assert all(
        service["environment"]["CXR_API_KEYS"].startswith("${CXR_API_KEYS:?")
        for service in services.values()
        if "build" in service
    )
