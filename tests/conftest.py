import os
import shutil
import time
from pathlib import Path

import httpx
import pytest
from hypothesis import settings
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.processes import service
from tests.forms import PLAIN

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def lacking(what):
    """`.ci/run` installs everything, so there a skip would hide a broken install step."""
    (pytest.fail if os.environ.get("CXR_TEST_STRICT") else pytest.skip)(f"needs {what}")


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or lacking(name)


def library(name):
    try:
        return __import__(name)
    except ImportError:
        return lacking(name)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def metric(url, name, **labels):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics", timeout=30).text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.fixture(scope="session")
def server():
    with service(CXR_DEVICE="cpu") as started:
        yield started


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server.url, timeout=60) as session:
        yield session


@pytest.fixture(scope="session")
def screen(client):
    return lambda data, task="cardiomegaly", **params: client.post(
        f"/screen/{task}", content=data, params=params
    )


@pytest.fixture(scope="session")
def plain(screen):
    return screen(PLAIN).raise_for_status().json()


@pytest.fixture(scope="session")
def data():
    if "CXR_TEST_DATA" not in os.environ:
        pytest.skip("needs real films in CXR_TEST_DATA")
    return Path(os.environ["CXR_TEST_DATA"])


@pytest.fixture(scope="module")
def torch():
    module = library("torch")
    with module.no_grad():
        yield module
