"""A header's rescale, lookup tables and window, each as a function of pixel values."""

from collections.abc import Callable

import numpy as np

from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.framing import Pixels

Transform = Callable[[Pixels], Pixels]

_WORD = 65536
_LARGEST = 1e8  # no real coefficient is larger, and float32 holds the products


def rescale(elements: Elements) -> Transform:
    slope, intercept = elements.number("RescaleSlope") or 1, elements.number("RescaleIntercept")
    if not 1 / _LARGEST < abs(slope) < _LARGEST or abs(intercept) > _LARGEST * abs(slope):
        slope, intercept = 1, 0
    return lambda values: values if (slope, intercept) == (1, 0) else values * slope + intercept


def lookup_table(item: Elements, typical: float) -> Transform | None:
    """None if it cannot be read. `typical` is a value that the table should cover."""
    descriptor, data = item.numbers("LUTDescriptor"), item.raw("LUTData")
    if len(descriptor) != 3 or len(data) < 2:
        return None
    # Writers confuse US and SS, so the count is unsigned and the start takes the sign that fits.
    count, start = int(descriptor[0]) % _WORD or _WORD, int(descriptor[1]) % _WORD
    start = min(start, start - _WORD, key=lambda first: abs(first + count / 2 - typical))
    packed = descriptor[2] <= 8 and len(data) <= count + 1
    words = np.frombuffer(data, item.order + "u2", len(data) // 2)
    entries = (np.frombuffer(item.octets("LUTData"), np.uint8) if packed else words)[:count].astype(
        np.float32
    )
    return lambda values: entries[
        (values + (0.5 - start)).clip(0, len(entries) - 1).astype(np.intp)
    ]


def window(elements: Elements) -> Transform | None:
    """The first window, if there is one. An unknown function counts as the default, linear."""
    centres, width = elements.numbers("WindowCenter"), elements.number("WindowWidth")
    function = elements.term("VOILUTFunction")
    exact = function in ("LINEAR_EXACT", "SIGMOID")
    if not centres or not (1 / _LARGEST if exact else 1) < width < 1e30 or abs(centres[0]) > 1e30:
        return None
    centre, width = (centres[0], width) if exact else (centres[0] - 0.5, width - 1)
    if function == "SIGMOID":
        return lambda values: np.tanh((values - centre).clip(-5 * width, 5 * width) * (2 / width))
    return lambda values: values.clip(centre - width / 2, centre + width / 2)
