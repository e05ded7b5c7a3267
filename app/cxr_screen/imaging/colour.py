"""Colour to grey. A film is grey or evenly tinted, so its channels show how they were stored."""

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.pixels.processing import apply_color_lut
from pydicom.tag import BaseTag

from cxr_screen.imaging.blame import blaming
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.patches import resizable

_SAMPLED_ROWS = 16
_PALETTE_TAGS = range(0x00281101, 0x00281224)


def sampled_rows(pixels: Pixels) -> Pixels:
    step = max(len(pixels) // _SAMPLED_ROWS, 1)
    return pixels[step // 2 :: step]


def _colour_noise(pixels: Pixels) -> float:
    sample = sampled_rows(pixels).astype(np.float32)
    return float(np.abs(np.diff(sample[..., 1] - sample[..., 2])).sum())


def as_channels(samples: Pixels, rows: int, columns: int, planar: bool) -> Pixels:
    """Rows, columns and three channels: as the header says, unless the other way is far greyer."""
    readings = [samples.reshape(rows, columns, 3), np.moveaxis(samples.reshape(3, rows, -1), 0, 2)]
    stated, other = readings[::-1] if planar else readings
    return other if 2 * _colour_noise(other) < _colour_noise(stated) else stated


def to_grey(pixels: Pixels, luma_first: bool = False) -> Pixels:
    """Takes one channel, grey with alpha, RGB, or YCbCr, whose last two channels barely vary."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] >= 3 and not luma_first:
        first, *others = sampled_rows(pixels)[..., :3].astype(np.float32).std(axis=(0, 1))
        if max(others) > first / 3:
            return cv2.cvtColor(_convertible(pixels), cv2.COLOR_RGB2GRAY)
    return np.ascontiguousarray(pixels[..., 0])


def _convertible(pixels: Pixels) -> Pixels:
    return pixels.astype(np.float32) if pixels.dtype == np.int16 else resizable(pixels)


def has_palette(elements: Elements) -> bool:
    stated = elements.term("PhotometricInterpretation")
    return bool(elements.raw("RedPaletteColorLookupTableDescriptor")) and "MONO" not in stated


def through_palette(indices: Pixels, elements: Elements) -> Pixels:
    tables, little_endian = Dataset(), elements.order == "<"
    tables.PixelRepresentation = 0
    tables.set_original_encoding(False, little_endian)
    for tag, (_, value) in elements.values.items():
        if tag in _PALETTE_TAGS:
            vr, key = "US" if len(value) == 6 else "OW", BaseTag(tag)
            tables[tag] = RawDataElement(key, vr, len(value), bytes(value), 0, False, little_endian)
    # One pass over every index, so that the picture is never held in colour.
    places = indices.clip(0, 65535).astype(np.uint16, copy=False)
    every = np.arange(int(places.max()) + 1, dtype=np.uint16)
    with blaming("DICOM file's palette"):
        colours = apply_color_lut(every, tables)
    grey: Pixels = colours[:, :3].astype(np.float32) @ np.array([0.299, 0.587, 0.114], np.float32)
    return grey[places]
