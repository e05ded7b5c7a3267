import os
import signal
import socket
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
from pydicom import uid

from benchmarks.films import dicom, picture
from benchmarks.processes import service
from cxr_screen.imaging.limits import MAX_BYTES, MIB
from tests.conftest import eventually, metric
from tests.forms import FILM, GREY, PLAIN, with_stream
from tests.stress.soak import alone_and_together, flood, mixed
from tests.stress.stalls import post, upload


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def huge_png():
    small = picture(GREY[:8, :8])
    header = b"IHDR" + struct.pack(">II", 9000, 9000) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


TOO_LARGE = {
    "PNG": huge_png,
    "DICOM": lambda: dicom(GREY, Rows=9000, Columns=9000),
    "deflated DICOM": lambda: dicom(
        GREY, uid.DeflatedExplicitVRLittleEndian, Rows=9000, Columns=9000
    ),
    "deflate bomb": lambda: dicom(
        np.zeros((9000, 9000), np.uint16), uid.DeflatedExplicitVRLittleEndian, Rows=9, Columns=9
    ),
    "stream larger than its header": lambda: with_stream(
        uid.JPEG2000Lossless, lambda frame: frame[:8] + struct.pack(">II", 9000, 9000) + frame[16:]
    ),
}


@pytest.fixture(scope="module")
def small():
    with service(
        CXR_WORKERS=1,
        CXR_MAX_REQUESTS=3,
        CXR_MAX_BUFFERED_MIB=129,
        CXR_UPLOAD_TIMEOUT=2,
        CXR_DECODE_TIMEOUT=5,
    ) as started:
        yield started


def in_flight(server, count):
    eventually(lambda: metric(server.url, "cxr_requests_in_flight") == count)


def decoder_of(server):
    (decoder,) = eventually(
        lambda: [child for child in server.process.children() if child.status() != "zombie"]
    )
    return decoder


def test_a_declared_size_is_refused_before_any_body(server):
    with upload(server, MAX_BYTES + 1) as connection:
        assert status_of(connection) == 413


def test_a_chunked_body_is_refused_when_it_crosses_the_limit(server):
    with socket.create_connection(
        ("127.0.0.1", httpx.URL(server.url).port), timeout=60
    ) as connection:
        connection.sendall(
            b"POST /screen/covid HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        for _ in range(MAX_BYTES // MIB + 1):
            connection.sendall(b"100000\r\n" + bytes(MIB) + b"\r\n")
        assert status_of(connection) == 413


@pytest.mark.parametrize("name", TOO_LARGE)
def test_sizes_are_checked_before_decoding(name, screen):
    assert screen(TOO_LARGE[name]()).json()["code"] == "too_large"


def test_a_slow_upload_times_out(small):
    with upload(small, 100, b"slow") as connection:
        assert status_of(connection) == 408


def test_a_full_service_refuses_but_still_answers_probes(small):
    with ExitStack() as stack:
        (decoder := decoder_of(small)).suspend()
        stack.callback(decoder.resume)
        for _ in range(3):
            stack.enter_context(upload(small, len(PLAIN), PLAIN))
        eventually(lambda: metric(small.url, "cxr_queue_depth") == 2)
        reply = post(small)
        assert (reply.json()["code"], reply.headers["retry-after"]) == ("overloaded", "2")
        assert httpx.get(f"{small.url}/health/ready").is_success
    in_flight(small, 0)
    assert metric(small.url, "cxr_buffered_bytes") == 0
    assert post(small).is_success


def test_a_client_that_left_costs_no_inference(small):
    before = metric(small.url, "cxr_stage_seconds_count", stage="inference")
    decoder = decoder_of(small)
    decoder.suspend()
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(upload(small, len(PLAIN), PLAIN))
        eventually(lambda: metric(small.url, "cxr_queue_depth") == 2)
    httpx.get(f"{small.url}/health/live")  # by its answer, the server has seen them go
    decoder.resume()
    in_flight(small, 0)
    # Only the film that a worker already had is finished.
    assert metric(small.url, "cxr_stage_seconds_count", stage="inference") <= before + 1


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_lost_decoder_costs_one_request(fault, small):
    decoder = decoder_of(small)
    decoder.suspend()
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(post, small)
        in_flight(small, 1)
        if fault == "crash":
            time.sleep(0.5)
            decoder.send_signal(signal.SIGSEGV)
            decoder.resume()
        problem = pending.result().json()
    expected = {"crash": (500, "internal_error"), "hang": (503, "timed_out")}[fault]
    assert (problem["status"], problem["code"]) == expected
    assert httpx.get(f"{small.url}/health/ready", timeout=60).is_success
    assert all(post(small).is_success for _ in range(3))  # the probe's trial ends meanwhile
    assert decoder_of(small).pid != decoder.pid


def test_an_idle_decoder_that_dies_costs_nothing(small):
    decoder = decoder_of(small)
    decoder.kill()
    eventually(lambda: decoder.status() == "zombie")
    assert post(small).is_success


def test_sigterm_finishes_requests_in_flight():
    file = dicom(FILM)
    with service() as server, upload(server, len(file), file[:1000]) as connection:
        in_flight(server, 1)
        family = server.family
        os.kill(server.process.pid, signal.SIGTERM)
        eventually(lambda: "Shutting down" in server.log)
        connection.sendall(file[1000:])
        assert status_of(connection) == 200
        server.process.wait(60)
        assert not any(process.is_running() for process in family)


def test_fifty_films_at_once_get_their_own_results(server):
    alone, together = alone_and_together(server.url, 50)
    assert together == alone
    assert len(set(alone)) == 50


def test_mixed_requests_are_all_answered_rightly(server):
    assert mixed(server.url, 120) == {"as expected": 120}


def test_overload_gives_only_200_and_503(small):
    assert set(flood(small, clients=30, requests=2, file=PLAIN)[0]) == {200, 503}
