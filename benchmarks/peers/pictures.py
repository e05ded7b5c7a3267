"""What the peers with our networks share: pydicom's and Pillow's default decoders."""

from io import BytesIO

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels.processing import apply_modality_lut, apply_voi_lut

from cxr_screen.imaging.film import Film, Header
from cxr_screen.imaging.framing import WORKING_SIZE


def decode(data: bytes) -> Film:
    if data[128:132] == b"DICM":
        dataset = pydicom.dcmread(BytesIO(data))
        values = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
        image = Image.fromarray(values.astype(np.float32))
    else:
        image = Image.open(BytesIO(data)).convert("L")
    pixels = np.asarray(image.resize((WORKING_SIZE,) * 2, Image.Resampling.BOX), np.float32)
    return Film(pixels / pixels.max(), np.diag([*image.size, 1.0]), *image.size, Header())
