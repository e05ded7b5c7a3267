"""Starts real servers on loopback, for benchmarks, tests and evaluation."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
import psutil

COMMAND = (sys.executable, "-m", "cxr_screen")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass
class Server:
    process: psutil.Popen
    url: str
    log_path: Path
    seconds_to_ready: float = 0

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def resident_mb(self) -> float:
        """Summed over its processes, so libraries that they share count more than once."""
        total = 0
        for process in self.family:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 1e6

    def wait_for(self, path: str, timeout: float) -> None:
        began = time.monotonic()
        with httpx.Client(verify=False, trust_env=False) as client:
            while self.process.poll() is None and time.monotonic() - began < timeout:
                with suppress(httpx.TransportError):
                    if client.get(self.url + path).is_success:
                        return
                time.sleep(0.05)
        raise RuntimeError(f"the server did not start:\n{self.log}")


@contextmanager
def running(
    command: Sequence[object], url: str, ready: str | None, **environment: object
) -> Iterator[Server]:
    """Runs a command, once `ready` answers under its URL, and then ends it and its children."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    with NamedTemporaryFile() as log:
        began = time.monotonic()
        process = psutil.Popen(
            [str(word) for word in command], env=variables, stdout=log, stderr=subprocess.STDOUT
        )
        server = Server(process, url, Path(log.name))
        try:
            if ready:
                server.wait_for(ready, timeout=240)
            server.seconds_to_ready = time.monotonic() - began
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                family = server.family
                process.terminate()
                psutil.wait_procs([process], timeout=20)
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.poll()


@contextmanager
def service(*options: object, port: int | None = None, **environment: object) -> Iterator[Server]:
    port = port or free_port()
    url = f"{'https' if '--ssl-certfile' in options else 'http'}://127.0.0.1:{port}"
    with running(
        [*COMMAND, "serve", "--port", port, *options], url, "/health/ready", **environment
    ) as server:
        yield server
