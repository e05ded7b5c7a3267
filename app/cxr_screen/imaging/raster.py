"""PNG, JPEG, TIFF, BMP and WebP, and arrays."""

from contextlib import suppress
from io import BytesIO
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.BmpImagePlugin import BmpImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from cxr_screen.errors import UnreadableImage, UnsupportedFormat
from cxr_screen.imaging import codecs, streams
from cxr_screen.imaging.blame import blaming, damaged
from cxr_screen.imaging.colour import to_grey
from cxr_screen.imaging.film import Header, Picture, Shown
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.limits import check_pixels
from cxr_screen.imaging.masks import Range, masked
from cxr_screen.imaging.patches import Patch, resizable
from cxr_screen.imaging.png import read_png

# `Image.open` would apply the host program's size limit, not ours.
_PILLOW: dict[bytes, Any] = {
    b"II*": TiffImageFile,
    b"MM\0": TiffImageFile,
    b"BM": BmpImageFile,
    b"RIFF": WebPImageFile,
}
_OTHERS = {
    b"%PDF": "a PDF",
    b"PK": "a ZIP archive",
    b"\x1f\x8b": "a gzip archive",
    b"GIF8": "a GIF",
}
# EXIF orientations: whether to transpose, and then the axes to reverse.
_UPRIGHT = {
    **{2: (False, (1,)), 3: (False, (0, 1)), 4: (False, (0,))},
    **{5: (True, ()), 6: (True, (1,)), 7: (True, (0, 1)), 8: (True, (0,))},
}


def _picture(grey: Pixels, hidden: Pixels | None = None, padding: Range | None = None) -> Picture:
    patch = Patch(resizable(grey))

    def shown(side: int) -> Shown:
        film = masked(patch, side, hidden, padding)
        return Shown(film.showing(film.patch.pixels))

    return Picture(grey.shape[1], grey.shape[0], Header(), shown)


def _transparent(alpha: Pixels) -> Pixels:
    # Judged against the most opaque pixel, since a whole film may be saved translucent.
    hidden: Pixels = (alpha <= alpha.max() // 2).view(np.uint8) * 255
    return hidden


def _upright(pixels: Pixels, exif_block: bytes) -> Pixels:
    exif, orientation = Image.Exif(), None
    if exif_block:
        with suppress(UnreadableImage), blaming("EXIF block"):
            exif.load(exif_block)
            orientation = exif.get(ExifTags.Base.Orientation)
    if orientation not in _UPRIGHT:
        return pixels
    transposed, axes = _UPRIGHT[orientation]
    return np.ascontiguousarray(np.flip(pixels.swapaxes(0, 1) if transposed else pixels, axes))


def _open_png(data: bytes) -> Picture:
    png = read_png(data)
    pixels = _upright(png.pixels, png.exif)
    grey = to_grey(pixels)
    if pixels.ndim == 2 or pixels.shape[2] % 2:
        return _picture(grey)
    hidden = _transparent(cv2.extractChannel(pixels, pixels.shape[2] - 1))
    low, high = cv2.minMaxLoc(grey, hidden)[:2] if png.keyed else (0, 1)
    return _picture(grey, hidden, (low, high) if low == high else None)


def _with_opencv(data: bytes, part: str) -> Pixels:
    with blaming(part):
        # This flag keeps 16 bits and applies EXIF rotation.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise damaged(part)
    return pixels


def _open_jpeg(data: bytes) -> Picture:
    stream = streams.describe(data)
    if stream.codec == "JPEG" and stream.precision == 8:
        pixels = _with_opencv(stream.data, "JPEG file")
        # The rows that a short stream lacks may have been turned to any side.
        for turns in range(4 if b"Exif\0" in data[:4096] else 1):
            codecs.check_jpeg_is_whole(np.rot90(pixels, turns), stream.precision)
        return _picture(pixels)
    exif = data[:65536].partition(b"Exif\0\0")[2]
    return _picture(_upright(to_grey(codecs.decode(stream)), exif))


def open_array(pixels: Pixels) -> Picture:
    if pixels.ndim != 2 or pixels.dtype.kind not in "uif":
        raise UnsupportedFormat(
            f"The array is {pixels.dtype} of shape {pixels.shape}. Send a 2-D array of numbers."
        )
    if not pixels.size:
        raise UnreadableImage("The array is empty.")
    check_pixels(*pixels.shape[::-1])
    hidden = np.ma.getmaskarray(pixels).view(np.uint8) * 255 if np.ma.is_masked(pixels) else None
    return _picture(np.asarray(pixels), hidden)


def open_raster(data: bytes) -> Picture:
    if data.startswith(b"\x89PNG"):
        return _open_png(data)
    if data.startswith(b"\xff\xd8"):
        return _open_jpeg(data)
    opener = next((kind for start, kind in _PILLOW.items() if data.startswith(start)), None)
    if opener is None:
        names = (name for start, name in _OTHERS.items() if data.startswith(start))
        raise UnsupportedFormat(
            f"The file is {next(names, 'in no known image format')}. "
            "Send one DICOM, PNG, JPEG, TIFF, BMP or WebP."
        )
    part = f"{opener.format} file"
    with blaming(part):
        image = opener(BytesIO(data))
    check_pixels(*image.size)
    if not image.has_transparency_data:
        return _picture(_with_opencv(data, part))
    with blaming(part):
        alpha = np.asarray(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))
    grey = _with_opencv(data, part)
    return _picture(grey, _transparent(alpha) if alpha.shape == grey.shape else None)
