"""PNG, JPEG, TIFF, BMP and WebP."""

from io import BytesIO

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from cxr_screen.errors import UnreadableImage, UnsupportedFormat
from cxr_screen.imaging.codecs import check_jpeg_is_whole
from cxr_screen.imaging.film import Header, Picture
from cxr_screen.imaging.framing import Pixels, Shrunk, resizable
from cxr_screen.imaging.limits import check_pixels

Image.MAX_IMAGE_PIXELS = None  # check_pixels has the stated limit, and a clearer message

_FORMATS = {
    b"\x89PNG": "PNG",
    b"\xff\xd8": "JPEG",
    b"II*": "TIFF",
    b"MM\0": "TIFF",
    b"BM": "BMP",
    b"RIFF": "WEBP",
}
_OTHERS = {
    b"%PDF": "a PDF",
    b"PK": "a ZIP archive",
    b"\x1f\x8b": "a gzip archive",
    b"GIF8": "a GIF",
}


def _named(data: bytes, signatures: dict[bytes, str]) -> str | None:
    return next((name for start, name in signatures.items() if data.startswith(start)), None)


def open_array(pixels: Pixels) -> Picture:
    if pixels.ndim != 2 or pixels.dtype.kind not in "uif":
        raise UnsupportedFormat(
            f"The array is {pixels.dtype} of shape {pixels.shape}. Send a 2-D array of numbers."
        )
    if not pixels.size:
        raise UnreadableImage("The array is empty.")
    height, width = pixels.shape
    check_pixels(width, height)
    return Picture(width, height, Header(), Shrunk(resizable(pixels)).further)


def open_raster(data: bytes) -> Picture:
    name = _named(data, _FORMATS)
    if name is None:
        found = _named(data, _OTHERS) or "in no known image format"
        raise UnsupportedFormat(
            f"The file is {found}. Send one DICOM, PNG, JPEG, TIFF, BMP or WebP."
        )
    damaged = UnreadableImage(f"The {name} file is cut off or damaged.")
    try:
        with Image.open(BytesIO(data), formats=[name]) as image:
            check_pixels(*image.size)
    except (UnidentifiedImageError, OSError, ValueError) as error:
        raise damaged from error
    # This flag keeps 16 bits and applies EXIF rotation.
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise damaged
    if name == "JPEG":
        check_jpeg_is_whole(pixels, precision=8)
    return open_array(pixels)
