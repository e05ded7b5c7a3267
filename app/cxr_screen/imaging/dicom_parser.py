"""Bytes to `Elements`, in one bounded pass that copies nothing.

pydicom's reader has no limit on items or nesting, and decodes text in a way that loses bytes.
"""

import zlib
from copy import deepcopy
from struct import Struct

from pydicom import Dataset, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from cxr_screen.imaging.blame import blaming
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.limits import (
    MAX_BYTES,
    MIB,
    check_bytes,
    check_nesting,
    check_parts,
    check_pixels,
)

PIXEL_DATA = 0x7FE00010

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_TRANSFER_SYNTAX = 0x00020010
_ITEM, _ITEM_END = 0xFFFEE000, 0xFFFEE00D
_OPEN_LENGTH = 0xFFFFFFFF
_LAYOUTS = {order: (Struct(order + "HHL"), Struct(order + "2sHL")) for order in "<>"}


def is_dicom(data: bytes | memoryview) -> bool:
    return data[128:132] == b"DICM" or bytes(data[:4]).startswith((b"DICM", *_FIRST_GROUPS))


class _Parser:
    """Byte order and explicit VR are told from the bytes, since headers misstate both."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._parts, self.at = data, 0, 0
        self._order = ">" if len(data) > 1 and data[1] > data[0] else "<"
        self._implicit, self._explicit = _LAYOUTS[self._order]

    def _peek(self, end: int) -> tuple[int, int]:
        """The next tag and its implicit length; zeros at the end."""
        if self.at + 8 > end:
            return 0, 0
        group, element, length = self._implicit.unpack_from(self._data, self.at)
        return group << 16 | element, length

    def _step(self, size: int) -> None:
        self.at += size
        self._parts += 1
        check_parts(self._parts, "DICOM elements and items")

    def _written_vr(self) -> str:
        letters = bytes(self._data[self.at + 4 : self.at + 6])
        return letters.decode() if letters.isalpha() and letters.isupper() else ""

    def _element_start(self, length: int, explicit: bool) -> tuple[str, int]:
        if not (vr := self._written_vr() if explicit else ""):
            self._step(8)
            return vr, length
        start = bytes(self._data[self.at + 4 : self.at + 12]).ljust(8, b"\xff")
        _, short, long = self._explicit.unpack(start)
        self._step(12 if vr in EXPLICIT_VR_LENGTH_32 else 8)
        return vr, long if vr in EXPLICIT_VR_LENGTH_32 else short

    def _items(self, end: int, depth: int, explicit: bool) -> list[Elements]:
        check_nesting(depth)
        items = []
        while (head := self._peek(end))[0] == _ITEM:
            self._step(8)
            stop = min(self.at + head[1], end)
            items.append(self.elements(stop, depth, explicit))
            if head[1] != _OPEN_LENGTH:
                self.at = stop
        return items

    def _fragments(self, end: int) -> list[memoryview]:
        fragments = []
        while (head := self._peek(end))[0] == _ITEM:
            fragments.append(self._data[self.at + 8 : min(self.at + 8 + head[1], end)])
            self._step(8 + head[1])
        return fragments

    def elements(
        self, end: int, depth: int = 0, explicit: bool = True, group: int | None = None
    ) -> Elements:
        found = Elements(self._order)
        explicit = explicit and bool(self._written_vr())
        while self.at + 8 <= end:
            tag, length = self._peek(end)
            if (group and tag >> 16 != group) or (not tag and found.values):
                break  # past the file meta, or into zeros that fill out the file
            if tag >> 16 == 0xFFFE:
                if depth and tag != _ITEM_END:
                    break  # an item that lacks its end
                self._step(8)
                if depth:
                    break
                continue
            vr, length = self._element_start(length, explicit)
            stop, holds_items = min(self.at + length, end), self._peek(end)[0] == _ITEM
            if tag == PIXEL_DATA and holds_items:
                found.fragments = self._fragments(stop)
            elif tag != PIXEL_DATA and (
                length == _OPEN_LENGTH or (holds_items and length and vr in ("SQ", "UN", ""))
            ):
                found.sequences.setdefault(tag, self._items(stop, depth + 1, explicit))
            else:
                found.values.setdefault(tag, (vr, self._data[self.at : stop]))
                found.cut_off = tag if self.at + length > end else None
                self.at = stop
            if length != _OPEN_LENGTH:
                self.at = stop
            elif self._peek(end)[0] >> 16 == 0xFFFE:
                self._step(8)
        return found


def _elements(data: memoryview) -> Elements:
    return _Parser(data).elements(len(data))


def _inflate(data: memoryview, most: int) -> memoryview:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    with blaming("deflated DICOM file"):
        return memoryview(inflater.decompress(data, most))


def _inflated(data: memoryview) -> memoryview:
    # The start shows most files that are past a limit, at a small part of the cost.
    start = _elements(_inflate(data, MIB))
    check_pixels(start.whole("Columns"), start.whole("Rows"))
    whole = _inflate(data, MAX_BYTES + 1)
    check_bytes(len(whole), "The deflated DICOM file, once inflated,")
    return whole


def file_meta(data: bytes | memoryview) -> tuple[Elements, memoryview]:
    """Also gives the data set that follows it."""
    body = memoryview(data)[next((at + 4 for at in (128, 0) if data[at : at + 4] == b"DICM"), 0) :]
    parser = _Parser(body)
    return parser.elements(len(body), group=2), body[parser.at :]


def parse(data: bytes | memoryview) -> Elements:
    """The file's elements, with those of its file meta. A file that is cut off gives its start."""
    meta, body = file_meta(data)
    deflated = meta.code("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian
    found = _elements(_inflated(body) if deflated and body[:2] not in _FIRST_GROUPS else body)
    found.values |= meta.values
    return found


def from_dataset(source: Dataset) -> Elements:
    """The elements that a file of this dataset would hold."""
    dataset, file = deepcopy(source), DicomBytesIO()
    syntax = str(getattr(source, "file_meta", {}).get("TransferSyntaxUID") or "")
    implicit, little_endian = source.original_encoding
    file.is_implicit_VR = bool(implicit)
    file.is_little_endian = little_endian is not False and syntax != uid.ExplicitVRBigEndian
    with blaming("dataset"):
        if "PixelData" in dataset and dataset["PixelData"].VR == "OB or OW":
            dataset["PixelData"].VR = "OB"  # pydicom would choose by Bits Allocated
        write_dataset(file, dataset)
    check_bytes(file.tell(), "The dataset")
    found = _elements(memoryview(file.getvalue()))
    found.values[_TRANSFER_SYNTAX] = ("UI", memoryview(syntax.encode()))
    return found
