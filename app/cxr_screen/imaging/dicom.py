"""Opens a DICOM file or dataset."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from pydicom import Dataset, uid

from cxr_screen.errors import UnsupportedFormat
from cxr_screen.imaging.blame import damaged
from cxr_screen.imaging.dicom_display import black_and_white, display_values
from cxr_screen.imaging.dicom_header import header_of, pixel_aspect
from cxr_screen.imaging.dicom_parser import from_dataset, is_dicom, parse
from cxr_screen.imaging.dicom_pixels import Frame, Stored
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.film import Display, Header, Picture, Shown
from cxr_screen.imaging.masks import Masked, masked
from cxr_screen.imaging.shutters import shuttered

__all__ = ["is_dicom", "open_dicom", "read_header"]

_LOSSY = {
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
}


def read_header(data: bytes | memoryview) -> Header:
    if not is_dicom(data):
        raise UnsupportedFormat("The part is not a DICOM file.")
    elements = parse(data)
    if not any(map(elements.raw, ("SOPInstanceUID", "MediaStorageSOPInstanceUID", "Rows"))):
        raise damaged("DICOM file's header")
    return header_of(elements, data)


def _is_lossy(elements: Elements) -> bool:
    stated = elements.code("LossyImageCompression") == "01"
    return stated or elements.code("TransferSyntaxUID") in _LOSSY


def _film(
    decode: Callable[[int], Stored], levels: int, side: int, geometry: Elements, lossy: bool
) -> tuple[Masked, int]:
    """The film from as few wavelet levels as will do, and the largest value of its depth."""
    stored = decode(levels)
    patch, hidden = shuttered(stored.patch, geometry)
    film = masked(patch, side, hidden, stored.padding, smeared=lossy or levels > 0)
    if levels and stored.padding and film.is_far_from(stored.padding):
        return _film(decode, 0, side, geometry, lossy)  # a trace of it would outshine the film
    if levels and min(film.patch.pixels.shape) < 0.8 * side:
        return _film(decode, levels - 1, side, geometry, lossy)  # a small part of the picture
    return film, stored.top


def open_dicom(source: bytes | memoryview | Dataset) -> Picture:
    elements = from_dataset(source) if isinstance(source, Dataset) else parse(source)
    frame = Frame(elements)
    header = header_of(elements, frame.data if isinstance(source, Dataset) else source)
    # Where the stream has another size, the header's geometry is that of some other picture.
    as_stated = (frame.rows, frame.columns) == (elements.whole("Rows"), elements.whole("Columns"))
    geometry = elements if as_stated else Elements()
    decode = cache(frame.decode)

    def shown(side: int) -> Shown:
        film, top = _film(decode, frame.skippable_levels(side), side, geometry, _is_lossy(elements))
        values, notes = display_values(film.patch.pixels, film.chest(), elements, top)
        display = Display(*black_and_white(film.patch.pixels, values), frame.in_colour)
        return Shown(film.showing(values), notes, display)

    header = header if as_stated else replace(header, spacing=None)
    return Picture(frame.columns, frame.rows, header, shown, pixel_aspect(geometry))
