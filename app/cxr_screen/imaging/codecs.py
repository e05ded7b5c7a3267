"""Decodes the JPEG family, skipping wavelet levels where asked, and RLE."""

import struct
from io import BytesIO
from itertools import pairwise
from typing import cast

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from cxr_screen.imaging.blame import blaming
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.streams import Stream, cut_off

_PART = "compressed pixel data"
_RLE_HEADER = struct.Struct("<16L")


def check_jpeg_is_whole(pixels: Pixels, precision: int) -> None:
    """libjpeg paints the rows that a short stream lacks mid-grey, and reports no error."""
    filler = 1 << (precision - 1)
    if (pixels[-1] == filler).all() and not (pixels[0] == filler).all():
        raise cut_off()


class _ReducedJpeg2000(Jpeg2KImageFile):
    """Pillow's own `reduce` rounds the size to nearest, where JPEG 2000 rounds up."""

    def skip_levels(self, levels: int) -> None:
        tile = self.tile[0]
        codec, _, *others = cast(tuple[object, ...], tile.args)
        self._size = -(-self.width >> levels), -(-self.height >> levels)
        self.tile = [tile._replace(extents=(0, 0, *self.size), args=(codec, levels, *others))]


def _reduced_jpeg_2000(stream: Stream, levels: int) -> Pixels:
    with blaming(_PART):
        image = _ReducedJpeg2000(BytesIO(stream.data))
    image.skip_levels(levels)
    with blaming(_PART):
        image.load()
    # Pillow makes the values unsigned and scales them to fill their container.
    scaled = np.asarray(image)
    stored: Pixels = scaled >> max(8 * scaled.itemsize - stream.precision, 0)
    if stream.signed:
        return (stored.astype(np.int32) - (1 << (stream.precision - 1))).astype(np.int16)
    return stored


def _reduced_htj2k(stream: Stream, levels: int) -> Pixels:
    with blaming(_PART):
        pixels = imagecodecs.htj2k_decode(stream.data, skipres=levels)
    if pixels[-len(pixels) // 8 :].any():
        return pixels
    # This decoder stops at a damaged block without raising, and leaves the rest as zeros.
    return np.ascontiguousarray(_whole(stream)[:: 1 << levels, :: 1 << levels])


def _whole(stream: Stream) -> Pixels:
    # Naming one colour space for both sides leaves the channels as they were stored.
    space = "YCbCr" if stream.channels == 3 else None
    with blaming(_PART):
        if stream.codec in ("JPEG 2000", "HTJ2K"):
            return imagecodecs.jpeg2k_decode(stream.data)
        if stream.codec == "JPEG-LS":
            return imagecodecs.jpegls_decode(stream.data)
        pixels = imagecodecs.jpeg8_decode(stream.data, colorspace=space, outcolorspace=space)
        return np.asarray(pixels)


def decode(stream: Stream, skipped_levels: int = 0) -> Pixels:
    """Rows, columns and any channels. Each level that is skipped halves the size."""
    size = -(-stream.rows >> skipped_levels), -(-stream.columns >> skipped_levels)
    if not skipped_levels:
        pixels = _whole(stream)
    elif stream.codec == "HTJ2K":
        pixels = _reduced_htj2k(stream, skipped_levels)
    else:
        pixels = _reduced_jpeg_2000(stream, skipped_levels)
    if stream.codec in ("JPEG", "lossless JPEG"):
        check_jpeg_is_whole(pixels, stream.precision)
    if pixels.ndim == 3 and pixels.shape[:2] != size:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.shape[:2] != size:
        raise cut_off()
    return pixels


def is_rle(data: bytes | memoryview) -> bool:
    if len(data) < _RLE_HEADER.size:
        return False
    count, first, *_ = _RLE_HEADER.unpack_from(data)
    return count in (1, 2, 3, 4, 6, 12) and first == _RLE_HEADER.size


def decode_rle(data: bytes | memoryview, rows: int, columns: int) -> Pixels:
    """Rows, columns and channels. The number of segments gives the depth and the channels."""
    count, *starts = _RLE_HEADER.unpack_from(data)
    planes = np.empty((rows, columns, count), np.uint8)
    room = rows * (columns + 1) + 128  # encoders pad segments, some of them by a whole run
    for index, (start, end) in enumerate(pairwise([*starts[:count], len(data)])):
        with blaming(_PART):
            plane = imagecodecs.packbits_decode(bytes(data[start:end]), out=room)
        if len(plane) < rows * columns:
            raise cut_off()
        planes[..., index] = np.frombuffer(plane, np.uint8, rows * columns).reshape(rows, columns)
    depth = count // 3 if count % 3 == 0 else count
    return planes.view(f">u{depth}").astype(f"u{depth}", copy=False)
