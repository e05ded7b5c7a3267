"""Which bits of a sample are its value. The header is believed until the picture disproves it."""

from typing import NamedTuple

import numpy as np

from cxr_screen.imaging.colour import sampled_rows
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.streams import Stream

# A flat border can put two false tears in each row.
_TEARS_PER_ROW = 2.5


class Depth(NamedTuple):
    bits: int
    signed: bool
    shift: int = 0  # unused bits below the value

    def values(self, samples: Pixels) -> Pixels:
        """Drops the unused bits of unsigned `samples`, and extends the sign."""
        above = 8 * samples.itemsize - self.bits - self.shift
        typed = samples.view(f"i{samples.itemsize}") if self.signed else samples
        if not self.shift:
            limit = 1 << (self.bits - self.signed)
            if not above or (typed.max() < limit and (not self.signed or typed.min() >= -limit)):
                return typed
        values: Pixels = typed << above
        values >>= above + self.shift
        return values


def _tears(sample: Pixels, depth: Depth, other: Depth) -> int:
    """Neighbours that lie far apart at one depth, and close together at the other."""
    span = 1 << min(depth.bits, other.bits)
    steps, others = (np.abs(np.diff(d.values(sample).astype(np.int64))) for d in (depth, other))
    return int(np.count_nonzero((steps > span // 2) & (others < span // 8)))


def _shift(sample: Pixels, bits: int, high_bit: int) -> int:
    """Some devices give High Bit as the container's last, and still store values at the bottom."""
    shift = high_bit + 1 - bits
    if shift <= 0 or high_bit >= 8 * sample.itemsize:
        return 0
    top = sample >> bits
    only_sign_above = ((top == 0) | (top == np.iinfo(sample.dtype).max >> bits)).mean() > 0.98
    return 0 if only_sign_above and (sample & ((1 << shift) - 1)).any() else shift


def depth_of(samples: Pixels, elements: Elements, stream: Stream | None) -> Depth:
    """`samples` are unsigned. Read at a wrong depth or sign, a film wraps round and tears."""
    container = 8 * samples.itemsize
    deepest = min(stream.precision, container) if stream else container
    stated = elements.whole("BitsStored")
    bits = stated if 1 < stated <= deepest else deepest
    signed_stream = bool(stream and stream.signed)
    signed = elements.whole("PixelRepresentation", signed_stream) == 1
    signed &= signed_stream or stated <= deepest  # a shallower stream lacks the sign's bit
    sample = sampled_rows(samples)
    if shift := _shift(sample, bits, elements.whole("HighBit")):
        return Depth(bits, signed, shift)
    best = Depth(deepest if stream else bits, signed)
    if np.ptp(best.values(sample).astype(np.int64)) <= 1 << (bits - 1) and not stream:
        return best  # too narrow to hold a tear
    for other in dict.fromkeys(Depth(b, s) for s in (signed, not signed) for b in (bits, deepest)):
        if other != best and (tears := _tears(sample, best, other)) > _TEARS_PER_ROW * len(sample):
            best = other if tears > 4 * _tears(sample, other, best) else best
    return best
