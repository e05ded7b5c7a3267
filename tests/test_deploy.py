import subprocess
from argparse import ArgumentParser

import httpx
import pytest
import yaml

from benchmarks.processes import free_port, running
from cxr_screen.commands import forward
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
        config.partition("  # Found by name")[0]
        .replace("15s", "1s")
        .replace("alerts.yml", str(PROMETHEUS / "alerts.yml"))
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


def test_only_the_bundled_gateway_has_its_films_deleted():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    forwarder, parser = services["forwarder"], ArgumentParser()
    forward.add_arguments(parser)
    given = parser.parse_args([*forwarder["entrypoint"][2:], *forwarder["command"]])
    assert (given.delete, given.orthanc) == (True, "http://orthanc:8042")
    assert f":{given.port}/health/ready" in (ROOT / "Dockerfile").read_text()
    assert not parser.parse_args([]).delete


@pytest.mark.parametrize(
    ("alert", "quiet", "alarming"),
    [
        ("CxrForwarderDown", "cxr_forward_gateway_up 1x60", "1x10 0x50"),
        ("CxrForwarderDown", "cxr_forward_gateway_up 1x60", "1x10 stale"),
        ("CxrForwarderFilmWaiting", "cxr_forward_oldest_seconds 5x60", "0+60x60"),
        ("CxrForwarderBacklog", "cxr_forward_backlog 3x60", "500x60"),
        ("CxrForwarderFilmFailed", 'cxr_forward_films_total{outcome="failed"} 0x60', "0x20 1x40"),
        (
            "CxrScreenFilmsUnread",
            'cxr_stow_instances_total{outcome="unreadable"} 0x60',
            "0x20 1x40",
        ),
    ],
)
def test_an_alert_fires_when_it_should(alert, quiet, alarming, tmp_path):
    series, values = quiet.split()

    def case(values, query, firing):
        scraped = {"series": 'up{job="cxr-forwarder"}', "values": "1x10"}
        expected = [{"labels": "{}", "value": 1}] * firing
        return {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}, scraped],
            "promql_expr_test": [{"expr": query, "eval_time": "40m", "exp_samples": expected}],
        }

    query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
    tests = [case(values, query, False), case(alarming, query, True)]
    (tmp_path / "rules.yml").write_text(
        yaml.safe_dump({"rule_files": [str(PROMETHEUS / "alerts.yml")], "tests": tests})
    )
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "rules.yml"], check=True)
