"""A pydicom decoder plugin for the JPEG family, which can skip wavelet levels."""

import struct
from io import BytesIO
from typing import Any, NamedTuple, cast

import imagecodecs
import numpy as np
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder

from cxr_screen.errors import UnreadableImage
from cxr_screen.imaging.framing import Pixels

PLUGIN = "cxr-screen"
SYNTAXES = {
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
} - {uid.JPEG2000MC, uid.JPEG2000MCLossless}

_END_MARKER = b"\xff\xd9"
_WAVELET_START = b"\xff\x4f\xff\x51"
_TILE_START = b"\xff\x90"
_FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_CODING_STYLE_MARKER = 0x52
_HIGH_THROUGHPUT = 0x4000
_CUT_OFF = "The compressed pixel data is cut off."


class Stream(NamedTuple):
    """What a compressed frame says about itself."""

    rows: int
    columns: int
    precision: int
    signed: bool = False
    levels: int = 0  # of wavelet decomposition
    high_throughput: bool = False


def _segment(frame: bytes, position: int, markers: tuple[int, ...]) -> int:
    """Where the contents of the first marker segment of one of these kinds start."""
    while (marker := frame[position + 1]) not in markers:
        position += 1 if marker == 0xFF else 2 + struct.unpack_from(">H", frame, position + 2)[0]
    return position + 4


def _check_tiles_are_whole(frame: bytes, position: int) -> None:
    """OpenJPH decodes a short tile to a blur, and reports no error."""
    while frame.startswith(_TILE_START, position):
        if not (length := struct.unpack_from(">I", frame, position + 6)[0]):
            return  # the last tile may leave its length open
        position += length
    if position >= len(frame):
        raise UnreadableImage(_CUT_OFF)


def describe(frame: bytes) -> Stream:
    if _END_MARKER not in frame.rstrip(b"\0")[-256:]:
        raise UnreadableImage(_CUT_OFF)
    if frame.startswith(b"\xff\xd8"):
        precision, rows, columns = struct.unpack_from(
            ">BHH", frame, _segment(frame, 2, _FRAME_MARKERS)
        )
        return Stream(rows, columns, precision)
    start = frame.index(_WAVELET_START)
    profile, right, bottom, left, top, depth = struct.unpack_from(">H4I18xB", frame, start + 6)
    levels = frame[_segment(frame, start + 2, (_CODING_STYLE_MARKER,)) + 5]
    _check_tiles_are_whole(frame, _segment(frame, start + 2, (_TILE_START[1],)) - 4)
    return Stream(
        rows=bottom - top,
        columns=right - left,
        precision=(depth & 0x7F) + 1,
        signed=depth >= 0x80,
        levels=0 if left or top else levels,
        high_throughput=bool(profile & _HIGH_THROUGHPUT),
    )


def check_jpeg_is_whole(pixels: Pixels, precision: int) -> None:
    """libjpeg paints the rows that a short stream lacks mid-grey, and reports no error."""
    filler = 1 << (precision - 1)
    if (pixels[-1] == filler).all() and not (pixels[0] == filler).all():
        raise UnreadableImage(_CUT_OFF)


class _ReducedJpeg2000(Jpeg2KImageFile):
    """Pillow's own `reduce` rounds the size to nearest, where JPEG 2000 rounds up."""

    def skip_levels(self, levels: int, size: tuple[int, int]) -> None:
        tile = self.tile[0]
        codec, _, *others = cast(tuple[object, ...], tile.args)
        self._size = size
        self.tile = [tile._replace(extents=(0, 0, *size), args=(codec, levels, *others))]


def _decode_reduced(frame: bytes, stream: Stream, levels: int, size: tuple[int, int]) -> Pixels:
    if stream.high_throughput:
        return imagecodecs.htj2k_decode(frame, skipres=levels)
    image = _ReducedJpeg2000(BytesIO(frame))
    image.skip_levels(levels, size)
    # Pillow makes the values unsigned and scales them to fill their container.
    scaled = np.asarray(image)
    stored = scaled.astype(np.int32) >> (8 * scaled.itemsize - stream.precision)
    return stored - (stream.signed << (stream.precision - 1))


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    options: dict[str, Any] = dict(runner.options)
    stream, levels = options["stream"], options["skipped_levels"]
    colour = runner.samples_per_pixel > 1
    if levels:
        pixels = _decode_reduced(frame, stream, levels, (runner.columns, runner.rows))
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(frame)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame)
    else:
        # Asking for the stored colour space leaves any conversion to the reader.
        space = (
            ("RGB" if runner.photometric_interpretation == "RGB" else "YCbCr") if colour else None
        )
        pixels = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
        check_jpeg_is_whole(pixels, stream.precision)
    if colour:
        runner.set_option("planar_configuration", int(pixels.shape[-1] != runner.samples_per_pixel))
    return pixels.astype(runner.pixel_dtype, copy=False).tobytes()


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
