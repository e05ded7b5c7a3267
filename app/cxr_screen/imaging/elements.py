"""A DICOM data set as it was written. A malformed value counts as absent."""

import math
from dataclasses import dataclass, field

import numpy as np
from pydicom.datadict import dictionary_VR, keyword_dict

Key = str | int  # a keyword, or a tag

_BINARY = {"US": "u2", "SS": "i2", "UL": "u4", "SL": "i4", "FL": "f4", "FD": "f8", "OW": "u2"}
_LONGEST_TEXT = 65_536
_NOTHING = memoryview(b"")


def _tag(key: Key) -> int:
    return keyword_dict[key] if isinstance(key, str) else key


@dataclass(repr=False, slots=True)
class Elements:
    """Values stay views of the file's bytes until they are asked for."""

    order: str = "<"
    values: dict[int, tuple[str, memoryview]] = field(default_factory=dict)  # with the written VR
    sequences: dict[int, list[Elements]] = field(default_factory=dict)
    fragments: list[memoryview] = field(default_factory=list)  # of encapsulated pixel data
    cut_off: int | None = None  # the tag whose value ends early

    def raw(self, key: Key) -> memoryview:
        return self.values.get(_tag(key), ("", _NOTHING))[1]

    def octets(self, key: Key) -> memoryview:
        """A run of bytes or bits, which a big-endian file swaps in pairs if it calls them words."""
        vr, value = self.values.get(_tag(key), ("", _NOTHING))
        if (self.order, vr, len(value) % 2) != (">", "OW", 0):
            return value
        return np.frombuffer(value, np.uint16).byteswap().view(np.uint8).data

    def items(self, key: Key) -> list[Elements]:
        return self.sequences.get(_tag(key), [])

    def code(self, key: Key) -> str:
        """A value that is ASCII by the standard, without its padding."""
        return str(self.raw(key)[:_LONGEST_TEXT], "latin-1").strip("\0 ")

    def term(self, key: Key) -> str:
        return self.code(key).upper()

    def numbers(self, key: Key) -> list[float]:
        vr, value = self.values.get(_tag(key), ("", _NOTHING))
        if vr in ("", "UN"):
            vr = dictionary_VR(_tag(key))[:2]
        if kind := _BINARY.get(vr):
            count = min(len(value), _LONGEST_TEXT) // int(kind[1])
            found: list[float] = np.frombuffer(value, self.order + kind, count).tolist()
        else:
            try:
                # Devices write decimals as their country does.
                found = [
                    float(part) for part in self.code(key).replace(",", ".").split("\\") if part
                ]
            except ValueError:
                return []
        return found if all(map(math.isfinite, found)) else []

    def number(self, key: Key, default: float = 0) -> float:
        return next(iter(self.numbers(key)), default)

    def whole(self, key: Key, default: int = 0) -> int:
        return int(self.number(key, default))
