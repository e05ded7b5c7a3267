"""Stored DICOM values to displayed ones, in the order of the standard's greyscale pipeline."""

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import (
    apply_color_lut,
    apply_modality_lut,
    apply_voi,
    apply_windowing,
)

from cxr_screen.imaging.dicom_header import numbers
from cxr_screen.imaging.framing import Pixels, resizable


def to_grey(pixels: Pixels, interpretation: str, dataset: Dataset) -> Pixels:
    if interpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, dataset)[..., :3]
    if pixels.ndim == 2:
        return pixels
    if interpretation.startswith(("YBR_FULL", "YBR_PARTIAL")):
        return pixels[..., 0].copy()
    return cv2.cvtColor(resizable(pixels), cv2.COLOR_RGB2GRAY)


def _table_indices(values: Pixels, table: Dataset) -> Pixels:
    """pydicom holds indices in the table's own depth, so they must be in range beforehand."""
    entries, first, _ = table.LUTDescriptor
    table.LUTDescriptor = [entries, first, 16]
    indices: Pixels = np.rint(values).astype(np.int32).clip(first, first + (entries or 65536) - 1)
    return indices


def _apply_modality(values: Pixels, dataset: Dataset) -> Pixels:
    if tables := dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(_table_indices(values, tables[0]), dataset)
    if any(numbers(dataset, "RescaleSlope")) and numbers(dataset, "RescaleIntercept"):
        return apply_modality_lut(values, dataset)
    return values


def _apply_voi(values: Pixels, dataset: Dataset) -> Pixels:
    tables = dataset.get("VOILUTSequence")
    if tables and tables[0].get("LUTData"):
        return apply_voi(_table_indices(values, tables[0]), dataset)
    centres, widths = numbers(dataset, "WindowCenter"), numbers(dataset, "WindowWidth")
    if centres and widths and widths[0] > 1:
        # Given the rescale too, pydicom would turn a film with a negative slope into a negative.
        window = Dataset()
        window.PhotometricInterpretation, window.BitsStored, window.PixelRepresentation = (
            "MONOCHROME2",
            16,
            0,
        )
        window.WindowCenter, window.WindowWidth = centres[0], widths[0]
        window.VOILUTFunction = dataset.get("VOILUTFunction") or "LINEAR"
        return apply_windowing(values, window)
    return values


def display_values(stored: Pixels, dataset: Dataset) -> Pixels:
    """Bone bright, on any scale."""
    interpretation = dataset.PhotometricInterpretation
    if not interpretation.startswith("MONOCHROME"):
        return stored
    values = _apply_voi(_apply_modality(stored, dataset), dataset).astype(np.float32)
    # A MONOCHROME1 film states its one inversion in both attributes.
    inverse = interpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return -values if inverse else values
