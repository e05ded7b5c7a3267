"""pydicom-data's chest film, at any size and in any encoding."""

from collections.abc import Buffer, Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate

from cxr_screen.imaging.framing import Pixels, resize

BITS = 12
type Encoder = Callable[[Pixels, int], Buffer]


def _jpeg_lossless(predictor: int) -> Encoder:
    return lambda pixels, bits: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=predictor, bitspersample=bits
    )


def _jpeg_lossy(pixels: Pixels, bits: int) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(pixels, level=95, bitspersample=bits))


def _jpeg_2000(**options: Any) -> Encoder:
    return lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", bitspersample=bits, **options
    )


ENCODERS: dict[uid.UID, Encoder] = {
    uid.JPEGBaseline8Bit: _jpeg_lossy,
    uid.JPEGExtended12Bit: _jpeg_lossy,
    uid.JPEGLossless: _jpeg_lossless(6),
    uid.JPEGLosslessSV1: _jpeg_lossless(1),
    uid.JPEGLSLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    uid.JPEGLSNearLossless: lambda pixels, _: imagecodecs.jpegls_encode(pixels, level=2),
    uid.JPEG2000Lossless: _jpeg_2000(reversible=True),
    uid.JPEG2000: _jpeg_2000(reversible=False, level=55),
    uid.HTJ2KLossless: lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.HTJ2KLosslessRPCL: lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.HTJ2K: lambda pixels, _: imagecodecs.htj2k_encode(pixels, level=0.0002, reversible=False),
}


def sample(name: str) -> Path:
    return Path(str(get_testdata_file(name, download=False)))


@cache
def chest(width: int = 920) -> Pixels:
    """12 bits, bone bright. Enlarged copies get noise, or they would compress unlike any film."""
    stored = pydicom.dcmread(sample("RG1_UNCR.dcm")).pixel_array
    values = resize(
        (30000 - stored.astype(np.float32)) * (4095 / 30000), width, width * 1955 // 1841
    )
    if width > stored.shape[1]:
        values += np.random.default_rng(0).normal(0, 8, values.shape)
    pixels: Pixels = values.round().clip(0, 4095).astype(np.uint16)
    pixels.flags.writeable = False
    return pixels


def eight_bit(pixels: Pixels) -> Pixels:
    return (pixels >> (BITS - 8)).astype(np.uint8)


def picture(pixels: Pixels, suffix: str = ".png") -> bytes:
    return cv2.imencode(suffix, pixels)[1].tobytes()


def dataset(
    pixels: Pixels,
    syntax: uid.UID = uid.ExplicitVRLittleEndian,
    bits: int = BITS,
    **attributes: object,
) -> Dataset:
    """A PA chest radiograph. An attribute given as None is left out."""
    bits = min(bits, 8 * pixels.itemsize)
    film = Dataset()
    film.file_meta = FileMetaDataset()
    film.file_meta.TransferSyntaxUID = syntax
    values = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        **{
            f"{level}InstanceUID": uid.generate_uid(None, [level])
            for level in ("Study", "Series", "SOP")
        },
        **{"PatientName": "Test^Film", "PatientID": "TEST-1", "PatientBirthDate": "19600101"},
        **{"StudyDate": "20240101", "StudyTime": "120000", "StudyID": "1"},
        **{"Modality": "CR", "BodyPartExamined": "CHEST", "ViewPosition": "PA"},
        **{"Rows": pixels.shape[0], "Columns": pixels.shape[1]},
        **{"BitsAllocated": 8 * pixels.itemsize, "BitsStored": bits, "HighBit": bits - 1},
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "SamplesPerPixel": 3 if pixels.ndim == 3 else 1,
        "PlanarConfiguration": 0 if pixels.ndim == 3 else None,
        "PhotometricInterpretation": "RGB" if pixels.ndim == 3 else "MONOCHROME2",
        **attributes,
    }
    for keyword, value in values.items():
        if value is not None:
            setattr(film, keyword, value)
    if syntax in ENCODERS:
        film.add_new("PixelData", "OB", encapsulate([bytes(ENCODERS[syntax](pixels, bits))]))
    elif syntax == uid.RLELossless:
        film.compress(syntax, pixels, generate_instance_uid=False)
    else:
        ordered = pixels.astype(pixels.dtype.newbyteorder("<" if syntax.is_little_endian else ">"))
        film.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", ordered.tobytes())
    return film


def saved(film: Dataset) -> bytes:
    file = BytesIO()
    film.save_as(file, enforce_file_format=True)
    return file.getvalue()


def dicom(
    pixels: Pixels,
    syntax: uid.UID = uid.ExplicitVRLittleEndian,
    bits: int = BITS,
    **attributes: object,
) -> bytes:
    return saved(dataset(pixels, syntax, bits, **attributes))
