"""What a compressed frame says about itself. It outranks the header and the transfer syntax."""

import re
import struct
from typing import Literal, NamedTuple

from cxr_screen.errors import UnreadableImage
from cxr_screen.imaging.limits import check_pixels

Codec = Literal["JPEG", "lossless JPEG", "JPEG-LS", "JPEG 2000", "HTJ2K"]

_JPEG_START = re.compile(rb"\xff{1,4096}\xd8\xff")
_WAVELET_START = b"\xff\x4f\xff\x51"
_JP2_START = b"\0\0\0\x0cjP  "
_MARKER = re.compile(rb"\xff[^\0\xff]")  # passes over fill bytes, and junk between segments
_END = b"\xff\xd9"
_FRAMES: dict[int, Codec] = {
    **dict.fromkeys((0xC0, 0xC1, 0xC2, 0xC9, 0xCA), "JPEG"),
    0xC3: "lossless JPEG",
    0xF7: "JPEG-LS",
}
_SEQUENTIAL = (0xC0, 0xC1, 0xC3, 0xF7)
_CODING_STYLE, _TILE_START, _SCAN = 0x52, 0x90, 0xDA
_HIGH_THROUGHPUT = 0x4000
_MOST_SEGMENTS = 4096


class Stream(NamedTuple):
    codec: Codec
    data: bytes
    rows: int
    columns: int
    channels: int
    precision: int
    signed: bool = False
    levels: int = 0  # of wavelet decomposition


def cut_off() -> UnreadableImage:
    return UnreadableImage("The compressed pixel data is cut off or damaged.")


def is_stream(data: bytes | memoryview) -> bool:
    return bool(_JPEG_START.match(data)) or bytes(data[:8]).startswith((_WAVELET_START, _JP2_START))


def _fields(layout: str, data: bytes, at: int) -> tuple[int, ...]:
    if at + struct.calcsize(layout) > len(data):
        raise cut_off()
    return struct.unpack_from(layout, data, at)


def _segments(data: bytes, last: int) -> dict[int, int]:
    """Where the contents of each kind of marker segment start, as far as the `last` kind."""
    found, at = dict[int, int](), 2
    for _ in range(_MOST_SEGMENTS):
        if not (marker := _MARKER.search(data, at)):
            break
        found.setdefault(marker[0][1], marker.end() + 2)
        if last in found:
            return found
        at = marker.end() + _fields(">H", data, marker.end())[0]
    raise cut_off()


def _describe_jpeg(data: bytes) -> Stream:
    segments = _segments(data, _SCAN)
    if not (marker := next((marker for marker in segments if marker in _FRAMES), None)):
        raise UnreadableImage("The JPEG stream has no frame header of a kind that can be read.")
    precision, rows, columns, channels = _fields(">BHHB", data, segments[marker])
    if data.rfind(_END, segments[_SCAN]) < 0:
        # Only in these does decoding show whether all of the picture came.
        if marker not in _SEQUENTIAL or channels > 3:
            raise cut_off()
        data += _END
    return Stream(_FRAMES[marker], data, rows, columns, channels, precision)


def _with_whole_tiles(data: bytes, at: int) -> bytes:
    """OpenJPH decodes a short tile to a blur, and reports no error."""
    while data.startswith(bytes([0xFF, _TILE_START]), at):
        if (length := _fields(">I", data, at + 6)[0]) < 12:  # the last may leave its length open
            length = data.rfind(_END, at) - at
        if length <= 0 or at + length > len(data):
            raise cut_off()
        at += length
    if not data.startswith(_END, at) and data[at:].strip(b"\0\xff"):
        raise cut_off()
    return data if data.startswith(_END, at) else data[:at] + _END


def _describe_wavelet(data: bytes) -> Stream:
    segments = _segments(data, _TILE_START)
    if _CODING_STYLE not in segments:
        raise cut_off()
    profile, right, bottom, left, top, channels, depth = _fields(">H4I16xHB", data, 6)
    (levels,) = _fields(">5xB", data, segments[_CODING_STYLE])
    return Stream(
        codec="HTJ2K" if profile & _HIGH_THROUGHPUT else "JPEG 2000",
        data=_with_whole_tiles(data, segments[_TILE_START] - 4),
        rows=bottom - top,
        columns=right - left,
        channels=channels,
        precision=(depth & 0x7F) + 1,
        signed=depth >= 0x80,
        levels=0 if left or top else levels,
    )


def describe(data: bytes) -> Stream:
    if start := _JPEG_START.match(data):
        stream = _describe_jpeg(data[start.end() - 3 :])
    elif (at := data.find(_WAVELET_START)) >= 0:
        stream = _describe_wavelet(data[at:])
    else:
        raise cut_off()
    check_pixels(stream.columns, stream.rows)
    sized = min(stream.rows, stream.columns) > 0 and 0 < stream.precision <= 32
    if not sized or not 0 < stream.channels <= 4:
        raise cut_off()
    return stream
