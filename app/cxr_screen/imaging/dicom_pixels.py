"""A DICOM file's one frame, as stored grey values. Its encoding is told from its bytes."""

from typing import NamedTuple

import numpy as np
from pydicom import uid

from cxr_screen.errors import UnreadableImage, UnsupportedFormat
from cxr_screen.imaging import codecs, colour, streams
from cxr_screen.imaging.bit_depth import Depth, depth_of
from cxr_screen.imaging.blame import damaged
from cxr_screen.imaging.dicom_parser import PIXEL_DATA
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.limits import check_pixels
from cxr_screen.imaging.masks import Range
from cxr_screen.imaging.patches import Patch, resizable

_FLOATS = {"FloatPixelData": "f4", "DoubleFloatPixelData": "f8"}
_LAYOUTS = {1: (1, 1), 2: (1, 2), 3: (3, 1), 6: (3, 2)}  # a pixel's bytes: channels, and bytes each
_ENCAPSULATED_RAW = "1.2.840.10008.1.2.1.98"
_GE_BIG_ENDIAN_PIXELS = "1.2.840.113619.5.2"
READABLE_SYNTAXES = {
    *uid.UncompressedTransferSyntaxes,
    *(*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes),
    *(uid.RLELossless, _GE_BIG_ENDIAN_PIXELS, _ENCAPSULATED_RAW),
}


class Stored(NamedTuple):
    patch: Patch
    padding: Range | None
    top: int  # the largest value that the depth holds


def _frame_bytes(elements: Elements) -> bytes | memoryview:
    fragments = elements.fragments
    # The first item is a table of offsets, which some writers leave out.
    if len(fragments) > 1 and not streams.is_stream(fragments[0]):
        fragments = fragments[1:]
    others = (elements.raw(keyword) for keyword in ("PixelData", *_FLOATS))
    return b"".join(fragments) or next(filter(None, others), b"")


def _unreadable_encoding(elements: Elements) -> UnreadableImage | UnsupportedFormat:
    if (syntax := elements.code("TransferSyntaxUID")) in {*READABLE_SYNTAXES, ""}:
        return damaged("DICOM file's pixel data")
    known = f" ({uid.UID(syntax).name})" if syntax in uid.AllTransferSyntaxes else ""
    return UnsupportedFormat(f"The DICOM file's transfer syntax{known} is not supported.")


def _padding(elements: Elements, depth: Depth | None, size: int) -> Range | None:
    kind = "" if depth else "Float" if size == 4 else "DoubleFloat"
    value = elements.numbers(f"{kind}PixelPaddingValue")[:1]
    if not value:
        return None
    ends = value + elements.numbers(f"{kind}PixelPaddingRangeLimit")[:1]
    if depth:
        # Written as US or as SS, these are the same bits as in the pixels.
        words = np.array([int(end) % 65536 for end in ends], np.uint16)
        if size == 1 and not depth.signed and words.min() > 255:
            return None
        ends = depth._replace(bits=min(depth.bits, 16), shift=0).values(words).tolist()
    return min(ends), max(ends)


class Frame:
    def __init__(self, elements: Elements) -> None:
        self._elements = elements
        self.columns, self.rows = elements.whole("Columns"), elements.whole("Rows")
        check_pixels(self.columns, self.rows)
        self.data = _frame_bytes(elements)
        if not self.data:
            raise UnreadableImage(
                "The DICOM file has no pixel data: it is no image, or is cut off."
            )
        if (frames := elements.whole("NumberOfFrames")) > 1:
            raise UnsupportedFormat(f"The DICOM file holds {frames} frames. Send a single film.")
        # Raw pixels can begin as a stream does, but then they have exactly the stated size.
        self._compressed = bool(elements.fragments) or not self._bytes_per_pixel()
        self.stream = None
        if self._compressed and streams.is_stream(self.data):
            self.stream = streams.describe(bytes(self.data))
            self.columns, self.rows = self.stream.columns, self.stream.rows
        elif min(self.rows, self.columns) <= 0:
            raise UnreadableImage("The DICOM file does not state its Rows and Columns.")

    @property
    def in_colour(self) -> bool:
        stated = self._elements.term("PhotometricInterpretation")
        return "MONO" not in stated if stated else self._elements.whole("SamplesPerPixel") > 1

    def _bytes_per_pixel(self) -> int:
        """Zero unless the data divides evenly among the pixels."""
        count, left = divmod(len(self.data), max(self.rows * self.columns, 1))
        whole = min(self.rows, self.columns) > 0 and self._elements.cut_off != PIXEL_DATA
        return count if whole and left <= 1 else 0

    def _layout(self) -> tuple[int, int]:
        """The channels, and the bytes in each. The data's size outranks the header."""
        elements, fitting = self._elements, self._bytes_per_pixel()
        allocated = elements.whole("BitsAllocated")
        channels, size = elements.whole("SamplesPerPixel") or 1, -(-allocated // 8)
        if "422" in elements.term("PhotometricInterpretation") and fitting == 2 * size:
            return 2, size
        if channels * size != fitting and fitting in _LAYOUTS:
            return _LAYOUTS[fitting]
        if not fitting and (
            elements.fragments or elements.code("TransferSyntaxUID") not in {*READABLE_SYNTAXES, ""}
        ):
            raise _unreadable_encoding(elements)
        if allocated not in (8, 16, 32, 64) or channels not in (1, 3):
            raise UnsupportedFormat(
                "The DICOM file's Bits Allocated or Samples per Pixel is missing or not supported."
            )
        return channels, size

    def _raw(self) -> Pixels:
        elements, shape = self._elements, (self.rows, self.columns)
        channels, size = self._layout()
        if len(self.data) < (count := self.rows * self.columns * channels) * size:
            raise damaged("DICOM file's pixel data")
        big_endian = elements.code("TransferSyntaxUID") == _GE_BIG_ENDIAN_PIXELS
        order = ">" if big_endian else elements.order
        kind = "f" if size >= 4 and any(map(elements.raw, _FLOATS)) else "u"
        octets = elements.octets(PIXEL_DATA) if size == 1 and not elements.fragments else None
        samples = np.frombuffer(octets or self.data, f"{order}{kind}{size}", count)
        samples = samples.astype(f"{kind}{size}", copy=False)
        if channels == 3:
            return colour.as_channels(samples, *shape, elements.whole("PlanarConfiguration") == 1)
        if channels == 2 and count % 4 == 0:  # two lumas, then two chromas
            return samples.reshape(-1, 4)[:, :2].reshape(shape)
        return samples[: self.rows * self.columns].reshape(shape)

    def skippable_levels(self, side: int) -> int:
        # Averages of colour indices, or of values coded with the wrong sign, mean nothing.
        stream, elements = self.stream, self._elements
        if (
            stream is None
            or stream.channels > 1
            or stream.precision > 16
            or stream.signed != (elements.whole("PixelRepresentation") == 1)
            or colour.has_palette(elements)
        ):
            return 0
        return min(stream.levels, max(min(self.rows, self.columns) // side, 1).bit_length() - 1)

    def decode(self, skipped_levels: int) -> Stored:
        if self.stream:
            samples = codecs.decode(self.stream, skipped_levels)
        elif self._compressed and codecs.is_rle(self.data):
            samples = codecs.decode_rle(self.data, self.rows, self.columns)
        else:
            samples = self._raw()
        stated = self._elements.term("PhotometricInterpretation")
        grey, depth = colour.to_grey(samples, stated.startswith(("YBR_FULL", "YBR_PARTIAL"))), None
        if grey.dtype.kind != "f":
            unsigned = grey.view(f"u{grey.itemsize}")
            depth = depth_of(unsigned, self._elements, self.stream)
            grey = depth.values(unsigned)
        padding = _padding(self._elements, depth, grey.itemsize)
        if samples.size == grey.size and depth and colour.has_palette(self._elements):
            grey, padding = colour.through_palette(grey, self._elements), None
        # A wavelet's low-pass sample sits on its block's first pixel, not in the middle.
        step, bits = 1 << skipped_levels, depth.bits if depth else 16
        patch = Patch(resizable(grey), (1 - step) / 2, (1 - step) / 2, step, bits)
        return Stored(patch, padding, (1 << bits - bool(depth and depth.signed)) - 1)
