"""The DICOM node, as DCMTK and pynetdicom see it."""

import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pynetdicom import AE, build_context
from pynetdicom.pdu import A_ASSOCIATE_RQ
from pynetdicom.sop_class import (
    StorageCommitmentPushModel,
    StudyRootQueryRetrieveInformationModelFind,
    Verification,
)

from benchmarks.processes import COMMAND, free_port
from cxr_screen.errors import StartupError
from cxr_screen.exchange.addresses import Caller
from cxr_screen.exchange.association import introduction
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.imaging.limits import MAX_BYTES
from tests.conftest import eventually, metric
from tests.forms import FILM, GREY, SYNTAXES
from tests.pacs import (
    Certificates,
    StoreScp,
    dcmtk,
    listens,
    logged,
    new_film,
    node,
    read,
    scripted_scp,
    storescu,
)

CR = uid.ComputedRadiographyImageStorage


class Script:
    def answer(self, _):
        return 0


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    rig = Script()
    rig.folder = tmp_path_factory.mktemp("home")
    settings = {
        "CXR_DICOM_CALLERS": "STORESCU@127.0.0.0/24,ECHOSCU@127.0.0.1,FAR@192.0.2.1",
        "CXR_RESULTS_OBJECTS": "sr",
        "CXR_RESULTS_RETRIES": 0,
        "CXR_STALL_TIMEOUT": 3,
        "TMPDIR": rig.folder,
        "HOME": rig.folder,
    }
    with (
        scripted_scp(lambda sent: rig.answer(sent)) as (url, rig.received),
        node(CXR_RESULTS_URL=url, **settings) as rig.server,
    ):
        rig.port = rig.server.dicom_port
        yield rig


@contextmanager
def associated(port, *contexts):
    association = AE("STORESCU").associate("127.0.0.1", port, list(contexts), "CXRSCREEN")
    try:
        yield association
    finally:
        association.release()


def send(port, film):
    context = build_context(film.SOPClassUID, film.file_meta.TransferSyntaxUID)
    with associated(port, context) as association:
        return association.send_c_store(film)


def test_echo_from_a_listed_caller_only(rig):
    assert dcmtk("echoscu", rig.port)[0] == 0
    for options, reason in [
        (("-aet", "STRANGER"), "Calling AE Title Not Recognized"),
        (("-aet", "FAR"), "Calling AE Title Not Recognized"),
        (("-aec", "OTHER"), "Called AE Title Not Recognized"),
    ]:
        status, printed = dcmtk("echoscu", rig.port, *options)
        assert status != 0
        assert reason in printed
    assert logged(rig.server, "association rejected")[0]["calling"] == "STRANGER"
    assert metric(rig.server.url, "cxr_dicom_associations_total", outcome="unknown_caller") == 2


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_every_transfer_syntax(syntax, rig):
    study, file = new_film(GREY if syntax == uid.JPEGBaseline8Bit else FILM, syntax)
    assert send(rig.port, read(file)).Status == 0
    assert logged(rig.server, "instance")[-1]["outcome"] == "screened"
    assert rig.received[-1].StudyInstanceUID == study
    assert list(rig.folder.iterdir()) == []


def test_negotiation(rig):
    preferred = [uid.MPEG2MPML, uid.JPEGLSLossless, uid.ImplicitVRLittleEndian]
    taken = [CR, uid.XRayRadiationDoseSRStorage, "1.2.3.4"]
    contexts = [
        *(build_context(sop_class, preferred) for sop_class in taken),
        build_context(CR, uid.MPEG2MPML),
        build_context(StorageCommitmentPushModel),
        build_context(StudyRootQueryRetrieveInformationModelFind),
    ]
    with associated(rig.port, *contexts) as association:
        accepted = [(c.abstract_syntax, *c.transfer_syntax) for c in association.accepted_contexts]
        assert accepted == [(sop_class, uid.JPEGLSLossless) for sop_class in taken]
        assert [context.result for context in association.rejected_contexts] == [4, 3, 3]


@pytest.mark.parametrize("archives", [0xA700, 0x0110, 0xA900, 0xC000])
def test_a_film_whose_result_was_not_stored_gets_a700(archives, rig, monkeypatch):
    monkeypatch.setattr(rig, "answer", lambda _: archives)
    answer = send(rig.port, read(new_film()[1]))
    assert answer.Status == 0xA700
    assert f"{archives:04X}" in answer.ErrorComment


def test_a_bad_film_does_not_end_its_association(rig):
    files = [
        new_film(Rows=5000, ViewPosition=None)[1],
        new_film(Rows=5000)[1],
        new_film(ViewPosition="LL")[1],
        new_film()[1],
    ]
    assert storescu(rig.port, files, "--max-send-pdu", 4096) == [0xC000, 0xB007, 0, 0]


def test_films_past_the_limits_are_refused_and_not_held(rig):
    film = read(new_film(ViewPosition=None)[1])
    film.PixelData = bytes(MAX_BYTES)
    assert (answer := send(rig.port, film)).Status == 0xC000
    assert "128 MiB" in answer.ErrorComment
    assert metric(rig.server.url, "cxr_buffered_bytes") == 0


def request_for_echo():
    request = introduction("ECHOSCU", "CXRSCREEN")
    (context := build_context(Verification)).context_id = 1
    request.presentation_context_definition_list = [context]
    return A_ASSOCIATE_RQ(request).encode()


def until_closed(connection):
    with suppress(ConnectionError), connection.makefile("rb") as replies:
        return replies.read()
    return b""


ECHO = bytes.fromhex(
    "00000200 12000000 312e322e3834302e31303030382e312e3100"
    "00000001 02000000 3000 00001001 02000000 0100 00000008 02000000 0101"
)
CONVERSATION = (
    request_for_echo()
    + struct.pack(">BxIIBB", 4, len(ECHO) + 6, len(ECHO) + 2, 1, 3)
    + ECHO
    + struct.pack(">BxII", 5, 4, 0)
)


def converse(port, data):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(data)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        return until_closed(connection)


@given(st.dictionaries(st.integers(0, len(CONVERSATION) - 1), st.integers(0, 255), max_size=3))
def test_a_damaged_conversation_harms_only_itself(rig, damage):
    converse(rig.port, bytes(damage.get(at, byte) for at, byte in enumerate(CONVERSATION)))
    assert converse(rig.port, CONVERSATION).endswith(struct.pack(">BxII", 6, 4, 0))
    assert not logged(rig.server, "association failed")


def test_a_sender_that_stalls_is_aborted(rig):
    with socket.create_connection(("127.0.0.1", rig.port), timeout=60) as connection:
        connection.sendall(CONVERSATION[:-20])
        assert dcmtk("echoscu", rig.port)[0] == 0
        assert until_closed(connection).endswith(struct.pack(">BxII", 7, 4, 0))


def test_tls_both_ways_with_dcmtk(tmp_path):
    files = Certificates(tmp_path)
    archive = StoreScp(tmp_path, "+tls", files.server, files.server, "+cf", files.ca, "-rc", "+xi")
    settings = {
        "CXR_DICOM_CERTFILE": files.server,
        "CXR_DICOM_CLIENT_CA": files.ca,
        "CXR_RESULTS_URL": archive.urls["C-STORE"].replace("dicom:", "dicoms:"),
        "CXR_RESULTS_CA_BUNDLE": files.ca,
        "CXR_RESULTS_CERTFILE": files.client,
        "CXR_STOW_TASKS": "cardiomegaly,covid",
    }
    with archive.up(), node(**settings) as server:
        study, file = new_film()
        for options in ([], ["+tla", "+cf", files.ca]):
            assert storescu(server.dicom_port, [file], *options) == []
        assert archive.results(study) == []
        trusted = ["+tls", files.client, files.client, "+cf", files.ca]
        assert storescu(server.dicom_port, [file], *trusted) == [0]
        assert archive.modalities(study) == ["OT", "OT", "SR", "SR"]
        syntaxes = {read(file).file_meta.TransferSyntaxUID for file in archive.results(study)}
        assert syntaxes == {uid.ImplicitVRLittleEndian}


def test_sigterm_lets_the_film_in_hand_finish():
    go_on = threading.Event()
    with (
        scripted_scp(lambda _: go_on.wait(60) and 0) as (url, received),
        node(CXR_RESULTS_URL=url, CXR_RESULTS_OBJECTS="sr") as server,
        associated(server.dicom_port, build_context(Verification)),
        ThreadPoolExecutor() as pool,
    ):
        sent = pool.submit(storescu, server.dicom_port, [new_film()[1]])
        eventually(lambda: received)
        server.process.terminate()
        eventually(lambda: not listens(server.dicom_port))
        go_on.set()
        assert sent.result() == [0]
        server.process.wait(60)


def test_off_loopback_it_needs_callers_or_certificates():
    command = [*COMMAND, "serve", "--dicom-port", str(free_port()), "--dicom-host", "0.0.0.0"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refused.returncode == 2
    assert "CXR_DICOM_CALLERS" in refused.stderr
    ExchangeSettings.load(dicom_port=104, dicom_host="0.0.0.0", dicom_callers="PACS@192.0.2.1")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"dicom_callers": "PACS"}, "AET@ADDRESS"),
        ({"dicom_callers": "PACS@pacs.example"}, "IP address"),
        ({"dicom_aet": "A" * 17}, "16"),
        ({"dicom_client_ca": __file__}, "CXR_DICOM_CERTFILE"),
        ({"results_url": "dicom://pacs.example:104"}, "AET@HOST:PORT"),
        ({"results_url": "dicom://PACS@pacs.example"}, "AET@HOST:PORT"),
        ({"results_url": "dicom://A@pacs.example:104", "results_ca_bundle": __file__}, "dicoms"),
        ({"results_objects": "sr,pdf"}, "CXR_RESULTS_OBJECTS"),
    ],
)
def test_a_wrong_setting_is_named(settings, advice):
    with pytest.raises(StartupError, match=advice):
        ExchangeSettings.load(**settings)


def test_callers_match_by_title_and_network():
    caller = Caller.parse("CR ROOM@1@192.0.2.0/24")
    assert caller.matches("CR ROOM@1", "::ffff:192.0.2.7")
    assert not caller.matches("CR ROOM@1", "198.51.100.7")
    assert not caller.matches("CR ROOM@1", "2001:db8::1")
    assert not caller.matches("CR ROOM", "192.0.2.7")
