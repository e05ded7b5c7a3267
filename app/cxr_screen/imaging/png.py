"""PNG. The decoder gets only the chunks that make the picture, so no text can upset it."""

import struct
from typing import NamedTuple

import imagecodecs
import numpy as np

from cxr_screen.imaging.blame import blaming, damaged
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.limits import MIB, check_parts, check_pixels

_PART = "PNG file"
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">IIBB2xB")
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
_PALETTE = 3
_SUB_FILTER = 1
_MOST_COPIED = 48 * MIB


class Png(NamedTuple):
    pixels: Pixels  # grey or RGB, and then any alpha
    exif: bytes
    keyed: bool  # transparency goes with a value, which the film may also hold


def _chunks(data: bytes) -> dict[bytes, list[memoryview]]:
    found, at, count = dict[bytes, list[memoryview]](), 8, 0
    while at + _CHUNK.size <= len(data) and b"IEND" not in found:
        length, kind = _CHUNK.unpack_from(data, at)
        found.setdefault(kind, []).append(memoryview(data)[at + 8 : at + 8 + length])
        at, count = at + length + 12, count + 1
        check_parts(count, "PNG chunks")
    return found


def _joined(chunks: dict[bytes, bytes]) -> bytes:
    parts = []
    for kind, body in chunks.items():
        checksum = imagecodecs.deflate_crc32(body, imagecodecs.deflate_crc32(kind))
        parts += [_CHUNK.pack(len(body), kind), body, checksum.to_bytes(4)]
    return b"".join(parts)


def _with_libpng(chunks: dict[bytes, bytes]) -> Pixels:
    file = _SIGNATURE + _joined(chunks | {b"IEND": b""})
    with blaming(_PART):
        return imagecodecs.png_decode(file)


def _decode(chunks: dict[bytes, bytes]) -> Pixels:
    width, height, depth, colour_type, interlaced = _HEADER.unpack(chunks[b"IHDR"])
    check_pixels(width, height)
    if not width * height or depth > 16 or colour_type not in _CHANNELS:
        raise damaged(_PART)
    channels = _CHANNELS[colour_type]
    row = 1 + -(-width * channels * depth // 8)
    if row * height > _MOST_COPIED:
        return _with_libpng(chunks)
    # libdeflate inflates about three times as fast as libpng's zlib, which then has only to copy.
    with blaming(_PART):
        rows = imagecodecs.deflate_decode(chunks[b"IDAT"], out=(row + 4) * height + 2 * row)
    plain = not interlaced and colour_type != _PALETTE and b"tRNS" not in chunks
    if plain and depth in (8, 16) and len(rows) == row * height:
        lines = np.frombuffer(rows, np.uint8).reshape(height, row)
        if (method := lines[0, 0]) <= _SUB_FILTER and (lines[:, 0] == method).all():
            octets = np.ascontiguousarray(lines[:, 1:]).reshape(height, width, -1)
            octets = imagecodecs.delta_decode(octets, axis=1) if method else octets
            return octets.view(f">u{depth // 8}").astype(f"u{depth // 8}", copy=False)
    return _with_libpng(chunks | {b"IDAT": bytes(imagecodecs.deflate_encode(rows, level=0))})


def read_png(data: bytes) -> Png:
    found = _chunks(data)
    kinds = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
    chunks = {kind: b"".join(found[kind]) for kind in kinds if kind in found}
    if len(chunks.get(b"IHDR", b"")) != _HEADER.size or not chunks.get(b"IDAT"):
        raise damaged(_PART)
    # The pixels have zlib's checksum; the other chunks have only their own.
    if not all(_joined({kind: chunks[kind]}) in data for kind in chunks if kind != b"IDAT"):
        raise damaged(_PART)
    keyed = b"tRNS" in chunks and _CHANNELS.get(chunks[b"IHDR"][9]) in (1, 3)
    return Png(_decode(chunks), b"".join(found.get(b"eXIf", [])), keyed)
