"""Our float32 graphs and reply behind LitServe, with pydicom's and Pillow's default decoders."""

import sys
from functools import partial
from io import BytesIO
from typing import Any

import litserve
import loky
import numpy as np
import pydicom
from fastapi import Request
from PIL import Image
from pydicom.pixels.processing import apply_modality_lut, apply_voi_lut

from cxr_screen.imaging.film import Film, Header
from cxr_screen.imaging.framing import WORKING_SIZE
from cxr_screen.runtime.engine import Engine
from cxr_screen.runtime.store import ModelStore
from cxr_screen.screening import calibration, cardiomegaly
from cxr_screen.settings import MODELS


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        store = ModelStore(MODELS)
        self.run_graphs = partial(Engine(store, "cpu").run, "cardiomegaly")
        self.calibration = calibration.Calibration.model_validate_json(store.read(calibration.FILE))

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
        return cardiomegaly.assess(
            film, self.run_graphs(film.pixels), None, self.calibration, ""
        ).model_dump()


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
