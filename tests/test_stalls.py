"""No client can hold the service, and a service that cannot screen says so."""

import asyncio
import shutil
import socket
import time
from contextlib import ExitStack

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.processes import service
from cxr_screen.errors import InternalError, NotReady, Overloaded
from cxr_screen.imaging.limits import MAX_BYTES, MIB
from cxr_screen.service import health
from cxr_screen.service.admission import Admission
from cxr_screen.settings import MODELS
from tests.conftest import eventually, metric
from tests.forms import PLAIN
from tests.stress.stalls import beside, never_reading, post, upload
from tests.test_limits import in_flight, status_of


@pytest.fixture(scope="module")
def strict():
    with service(
        CXR_WORKERS=1, CXR_MAX_REQUESTS=3, CXR_MAX_BUFFERED_MIB=129, CXR_STALL_TIMEOUT=2
    ) as started:
        yield started


@pytest.mark.parametrize(
    ("count", "length", "sent", "trickle"),
    [(3, MAX_BYTES - MIB, 0, False), (64, MIB, 0, True), (1, MAX_BYTES - MIB, 100 * MIB, True)],
    ids=["silent", "trickling", "quick, then trickling"],
)
def test_slow_uploads_are_dropped_while_others_are_served(count, length, sent, trickle, strict):
    before = metric(strict.url, "cxr_requests_total", outcome="upload_timeout")
    with ExitStack() as stack:
        slow = [stack.enter_context(upload(strict, length, bytes(sent))) for _ in range(count)]
        assert metric(strict.url, "cxr_buffered_bytes") <= sent
        assert set(beside(strict, slow, trickle)[0]) == {200}
    assert metric(strict.url, "cxr_requests_total", outcome="upload_timeout") == before + count


def test_a_slow_but_steady_upload_is_served(strict):
    def pieces():
        for start in range(0, len(PLAIN), size := len(PLAIN) // 12):
            time.sleep(0.25)
            yield PLAIN[start : start + size]

    assert post(strict, pieces()).status_code == 200


def test_bytes_that_arrived_fill_the_memory(server):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(upload(server, MAX_BYTES, bytes(100 * MIB)))
        eventually(lambda: metric(server.url, "cxr_buffered_bytes") == 300 * MIB)
        with upload(server, 100 * MIB) as refused:
            assert status_of(refused) == 503
    in_flight(server, 0)
    assert metric(server.url, "cxr_buffered_bytes") == 0


def test_an_unread_reply_is_counted_and_then_dropped(strict):
    size = len(
        httpx.post(f"{strict.url}/screen/covid?format=sc", content=PLAIN, timeout=60).content
    )
    with never_reading(strict) as connection:
        eventually(lambda: metric(strict.url, "cxr_buffered_bytes") > len(PLAIN))
        assert set(beside(strict, [])[0]) == {200}
        assert len(connection.recv(size, socket.MSG_WAITALL)) < size
    assert metric(strict.url, "cxr_requests_total", outcome="reply_timeout") == 1
    assert '"level": "error"' not in strict.log


def test_shutdown_has_a_deadline():
    with service(CXR_SHUTDOWN_TIMEOUT=1, CXR_STALL_TIMEOUT=600, CXR_UPLOAD_TIMEOUT=600) as server:
        with never_reading(server), upload(server, 100):
            eventually(lambda: metric(server.url, "cxr_buffered_bytes") > len(PLAIN))
            family = server.family
            server.process.terminate()
            server.process.wait(60)
        eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4 * MIB)), max_size=30))
def test_memory_stays_bounded_and_replies_leave_half_for_films(steps):
    admission, replies = Admission(max_slots=1, max_bytes=8 * MIB), 0
    with ExitStack() as stack:
        for is_reply, size in steps:
            ticket = stack.enter_context(admission.admit())
            try:
                stack.enter_context(admission.replying(ticket, size)) if is_reply else ticket.hold(
                    size
                )
            except Overloaded:
                continue
            replies += size * is_reply * (size > MIB // 16)
            assert admission.bytes <= 8 * MIB
            assert replies <= 4 * MIB
    assert (admission.bytes, admission.requests) == (0, 0)


def test_readiness_fails_while_workers_cannot_start_and_then_recovers(tmp_path):
    models = shutil.copytree(MODELS, tmp_path / "models")
    with service(CXR_WORKERS=1, CXR_MODELS=models) as server:

        def probe(name):
            return httpx.get(f"{server.url}/health/{name}", timeout=60).status_code

        models.rename(tmp_path / "away")
        for worker in server.process.children():
            worker.kill()
        assert post(server).status_code == 500
        eventually(lambda: probe("ready") == 503)
        assert probe("live") == 200
        (tmp_path / "away").rename(models)
        eventually(lambda: probe("ready") == 200)
        assert post(server).status_code == 200


def test_liveness_follows_a_fault_that_lasts(monkeypatch):
    def broken():
        raise InternalError

    monkeypatch.setattr(health, "_FATAL_SECONDS", 0)
    state = health.Health(broken)
    state.doubt()
    with pytest.raises(NotReady):
        asyncio.run(state.check_live())


def test_every_counter_starts_at_zero(strict):
    text = httpx.get(f"{strict.url}/metrics").text
    for series in (
        'cxr_requests_total{outcome="internal_error",route="/screen"}',
        'cxr_requests_total{outcome="overloaded",route="/dicomweb/studies"}',
        'cxr_results_total{class="indeterminate",task="cardiomegaly"}',
        'cxr_stow_instances_total{outcome="undelivered"}',
        'cxr_ctr_count{view="AP"}',
    ):
        assert f"{series} 0.0" in text
