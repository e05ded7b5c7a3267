"""Plain values as DICOM's Explicit VR Little Endian.

pydicom takes longer to build and write a report than the networks take to screen a film. It also
re-encodes text, whereas a patient's identifiers must leave as the bytes that came.
"""

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from cxr_screen import __version__
from cxr_screen.anatomy.values import Concept
from cxr_screen.reports.identifiers import uid_of

# By keyword. A value is None, bytes, ASCII text, a number, or a list of text or numbers. That of a
# sequence is a list of items, or a Concept. An item is Elements, or their `encoded` bytes.
Elements = Mapping[str, Any]

_BINARY = {"US": "H", "UL": "I", "SL": "i", "FL": "f", "FD": "d"}
_ITEM = b"\xfe\xff\x00\xe0"
_LONGEST_CODE_VALUE = 16
_IMPLEMENTATION = uid_of("implementation")


@cache
def _layout(keyword: str) -> tuple[int, str, bytes, int]:
    """The tag, the VR, the bytes before the length, and the length's own size."""
    tag = int(Tag(keyword))
    vr = dictionary_VR(tag)[:2]  # the first, where the standard gives a choice
    start = struct.pack("<HH2s", *divmod(tag, 1 << 16), vr.encode())
    return (tag, vr, start + b"\0\0", 4) if vr in EXPLICIT_VR_LENGTH_32 else (tag, vr, start, 2)


@cache
def _code(concept: Concept) -> bytes:
    keyword = "Long" * (len(concept.value) > _LONGEST_CODE_VALUE) + "CodeValue"
    scheme = {"CodingSchemeDesignator": concept.scheme, "CodeMeaning": concept.meaning}
    return _item({keyword: concept.value} | scheme)


def _item(item: Elements | bytes) -> bytes:
    body = item if isinstance(item, bytes) else encoded(item)
    return _ITEM + len(body).to_bytes(4, "little") + body


def _value(vr: str, value: Any) -> bytes | memoryview:
    if isinstance(value, bytes | memoryview):
        return value
    if value is None:
        return b""
    if vr == "SQ":
        return _code(value) if isinstance(value, Concept) else b"".join(map(_item, value))
    values = value if isinstance(value, list) else [value]
    if vr in _BINARY:
        return struct.pack(f"<{len(values)}{_BINARY[vr]}", *values)
    if vr == "AT":
        return b"".join(struct.pack("<HH", *divmod(tag, 1 << 16)) for tag in values)
    words = (f"{each:.9g}" if isinstance(each, float) else str(each) for each in values)
    return "\\".join(words).encode("ascii", "replace")


def pieces(elements: Elements) -> list[tuple[int, bytes, bytes | memoryview, bytes]]:
    """Each element's tag, header, value and padding, in order. Pixels are not copied."""
    found = []
    for keyword, held in elements.items():
        tag, vr, start, size = _layout(keyword)
        value = _value(vr, held)
        padding = (b"\0" if vr in ("UI", "OB") else b" ") * (len(value) % 2)
        length = (len(value) + len(padding)).to_bytes(size, "little")
        found.append((tag, start + length, value, padding))
    return sorted(found)


def encoded(elements: Elements) -> bytes:
    return b"".join([part for piece in pieces(elements) for part in piece[1:]])


def file_start(sop_class_uid: str, sop_instance_uid: str) -> bytes:
    meta = encoded(
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": sop_class_uid,
            "MediaStorageSOPInstanceUID": sop_instance_uid,
            "TransferSyntaxUID": ExplicitVRLittleEndian,
            "ImplementationClassUID": _IMPLEMENTATION,
            "ImplementationVersionName": f"CXR_{__version__}"[:16],
        }
    )
    return bytes(128) + b"DICM" + encoded({"FileMetaInformationGroupLength": len(meta)}) + meta
