"""PNG. The decoder gets only the chunks that make the picture, so no text can upset it."""

import struct
from typing import NamedTuple

import imagecodecs
import kornia_rs

from cxr_screen.imaging.blame import blaming, damaged
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.limits import check_parts, check_pixels

_PART = "PNG file"
_SIGNATURE, _END = b"\x89PNG\r\n\x1a\n", b"\0\0\0\0IEND\xaeB`\x82"
_CHUNK, _CHECKSUM_BYTES = struct.Struct(">I4s"), 4
_HEADER = struct.Struct(">IIBB3x")
_GREY, _RGB, _RGBA = 0, 2, 6
_MODES = {_GREY: "mono", _RGB: "rgb", _RGBA: "rgba"}


class Png(NamedTuple):
    pixels: Pixels  # grey or RGB, and then any alpha
    exif: bytes
    keyed: bool  # transparency goes with a value, which the film may also hold


def _chunks(data: bytes) -> dict[bytes, list[memoryview]]:
    """Each with its length, kind and checksum."""
    found, view, at, count = dict[bytes, list[memoryview]](), memoryview(data), 8, 0
    while at + _CHUNK.size <= len(data) and b"IEND" not in found:
        length, kind = _CHUNK.unpack_from(data, at)
        start, at, count = at, at + _CHUNK.size + length + _CHECKSUM_BYTES, count + 1
        found.setdefault(kind, []).append(view[start:at])
        check_parts(count, "PNG chunks")
    return found


def read_png(data: bytes) -> Png:
    chunks = _chunks(data)
    header, exif = (
        b"".join(chunk[_CHUNK.size : -_CHECKSUM_BYTES] for chunk in chunks.get(kind, []))
        for kind in (b"IHDR", b"eXIf")
    )
    if len(header) != _HEADER.size:
        raise damaged(_PART)
    width, height, depth, colour_type = _HEADER.unpack(header)
    check_pixels(width, height)
    kept = (
        chunk for kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT") for chunk in chunks.get(kind, [])
    )
    file, transparent = b"".join([_SIGNATURE, *kept, _END]), b"tRNS" in chunks
    with blaming(_PART):
        if depth in (8, 16) and colour_type in _MODES and not transparent:
            # Twice as quick as libpng, but it expands no palette, key or packed value.
            decode = getattr(kornia_rs.io, f"decode_image_png_u{depth}")
            pixels = decode(file, (height, width), _MODES[colour_type])
            pixels = pixels[..., 0] if colour_type == _GREY else pixels
        else:
            pixels = imagecodecs.png_decode(file)
    return Png(pixels, exif, transparent and colour_type in (_GREY, _RGB))
