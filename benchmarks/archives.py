"""Archives that keep nothing, and DCMTK's sender, so that only the service is timed."""

import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import NamedTemporaryFile

from pydicom import Dataset

from benchmarks.processes import free_port, running

_INSTANCE_UID = re.compile(rb"\x02\x00\x03\x00UI..([\d.]+)", re.DOTALL)
_PROMPT = {"TCP_NODELAY": "1"}  # or DCMTK itself adds 40 ms to each message
_FILMS_SENT = 12


def find_dcmtk(name: str) -> str | None:
    """pynetdicom installs scripts of the same names, which may come first on the path."""
    folders = [folder for folder in os.get_exec_path() if Path(folder, "dcmdump").exists()]
    return shutil.which(name, path=os.pathsep.join(folders))


class _StowSink(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        body, listing = self.rfile.read(int(self.headers["Content-Length"])), Dataset()
        listing.ReferencedSOPSequence = []
        for instance in _INSTANCE_UID.findall(body):
            listing.ReferencedSOPSequence.append(item := Dataset())
            item.ReferencedSOPInstanceUID = instance.decode()
        reply = listing.to_json().encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


@contextmanager
def stow_sink() -> Iterator[str]:
    """Gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _StowSink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{sink.server_port}"
        sink.shutdown()


@contextmanager
def store_sink() -> Iterator[str]:
    """Gives its URL."""
    port = free_port()
    command = [find_dcmtk("storescp"), "--ignore", "--max-pdu", 131072, port]
    with running(command, "", None, **_PROMPT):
        yield f"dicom://PACS@127.0.0.1:{port}"


def store_ms(port: int, file: bytes) -> float:
    """For each further film on an open association."""
    with NamedTemporaryFile() as film:
        film.write(file)
        film.flush()

        def seconds(count: int) -> float:
            options = ["--repeat", count, "--max-send-pdu", 131072, "-aec", "CXRSCREEN"]
            command = [find_dcmtk("storescu"), *options, "127.0.0.1", port, film.name]
            began = time.perf_counter()
            subprocess.run(list(map(str, command)), check=True, env=os.environ | _PROMPT)
            return time.perf_counter() - began

        one, many = (min(seconds(count) for _ in range(3)) for count in (1, 1 + _FILMS_SENT))
    return (many - one) / _FILMS_SENT * 1000
