"""Real peers for the PACS tests: Orthanc, DCMTK, and scripted archives."""

import json
import re
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pydicom
import trustme
from pydicom import Dataset, uid
from pynetdicom import AE, AllStoragePresentationContexts, evt

from benchmarks.archives import find_dcmtk
from benchmarks.films import dicom
from benchmarks.load import stow_request
from benchmarks.processes import free_port, running, service
from tests.conftest import ROOT, eventually, lacking, program
from tests.forms import FILM

NOISE = np.random.default_rng(0).integers(4096, size=(300, 300), dtype=np.uint16)
HTTP = httpx.Client(timeout=60, trust_env=False)


def read(file):
    return pydicom.dcmread(BytesIO(file))


def new_film(pixels=FILM, syntax=uid.ExplicitVRLittleEndian, **attributes):
    unique = {"StudyInstanceUID": uid.generate_uid(), "SOPInstanceUID": uid.generate_uid()}
    attributes = unique | attributes
    return attributes["StudyInstanceUID"], dicom(pixels, syntax, **attributes)


def new_study():
    study, frontal = new_film()
    return study, [frontal, new_film(NOISE, StudyInstanceUID=study, ViewPosition="LL")[1]]


def dcmtk_program(name):
    return find_dcmtk(name) or lacking(f"DCMTK's {name}")


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Archive:
    def modalities(self, study):
        return sorted(read(file).Modality for file in self.results(study))


class Orthanc(Archive):
    """deploy/'s configuration, on free ports, and restartable."""

    def __init__(self, folder, **extra):
        self.port, self.dicom_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config, self.storage = folder / f"{self.port}.json", folder / f"{self.port}-files"
        changes = {
            "HttpPort": self.port,
            "DicomPort": self.dicom_port,
            "RemoteAccessAllowed": False,
            "StorageDirectory": str(self.storage),
            "IndexDirectory": str(folder / f"{self.port}-index"),
            "Plugins": list(
                map(str, Path("/usr/share/orthanc/plugins").glob("libOrthancDicomWeb.so"))
            ),
        }
        shipped = json.loads((ROOT / "deploy/orthanc/orthanc.json").read_text())
        self.config.write_text(json.dumps(shipped | changes | extra))
        self.urls = {
            "STOW-RS": f"{self.url}/dicom-web",
            "C-STORE": f"dicom://{(shipped | extra)['DicomAet']}@127.0.0.1:{self.dicom_port}",
        }

    def up(self):
        return running([program("Orthanc"), self.config], self.url, "/system")

    def add(self, file):
        return HTTP.post(f"{self.url}/instances", content=file).raise_for_status().json()["ID"]

    def instances(self, study):
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study}}
        return HTTP.post(f"{self.url}/tools/find", json=query).json()

    def results(self, study):
        files = (HTTP.get(f"{self.url}/instances/{i}/file").content for i in self.instances(study))
        return [file for file in files if read(file).get("Manufacturer") == "cxr-screen"]

    def marks(self, study):
        replies = (
            HTTP.get(f"{self.url}/instances/{i}/metadata/4096") for i in self.instances(study)
        )
        return [reply.text if reply.is_success else None for reply in replies]


class StoreScp(Archive):
    """DCMTK's archive, which names each file after its UID."""

    def __init__(self, folder, *options):
        self.port, self.options = free_port(), options
        self.folder = folder / str(self.port)
        self.folder.mkdir()
        self.urls = {"C-STORE": f"dicom://PACS@127.0.0.1:{self.port}"}

    @contextmanager
    def up(self):
        command = [dcmtk_program("storescp"), *self.options, "-od", self.folder, self.port]
        with running(command, "", None) as started:
            eventually(lambda: listens(self.port))
            yield started

    def results(self, study):
        files = (path.read_bytes() for path in self.folder.iterdir())
        return [file for file in files if read(file).StudyInstanceUID == study]


@contextmanager
def node(*options, dicom_port=None, **settings):
    """A service with both doors open."""
    dicom_port = dicom_port or free_port()
    with service("--dicom-port", dicom_port, *options, CXR_DEVICE="cpu", **settings) as server:
        server.dicom_port = dicom_port
        yield server


def dcmtk(tool, port, *options, files=()):
    """Gives the exit status, and all that was printed."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.dcm") for index in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            path.write_bytes(file)
        command = [
            dcmtk_program(tool),
            "-d",
            "-aec",
            "CXRSCREEN",
            *options,
            "127.0.0.1",
            port,
            *paths,
        ]
        done = subprocess.run(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=120
        )
    return done.returncode, done.stdout.decode(errors="replace")


def storescu(port, files, *options):
    """The status of each C-STORE."""
    printed = dcmtk("storescu", port, "--no-halt", *options, files=files)[1]
    return [int(status, 16) for status in re.findall(r"DIMSE Status +: 0x(\w{4})", printed)]


def stow(server, files, path="studies", **headers):
    body, content_type = stow_request(files)
    reply = HTTP.post(
        f"{server.url}/dicomweb/{path}",
        content=iter([body]),
        headers={"Content-Type": content_type, **headers},
    )
    is_problem = "problem" in reply.headers["content-type"]
    return reply.status_code, reply.json() if is_problem else Dataset.from_json(reply.text)


def logged(server, message):
    lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
    return [line for line in lines if line["message"] == message]


def listing(tag, instances, reason=None):
    """A STOW-RS reply's sequence, as JSON."""
    why = {"00081197": {"vr": "US", "Value": [reason]}} if reason else {}
    items = [{"00081155": {"vr": "UI", "Value": [instance]}, **why} for instance in instances]
    return {tag: {"vr": "SQ", "Value": items}}


def stored(objects):
    return 200, json.dumps(listing("00081199", [o.SOPInstanceUID for o in objects])).encode()


class ScriptedStow(ThreadingHTTPServer):
    """`answer(objects)` gives each reply's status and body."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _StowHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/web"
        self.answer, self.requests, self.headers = stored, [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """Clients that leave are part of the script."""


class _StowHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        parts = (b"\r\n" + body).split(b"\r\n--" + self.headers.get_param("boundary").encode())
        objects = [read(part.partition(b"\r\n\r\n")[2]) for part in parts[1:-1]]
        self.server.requests.append([o.SOPInstanceUID for o in objects])
        self.server.headers.append(self.headers)
        status, reply = self.server.answer(objects)
        self.send_response(status)
        self.send_header("Content-Type", "application/dicom+json")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def scripted_scp(answer=lambda _: 0, classes=None, tls=None):
    """pynetdicom's own transport. Gives its URL, and the objects that it is sent."""
    received, archive = [], AE("PACS")
    archive.require_called_aet = True
    for sop_class in classes or [c.abstract_syntax for c in AllStoragePresentationContexts]:
        archive.add_supported_context(sop_class)
    archive.add_supported_context("1.2.840.10008.1.1")

    def on_store(event):
        received.append(read(event.encoded_dataset()))
        return answer(received[-1])

    server = archive.start_server(
        ("127.0.0.1", 0), False, ssl_context=tls, evt_handlers=[(evt.EVT_C_STORE, on_store)]
    )
    try:
        yield f"dicom{'s' * bool(tls)}://PACS@127.0.0.1:{server.server_address[1]}", received
    finally:
        archive.shutdown()


class Certificates:
    """An authority, and files for a server on loopback and for a client."""

    def __init__(self, folder):
        authority = trustme.CA(key_type=trustme.KeyType.RSA)
        authority.cert_pem.write_to_path(ca := folder / "ca.pem")
        self.ca, self.server, self.client = ca, folder / "server.pem", folder / "client.pem"
        for path, name in ((self.server, "127.0.0.1"), (self.client, "client.example")):
            issued = authority.issue_cert(name, key_type=trustme.KeyType.RSA)
            issued.private_key_and_cert_chain_pem.write_to_path(path)

    def server_context(self, demands_client=False):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca)
        context.load_cert_chain(self.server)
        context.verify_mode = ssl.CERT_REQUIRED if demands_client else ssl.CERT_NONE
        return context
