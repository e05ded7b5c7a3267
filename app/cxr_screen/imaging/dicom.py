"""Opens a DICOM file within the limits, and decodes its pixels."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from io import BytesIO
from typing import Any

import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels.decoders.base import get_decoder

from cxr_screen.errors import Refusal, UnreadableImage, UnsupportedFormat
from cxr_screen.imaging import codecs
from cxr_screen.imaging.dicom_display import display_values, to_grey
from cxr_screen.imaging.dicom_header import header_of
from cxr_screen.imaging.film import Header, Picture
from cxr_screen.imaging.framing import Shrunk, resizable
from cxr_screen.imaging.limits import MIB, check_bytes, check_pixels

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")
_COLUMNS_TAG = 0x00280011
_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def is_dicom(data: bytes) -> bool:
    return data[128:132] == b"DICM" or data.startswith(_FIRST_GROUPS)


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    """Replaces pydicom's errors, which are of many types and may quote patient data."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        raise UnreadableImage(f"The DICOM file's {part} is cut off or damaged.") from error


def _past_image_size(tag: int, _vr: str | None, length: int) -> bool:
    return tag > _COLUMNS_TAG or length > MIB


def _check_inflated_size(file: BytesIO) -> None:
    """pydicom inflates a whole file at once, so it is first measured piece by piece."""
    inflater, total = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (piece := inflater.unconsumed_tail or file.read(MIB // 16)):
        inflated = inflater.decompress(piece, MIB)
        if not total:
            start = read_dataset(BytesIO(inflated), False, True, stop_when=_past_image_size)
            check_pixels(start.get("Columns") or 0, start.get("Rows") or 0)
        total += len(inflated)
        check_bytes(total, "The deflated DICOM file, once inflated,")


def _parse(data: bytes, stop_before_pixels: bool = False) -> Dataset:
    file = BytesIO(data)
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        _check_inflated_size(file)
    dataset = pydicom.dcmread(BytesIO(data), force=True, stop_before_pixels=stop_before_pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def read_header(data: bytes) -> Header:
    if not is_dicom(data):
        raise UnsupportedFormat("The part is not a DICOM file.")
    with _blaming("header"):
        return header_of(_parse(data, stop_before_pixels=True), data)


def _check_holds_one_image(dataset: Dataset) -> None:
    check_pixels(dataset.get("Columns") or 0, dataset.get("Rows") or 0)
    if not any(dataset.get(keyword) for keyword in _PIXEL_KEYWORDS):
        raise UnreadableImage("The DICOM file has no pixel data: it is no image, or is cut off.")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise UnsupportedFormat(f"The DICOM file holds {frames} frames. Send a single film.")
    try:
        get_decoder(dataset.file_meta.TransferSyntaxUID)
    except NotImplementedError as error:
        raise UnsupportedFormat("The DICOM file's transfer syntax is not supported.") from error


def _stream_of(dataset: Dataset) -> codecs.Stream | None:
    if dataset.file_meta.TransferSyntaxUID not in codecs.SYNTAXES:
        return None
    stream = codecs.describe(get_frame(dataset.PixelData, 0, number_of_frames=1))
    check_pixels(stream.columns, stream.rows)
    if (stream.rows, stream.columns) != (dataset.Rows, dataset.Columns):
        raise UnreadableImage("The compressed pixel data is not the size that the header states.")
    if stream.precision > dataset.BitsAllocated:
        dataset.BitsAllocated, dataset.BitsStored = 16, stream.precision
    return stream


def _skippable_levels(dataset: Dataset, stream: codecs.Stream | None, side: int) -> int:
    # Averages of colour indices, or of values coded with the wrong sign, mean nothing.
    if (
        stream is None
        or not dataset.PhotometricInterpretation.startswith("MONOCHROME")
        or stream.signed != bool(dataset.PixelRepresentation)
        or stream.precision > 16
    ):
        return 0
    return min(stream.levels, max(min(stream.rows, stream.columns) // side, 1).bit_length() - 1)


def _decode(dataset: Dataset, stream: codecs.Stream | None, levels: int) -> Shrunk:
    step = 1 << levels
    options: dict[str, Any] = {"correct_unused_bits": True}
    if stream:
        options |= {"rows": -(-stream.rows // step), "columns": -(-stream.columns // step)}
        options |= {"decoding_plugin": codecs.PLUGIN, "stream": stream, "skipped_levels": levels}
    decoder = get_decoder(dataset.file_meta.TransferSyntaxUID)
    pixels, properties = decoder.as_array(dataset, index=0, raw=True, **options)
    grey = to_grey(pixels, str(properties["photometric_interpretation"]), dataset)
    # A wavelet's low-pass sample sits on its block's first pixel, not in the middle.
    return Shrunk(resizable(grey), (step, step), (1 - step) / 2)


def _own_copy(source: Dataset) -> Dataset:
    dataset = deepcopy(source)
    dataset.ensure_file_meta()
    dataset.file_meta.setdefault("TransferSyntaxUID", uid.ExplicitVRLittleEndian)
    return dataset


def open_dicom(source: bytes | Dataset) -> Picture:
    with _blaming("header"):
        dataset = _own_copy(source) if isinstance(source, Dataset) else _parse(source)
        _check_holds_one_image(dataset)
        data = dataset.get("PixelData", b"") if isinstance(source, Dataset) else source
        header, width, height = header_of(dataset, data), int(dataset.Columns), int(dataset.Rows)
    with _blaming("pixel data"):
        stream = _stream_of(dataset)
    decode = cache(lambda levels: _decode(dataset, stream, levels))

    def shrunk(side: int) -> Shrunk:
        with _blaming("pixel data"):
            small: Shrunk = decode(_skippable_levels(dataset, stream, side)).further(side)
        with _blaming("lookup table or window"):
            return small._replace(pixels=display_values(small.pixels, dataset))

    return Picture(width, height, header, shrunk)
