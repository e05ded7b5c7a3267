"""Our float32 graphs and reply behind LitServe, with pydicom's and Pillow's default decoders."""

import sys
from io import BytesIO
from typing import Any

import litserve
import loky
import numpy as np
import pydicom
from fastapi import Request
from PIL import Image
from pydicom.pixels.processing import apply_modality_lut, apply_voi_lut

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.imaging.film import Film, Header
from cxr_screen.imaging.framing import WORKING_SIZE
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        self.pipeline = Pipeline(ModelStore(MODELS))

    def decode_request(self, request: Request) -> Film:
        data = request["file"].file.read()  # LitServe passes the parsed form
        if data[128:132] == b"DICM":
            dataset = pydicom.dcmread(BytesIO(data))
            values = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
            image = Image.fromarray(values.astype(np.float32))
        else:
            image = Image.open(BytesIO(data)).convert("L")
        pixels = np.asarray(image.resize((WORKING_SIZE,) * 2, Image.Resampling.BOX), np.float32)
        return Film(pixels / pixels.max(), np.diag([*image.size, 1.0]), *image.size, Header())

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
