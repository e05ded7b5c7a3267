"""Our float32 graphs and reply behind LitServe."""

import sys
from typing import Any

import litserve
import loky
from fastapi import Request

from benchmarks.peers.pictures import decode
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.imaging.film import Film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        self.pipeline = Pipeline(ModelStore(MODELS))

    def decode_request(self, request: Request) -> Film:
        return decode(request["file"].file.read())  # LitServe passes the parsed form

    def predict(self, film: Film) -> dict[str, Any]:
        screening = self.pipeline.assess(film, ("cardiomegaly",), Overrides())
        return screening.findings["cardiomegaly"].model_dump()


if __name__ == "__main__":
    # A worker to each core. Batching, which its docs advise for GPUs, gains nothing on a CPU.
    server = litserve.LitServer(
        Api(), accelerator="cpu", workers_per_device=loky.cpu_count(), timeout=False
    )
    server.run(
        "127.0.0.1",
        int(sys.argv[1]),
        num_api_servers=1,
        log_level="warning",
        generate_client_file=False,
    )
