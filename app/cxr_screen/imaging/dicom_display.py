"""Stored DICOM values to displayed ones, in the order of the standard's greyscale pipeline.

A window is a viewing preference and the stored values are the film, so a step that would destroy
the picture of the chest is set aside.
"""

from collections.abc import Iterator

import numpy as np

from cxr_screen.imaging import transforms
from cxr_screen.imaging.dicom_header import is_for_processing
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.film import Note
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.transforms import Transform

_STEPS = 100
# Shares of the middle of the film. Flattening a twentieth can already move the CTR by 0.015.
_HARMLESS, _MUCH = 0.01, 0.1
_FLAT = 0.1  # of the mean slope
_PROBE = 1 / 32  # of the chest's range: wider than the steps of a sound 8-bit table
_RAW_LEAN = 0.45  # logarithmic films lean less than this, and linear ones more
_MOST_WINDING = 1.5  # a table that only rises, or only falls, scores 1

_FOR_PROCESSING = Note(
    "for_processing",
    "The file holds the detector's unprocessed values (FOR PROCESSING), which the models were not "
    "trained on. Prefer the same exposure's FOR PRESENTATION image.",
)

Step = tuple[str, Transform | None]


def _levels(chest: Pixels) -> Pixels:
    """Percentiles of the chest's values."""
    places = (np.arange(_STEPS + 1) + 0.5) * len(chest) / (_STEPS + 1)
    levels: Pixels = np.sort(chest.astype(np.float32))[places.astype(int)]
    return levels


def _destroyed(transform: Transform, levels: Pixels) -> float:
    """The share of the chest whose detail the transform would flatten or scramble."""
    shown = transform(levels)
    span, shown_span = float(np.ptp(levels)), float(np.ptp(shown))
    if not span:
        return 0
    if np.abs(np.diff(shown)).sum() >= _MOST_WINDING * shown_span:
        return 1
    varying = np.unique(levels)  # an area of one value has no detail to lose
    rises = np.abs(transform(varying + span * _PROBE / 2) - transform(varying - span * _PROBE / 2))
    return np.count_nonzero(rises < _FLAT * _PROBE * shown_span) / _STEPS


def _tables(elements: Elements, name: str, levels: Pixels) -> Iterator[Step]:
    for item in elements.items(f"{name}LUTSequence")[:1]:
        if item.raw("LUTData"):
            yield f"{name} LUT", transforms.lookup_table(item, float(levels[_STEPS // 2]))


def _first_sound(
    steps: list[Step], levels: Pixels, notes: list[Note], tolerated: float
) -> Transform | None:
    for name, transform in steps:
        if (destroyed := _destroyed(transform, levels) if transform else 1) <= tolerated:
            return transform
        if destroyed > _MUCH:
            cause = "would flatten much of the chest" if transform else "cannot be read"
            notes.append(Note("display_set_aside", f"The file's {name} {cause}, and was not used."))
    return None


def _lean(levels: Pixels) -> float:
    """From -1 to 1: how far the values crowd towards their low end, as raw exposures do."""
    low, middle, high = levels[[2, _STEPS // 2, -3]].tolist()
    return float((low + high - 2 * middle) / (high - low)) if high > low else 0


def _attenuation(values: Pixels, levels: Pixels, elements: Elements, top: float) -> Pixels | None:
    """The logarithm of values that are linear in exposure; None if they are not."""
    relationship, lean = elements.term("PixelIntensityRelationship"), _lean(levels)
    if relationship != "LIN" and (relationship or abs(lean) < _RAW_LEAN):
        return None
    if (elements.number("PixelIntensityRelationshipSign") or lean) < 0:
        values, levels = top - values, top - levels[::-1]
    # Behind the collimator there is only noise, which the logarithm would make the widest range.
    floor = max(float(levels[0]) / 2, float(levels[-1]) / 4000, 1e-6)
    attenuation: Pixels = -np.log(np.maximum(values, floor))
    return attenuation


def display_values(
    stored: Pixels, chest: Pixels, elements: Elements, top: int
) -> tuple[Pixels, tuple[Note, ...]]:
    """Bone bright, on any scale. `chest` samples `stored`, whose depth holds values up to `top`."""
    levels, notes = _levels(chest), list[Note]()
    modality = _first_sound([*_tables(elements, "Modality", levels)], levels, notes, _MUCH)
    modality = modality or transforms.rescale(elements)
    values, levels = modality(stored.astype(np.float32)), np.sort(modality(levels))
    if is_for_processing(elements):
        notes.append(_FOR_PROCESSING)
        ends = modality(np.array([0, top], np.float32))
        if (linear := _attenuation(values, levels, elements, float(ends.max()))) is not None:
            return linear, tuple(notes)
    steps = [*_tables(elements, "VOI", levels)]
    if window := transforms.window(elements):
        steps.append(("window", window))
    if voi := _first_sound(steps, levels, notes, _HARMLESS):
        values = voi(values)
    # A MONOCHROME1 film states its one inversion in both attributes.
    inverse = elements.term("PhotometricInterpretation").replace(" ", "") == "MONOCHROME1"
    inverse = inverse or elements.term("PresentationLUTShape") == "INVERSE"
    return -values if inverse else values, tuple(notes)


def black_and_white(stored: Pixels, shown: Pixels) -> tuple[float, float]:
    """The stored values at the ends of the shown range, but for its few most extreme pixels."""
    stored, shown = stored[::8, ::8].ravel(), shown[::8, ::8].ravel()
    spare = len(shown) // 500
    darkest, brightest = np.sort(shown)[[spare, -spare - 1]]
    dark, bright = stored[shown <= darkest], stored[shown >= brightest]
    if dark[0] > bright[0]:
        return float(dark.min()), float(bright.max())
    return float(dark.max()), float(bright.min())
