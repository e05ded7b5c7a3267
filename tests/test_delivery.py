"""Reading an archive's answers, and delivering to archives that misbehave."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import DataElement, Dataset, uid
from pydicom.filereader import read_dataset

from benchmarks.films import dataset, saved
from benchmarks.processes import free_port
from cxr_screen.exchange.cstore import as_implicit
from cxr_screen.exchange.delivery import Delivery, NotDelivered
from cxr_screen.exchange.diagnosis import check_destination
from cxr_screen.exchange.objects import SOP_CLASSES, Outgoing, Selection
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import Fate
from cxr_screen.exchange.stow import LONGEST_REPLY
from cxr_screen.exchange.stow_reply import Reply
from cxr_screen.findings import FINDINGS
from cxr_screen.library.screener import Screener
from tests.conftest import eventually, metric
from tests.forms import FILM, PLAIN
from tests.pacs import (
    HTTP,
    Certificates,
    Orthanc,
    ScriptedStow,
    listing,
    new_film,
    node,
    scripted_scp,
    stored,
    stow,
)

LISTED, FAILED, OTHER = "00081199", "00081198", "0008119A"
WARNED = {
    LISTED: {"Value": [{"00081155": {"Value": ["1.2"]}, "00081196": {"Value": [0xB000]}}]},
}
XML = """<?xml version="1.0"?><NativeDicomModel {}><DicomAttribute tag="{}" vr="SQ">
<Item number="1"><DicomAttribute tag="00081155" vr="UI"><Value number="1">1.2</Value>
</DicomAttribute><DicomAttribute tag="00081197" vr="US"><Value number="1">{}</Value>
</DicomAttribute></Item></DicomAttribute></NativeDicomModel>"""
NAMESPACE = 'xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM"'


@pytest.mark.parametrize(
    ("status", "body", "fate"),
    [
        (200, listing(LISTED, ["1.2"]), Fate.STORED),
        (200, [listing(LISTED, ["1.1"]), listing(LISTED, ["1.2"])], Fate.STORED),
        (202, WARNED, Fate.STORED),
        (202, listing(LISTED, ["1.2"]) | listing(FAILED, ["1.3"], 0xC000), Fate.STORED),
        (409, listing(FAILED, ["1.2"], 45070), Fate.STORED),
        (409, listing(FAILED, ["1.2"], 0x0111), Fate.STORED),
        (200, XML.format("", LISTED, 0), Fate.STORED),
        (200, XML.format(NAMESPACE, LISTED, 0), Fate.STORED),
        (409, XML.format(NAMESPACE, FAILED, 45070), Fate.STORED),
        (409, XML.format("", FAILED, 0xA900), Fate.REJECTED),
        (200, listing(LISTED, []), Fate.RETRY),
        (200, listing(LISTED, ["1.22"]), Fate.RETRY),
        (200, listing(LISTED, ["1.2"]) | listing(FAILED, ["1.2"], 0xA700), Fate.RETRY),
        (200, "", Fate.RETRY),
        (200, "<html>Sign in, 1.2</html>", Fate.RETRY),
        (409, listing(FAILED, ["1.3"], 45070), Fate.RETRY),
        (409, {OTHER: {"Value": [{"00081197": {"Value": [45070]}}]}}, Fate.RETRY),
        (409, listing(FAILED, ["1.2"], 45071), Fate.RETRY),
        (409, listing(FAILED, ["1.2"], 0x0110), Fate.RETRY),
        (400, listing(FAILED, ["1.2"], 0x0110), Fate.RETRY),
        (409, listing(FAILED, ["1.2"], 0xA710), Fate.RETRY),
        (500, listing(LISTED, ["1.2"]), Fate.RETRY),
        *((status, "", Fate.RETRY) for status in (204, 302, 401, 403, 404, 429, 503)),
        (409, listing(FAILED, ["1.2"], 0x0122), Fate.UNSUPPORTED),
        (409, listing(FAILED, ["1.2"], 0xC000), Fate.REJECTED),
        (409, {OTHER: {"Value": [{"00081197": {"Value": [0xC000]}}]}}, Fate.REJECTED),
        (415, "", Fate.REJECTED),
    ],
)
def test_a_reply_is_read(status, body, fate):
    text = body if isinstance(body, str) else json.dumps(body)
    media_type = "application/dicom+" + ("xml" if text.startswith("<?xml") else "json")
    assert Reply.read(status, media_type, text.encode()).verdict("1.2").fate is fate


KEYS = st.sampled_from([LISTED, FAILED, OTHER, "00081155", "00081197", "Value"])
ANY_JSON = st.recursive(
    st.none() | st.floats() | st.sampled_from(["1.3", 45070]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)


@given(st.integers(200, 599), ANY_JSON)
def test_no_reply_stores_an_object_that_it_does_not_name(status, body):
    reply = Reply.read(status, "application/json", json.dumps(body).encode())
    assert reply.verdict("1.2").fate is not Fate.STORED


def outgoing(kind, spare=False):
    named = {"SOPClassUID": SOP_CLASSES[kind], "SOPInstanceUID": uid.generate_uid()}
    finding = "cardiomegaly" if kind in ("sr", "sc") else None
    return Outgoing.of(saved(dataset(FILM[:8, :8], **named)), kind, finding, spare)


SR, SC, SEG, SPARE = outgoing("sr"), outgoing("sc"), outgoing("seg"), outgoing("sc", spare=True)


def delivering(url, script, **settings):
    async def run():
        given = {f"results_{name}": value for name, value in settings.items()}
        async with aclosing(Delivery(ExchangeSettings.load(results_url=url, **given))) as delivery:
            return await script(delivery)

    return asyncio.run(run())


def deliver(url, objects=(SR, SC), **settings):
    return delivering(url, lambda delivery: delivery.send(objects), **{"retries": 0} | settings)


@pytest.fixture
def archive():
    with ScriptedStow() as started:
        yield started


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_retry_sends_only_what_is_missing(archive):
    archive.answer = lambda objects: stored(objects[:1])
    deliver(archive.url, retries=1)
    assert archive.requests == [[SR.sop_instance, SC.sop_instance], [SC.sop_instance]]


def test_a_rejection_is_not_retried(archive):
    archive.answer = lambda _: (415, b"")
    with pytest.raises(NotDelivered) as caught:
        deliver(archive.url, retries=3)
    assert (caught.value.permanent, len(archive.requests)) == (True, 1)


def test_a_replys_size_is_capped(archive):
    archive.answer = lambda objects: (200, stored(objects)[1] + b" " * LONGEST_REPLY)
    with pytest.raises(NotDelivered, match="longer than"):
        deliver(archive.url)


def test_the_token(archive):
    deliver(archive.url, token="open-sesame")
    assert archive.headers[0]["Authorization"] == "Bearer open-sesame"


def test_the_ca_bundle_and_a_client_certificate(files):
    with (
        ScriptedStow(files.server_context(demands_client=True)) as web,
        scripted_scp(tls=files.server_context(demands_client=True)) as (node_url, received),
    ):
        for url in (web.url, node_url):
            with pytest.raises(NotDelivered, match="not trusted"):
                deliver(url, certfile=files.client)
            with pytest.raises(NotDelivered, match=r"not trusted.*mismatch"):
                deliver(url.replace("127.0.0.1", "localhost"), ca_bundle=files.ca)
            with pytest.raises(NotDelivered):
                deliver(url, ca_bundle=files.ca)
            deliver(url, ca_bundle=files.ca, certfile=files.client)
        assert (len(web.requests), len(received)) == (1, 2)


@pytest.mark.parametrize("url", ["http://127.0.0.1:{}", "dicom://PACS@127.0.0.1:{}"])
def test_the_deadline_and_the_timeout(url, silent_port):
    with pytest.raises(NotDelivered, match="CXR_RESULTS_DEADLINE") as caught:
        deliver(url.format(silent_port), timeout=3600, deadline=0.2)
    assert not caught.value.permanent
    with pytest.raises(NotDelivered, match="in time"):
        deliver(url.format(silent_port), timeout=0.2, deadline=3600)


def test_a_dead_destination_gets_one_attempt_at_a_time_until_it_answers(archive):
    def hang_up(_):
        raise ConnectionError

    async def film(delivery):
        async with delivery.turn():
            return await delivery.send([SR])

    async def script(delivery):
        archive.answer = hang_up
        with pytest.raises(NotDelivered, match="broke off"):
            await film(delivery)
        with pytest.raises(NotDelivered, match="stopped answering"):
            await film(delivery)
        assert len(archive.requests) == 2
        while len(archive.requests) == 2:
            await asyncio.gather(*(film(delivery) for _ in range(5)), return_exceptions=True)
            await asyncio.sleep(0.02)
        assert len(archive.requests) == 3
        archive.answer = stored
        while delivery.dead:
            await asyncio.gather(film(delivery), asyncio.sleep(0.02), return_exceptions=True)
        assert await asyncio.gather(*(film(delivery) for _ in range(5))) == [""] * 5

    delivering(archive.url, script, retries=1)


@pytest.mark.parametrize("status", [0xB000, 0xB006, 0xB007, 0x0111])
def test_a_c_store_warning_or_duplicate_is_stored(status):
    with scripted_scp(lambda _: status) as (url, received):
        assert deliver(url) == ""
    assert [sent.SOPInstanceUID for sent in received] == [SR.sop_instance, SC.sop_instance]


@pytest.mark.parametrize(
    ("takes", "objects", "arrive"),
    [
        (["sr", "sc", "seg"], [SR, SPARE, SEG], [SR, SEG]),
        (["sr"], [SR, SC, SEG], [SR]),
        (["sc"], [SR, SC, SEG], [SC]),
        (["sc"], [SR, SPARE], [SPARE]),
    ],
)
def test_it_falls_back_to_what_the_archive_takes(takes, objects, arrive):
    with scripted_scp(classes=[SOP_CLASSES[kind] for kind in takes]) as (url, received):
        left_out = deliver(url, objects)
    assert [sent.SOPInstanceUID for sent in received] == [sent.sop_instance for sent in arrive]
    assert ("sr not taken" in left_out) == ("sr" not in takes)


def test_outlines_alone_are_no_result():
    with scripted_scp(classes=[SOP_CLASSES["seg"]]) as (url, _), pytest.raises(NotDelivered):
        deliver(url, [SR, SC, SEG])


@given(st.binary(min_size=1, max_size=8), st.sampled_from([None, "ISO_IR 100", "ISO_IR 192"]))
def test_implicit_vr_keeps_identifiers_byte_for_byte(raw, character_set):
    film, item, value = (
        dataset(FILM[:8, :8], SpecificCharacterSet=character_set),
        Dataset(),
        raw * 2,
    )
    film.add(DataElement("PatientID", "LO", value))
    item.add(DataElement("AccessionNumber", "SH", value))
    film.ReferencedRequestSequence = [item]
    sent = read_dataset(BytesIO(as_implicit(saved(film))), True, True)
    assert sent.get_item("PatientID").value == value
    assert sent.ReferencedRequestSequence[0].get_item("AccessionNumber").value == value
    assert sent.PixelData == film.PixelData


def test_the_settings_pick_the_objects(monkeypatch):
    with Screener("cpu", workers=1) as screener:
        screening = screener.screen(PLAIN, "cardiomegaly,covid")
    for name, presence in (("cardiomegaly", "absent"), ("covid", "undetermined")):
        monkeypatch.setattr(type(FINDINGS[name]), "presence", lambda *_, p=presence: p)

    def made(kinds, negative_pictures):
        objects = Selection(frozenset(kinds), negative_pictures)(screening)
        assert all(sent.sop_class == SOP_CLASSES[sent.kind] for sent in objects)
        return [f"{sent.kind} {sent.finding}" + " spare" * sent.spare for sent in objects]

    each = ["sr cardiomegaly", "sc cardiomegaly", "sr covid", "sc covid"]
    assert made(SOP_CLASSES, True) == [*each, "gsps None", "seg None"]
    assert made(["sr", "sc"], False) == [each[0], f"{each[1]} spare", *each[2:]]
    assert made(["sc"], False) == ["sc covid"]


def test_a_hung_destination_leaves_room_for_other_films(archive):
    go_on = threading.Event()
    archive.answer = lambda objects: go_on.wait(120) and stored(objects)
    patient = {"CXR_RESULTS_TIMEOUT": 120, "CXR_RESULTS_DEADLINE": 120}
    with (
        node(CXR_RESULTS_URL=archive.url, CXR_MAX_REQUESTS=1, **patient) as server,
        ThreadPoolExecutor() as pool,
    ):
        sent = []
        for count in (1, 2, 3):
            sent.append(pool.submit(stow, server, [new_film()[1]]))
            eventually(lambda: len(archive.requests) == count)  # noqa: B023
        assert HTTP.post(f"{server.url}/screen/cardiomegaly", content=PLAIN).status_code == 200
        go_on.set()
        assert [future.result()[0] for future in sent] == [200] * 3
        eventually(lambda: metric(server.url, "cxr_buffered_bytes") == 0)


def test_doctor_says_what_is_wrong(tmp_path, files, monkeypatch):
    def check(url, well, words, **more):
        with monkeypatch.context() as patch:
            for name, value in {"URL": url, **more}.items():
                patch.setenv(f"CXR_RESULTS_{name}", value)
            found, (line,) = check_destination()
        assert (found, words in line, "secret" in line) == (well, True, False), line

    orthanc = Orthanc(tmp_path, AuthenticationEnabled=True, RegisteredUsers={"cxr": "secret"})
    orthanc.url, login = orthanc.url.replace("//", "//cxr:secret@"), {"USERNAME": "cxr"}
    with orthanc.up():
        check(orthanc.urls["C-STORE"], True, "answers C-ECHO; takes sr, sc")
        check(orthanc.urls["C-STORE"].replace("CXRSCREEN", "X"), False, "Called AE title")
        check(orthanc.urls["C-STORE"].replace("dicom:", "dicoms:"), False, "TLS")
        check(f"{orthanc.url}/dicom-web", True, "answers STOW-RS")
        check(orthanc.urls["STOW-RS"], False, "credentials", **login)
        check(f"{orthanc.url}/elsewhere", False, "DICOMweb base")
        assert HTTP.get(f"{orthanc.url}/instances").json() == []
    check(f"dicom://PACS@127.0.0.1:{free_port()}", False, "connection refused")
    check(f"http://127.0.0.1:{free_port()}", False, "connection refused")
    with scripted_scp(classes=[SOP_CLASSES["sc"]]) as (url, _):
        check(url, True, "does not take sr")
        check(url, False, "does not take sr", OBJECTS="sr")
    with scripted_scp(tls=files.server_context()) as (url, _):
        check(url, False, "CXR_RESULTS_CA_BUNDLE")
        check(url.replace("dicoms:", "dicom:"), False, "TLS")
