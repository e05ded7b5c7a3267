"""Writes a PNG with ISA-L, since with zlib that would cost twice as much as screening the film."""

import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from isal import isal_zlib

from cxr_screen.imaging.framing import Pixels

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_TRUE_COLOUR, _FROM_ABOVE = 2, 2


def _chunk(name: bytes, data: bytes) -> list[bytes]:
    check = isal_zlib.crc32(data, isal_zlib.crc32(name))
    return [len(data).to_bytes(4), name, data, check.to_bytes(4)]


def _deflated(rows: Pixels, ending: int) -> list[bytes]:
    stream = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS)
    return _chunk(b"IDAT", stream.compress(rows.data) + stream.flush(ending))


def encode(rgb: Pixels) -> bytes:
    height, width, _ = rgb.shape
    rows, filtered = rgb.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _FROM_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    # Deflating is half of an overlay's cost, so an idle core may take half of the rows.
    with ThreadPoolExecutor(1) as helper:
        lower = helper.submit(_deflated, filtered[height // 2 :], isal_zlib.Z_FINISH)
        upper = _deflated(filtered[: height // 2], isal_zlib.Z_SYNC_FLUSH)
        check = isal_zlib.adler32(filtered.data).to_bytes(4)
    header = _chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8, _TRUE_COLOUR))
    data = [*_chunk(b"IDAT", _ZLIB_HEADER), *upper, *lower.result(), *_chunk(b"IDAT", check)]
    return b"".join([_SIGNATURE, *header, *data, *_chunk(b"IEND", b"")])
