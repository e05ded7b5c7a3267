"""The reference table: one film, in every form that hospitals send."""

import io
import zipfile
from functools import cache

import cv2
import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import convert_color_space

from benchmarks.films import ENCODERS, chest, dataset, dicom, eight_bit, picture, sample, saved

FILM = chest()
GREY = eight_bit(FILM)
RGB = np.dstack([GREY] * 3)
SIGNED = FILM.astype(np.int16) - 2048
NEGATIVE = 4095 - FILM
SYNTAXES = [
    *(uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian),
    *(uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, *ENCODERS),
]


def table(values, depth, first=0):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), first, depth])
    item.add_new("LUTData", "OW", np.asarray(values).round().astype("<u2").tobytes())
    return [item]


def with_pillow(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif_rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return with_pillow(Image.fromarray(np.rot90(GREY)), "JPEG", quality=95, exif=exif)


def palette_png():
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[GREY])
    image.putpalette(np.repeat(order, 3).tobytes())
    return with_pillow(image, "PNG")


def bare(implicit):
    film, file = dataset(FILM), io.BytesIO()
    del film.file_meta
    pydicom.dcmwrite(file, film, implicit_vr=implicit, little_endian=True)
    return file.getvalue()


def with_junk():
    return FILM | (np.random.default_rng(0).integers(16, size=FILM.shape, dtype=np.uint16) << 12)


def sigmoid_coded():
    """Values that only the SIGMOID function, with this window, turns back into the film."""
    share = (FILM + 40.0) / 4175
    return (2048 + 300 * np.log(share / (1 - share))).round().astype(np.uint16)


def with_stream(syntax, change):
    film = dataset(GREY if syntax == uid.JPEGBaseline8Bit else FILM, syntax)
    film.PixelData = encapsulate([change(get_frame(film.PixelData, 0))])
    return saved(film)


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("film.png", picture(GREY))
    return file.getvalue()


def bordered(level):
    return picture(cv2.copyMakeBorder(GREY, 150, 260, 330, 120, cv2.BORDER_CONSTANT, value=level))


def lettered():
    ink = cv2.putText(np.zeros_like(GREY), "L PA", (800, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 255, 4)
    return picture(np.where(ink > 127, 65535, FILM).astype(np.uint16))


def cut(data):
    return data[: len(data) * 6 // 10]


_DOWN = np.arange(4095, -1, -1)
# Each table undoes a reversal of the pixels, so skipping it, or adding the window, would show.
SAME_FILM = {
    **{
        s.keyword: lambda s=s: dicom(GREY if s == uid.JPEGBaseline8Bit else FILM, s)
        for s in SYNTAXES
    },
    **{
        f"signed {s.keyword}": lambda s=s: dicom(SIGNED, s)
        for s in (
            uid.ExplicitVRLittleEndian,
            uid.RLELossless,
            uid.JPEG2000Lossless,
            uid.HTJ2KLossless,
        )
    },
    **{
        f"signed header, unsigned {s.keyword}": lambda s=s: dicom(
            SIGNED.view(np.uint16) & 4095, s, PixelRepresentation=1
        )
        for s in (uid.JPEG2000Lossless, uid.JPEGLosslessSV1)
    },
    "signed header, unsigned JPEG-LS": lambda: dicom(
        SIGNED.view(np.uint16), uid.JPEGLSLossless, PixelRepresentation=1
    ),
    "unsigned header, signed JPEG 2000": lambda: dicom(
        (FILM << 4).view(np.int16) >> 4, uid.JPEG2000Lossless, PixelRepresentation=0
    ),
    "stream deeper than the header": lambda: dicom(
        FILM << 4, uid.JPEG2000Lossless, 16, BitsStored=12, HighBit=11
    ),
    "stream wider than the header": lambda: dicom(
        FILM, uid.JPEGLosslessSV1, BitsAllocated=8, BitsStored=8, HighBit=7
    ),
    "stream narrower than the header": lambda: dicom(
        GREY, uid.JPEG2000Lossless, BitsAllocated=16, BitsStored=12
    ),
    "MONOCHROME1": lambda: dicom(NEGATIVE, PhotometricInterpretation="MONOCHROME1"),
    "MONOCHROME1 and INVERSE": lambda: dicom(
        NEGATIVE, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "INVERSE": lambda: dicom(NEGATIVE, PresentationLUTShape="INVERSE"),
    "rescale and window": lambda: dicom(
        NEGATIVE, RescaleSlope=-2, RescaleIntercept=100, WindowCenter=-3995, WindowWidth=8192
    ),
    "blank rescale and window": lambda: dicom(
        FILM, RescaleSlope="", RescaleIntercept="", WindowCenter="", WindowWidth=""
    ),
    "zero window": lambda: dicom(FILM, WindowCenter=0, WindowWidth=0),
    "several windows": lambda: dicom(FILM, WindowCenter=[2048, 100], WindowWidth=[4096, 50]),
    "SIGMOID": lambda: dicom(
        sigmoid_coded(), WindowCenter=2048, WindowWidth=1200, VOILUTFunction="SIGMOID"
    ),
    "Modality LUT": lambda: dicom(NEGATIVE, ModalityLUTSequence=table(_DOWN * 16, 16)),
    "12-bit Modality LUT": lambda: dicom(
        NEGATIVE + 500, bits=13, ModalityLUTSequence=table(_DOWN, 12, 500)
    ),
    "VOI LUT": lambda: dicom(NEGATIVE, VOILUTSequence=table(_DOWN * 16, 16)),
    "8-bit VOI LUT": lambda: dicom(NEGATIVE, VOILUTSequence=table(_DOWN // 16, 8)),
    "VOI LUT and window": lambda: dicom(
        NEGATIVE, VOILUTSequence=table(_DOWN / 4.01, 10), WindowCenter=100, WindowWidth=50
    ),
    "10 bits": lambda: dicom(FILM >> 2, bits=10),
    "15 bits": lambda: dicom(FILM << 3, bits=15),
    "junk in unused bits": lambda: dicom(with_junk()),
    "no preamble, implicit": lambda: bare(True),
    "no preamble, explicit": lambda: bare(False),
    "file meta without preamble": lambda: dicom(FILM)[132:],
    "no patient": lambda: dicom(FILM, PatientID=None, PatientName=None, PatientBirthDate=None),
    "secondary capture": lambda: dicom(
        GREY, SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="OT"
    ),
    "RGB": lambda: dicom(RGB),
    "planar RGB": lambda: dicom(np.stack([GREY] * 3).reshape(RGB.shape), PlanarConfiguration=1),
    "YBR": lambda: dicom(
        convert_color_space(RGB, "RGB", "YBR_FULL"), PhotometricInterpretation="YBR_FULL"
    ),
    "YBR JPEG": lambda: dicom(RGB, uid.JPEGBaseline8Bit, PhotometricInterpretation="YBR_FULL_422"),
    "RGB JPEG-LS": lambda: dicom(RGB, uid.JPEGLSLossless),
    "RGB JPEG 2000": lambda: dicom(RGB, uid.JPEG2000Lossless, PhotometricInterpretation="YBR_RCT"),
    "one-frame multi-frame": lambda: dicom(FILM, NumberOfFrames=1),
    "PNG": lambda: picture(GREY),
    "16-bit PNG": lambda: picture(FILM << 4),
    "dim 16-bit PNG": lambda: picture(FILM >> 3),
    "palette PNG": palette_png,
    "RGB PNG": lambda: picture(RGB),
    "RGBA PNG": lambda: picture(cv2.cvtColor(GREY, cv2.COLOR_GRAY2BGRA)),
    "JPEG": lambda: picture(GREY, ".jpg"),
    "JPEG with EXIF rotation": exif_rotated,
    "TIFF": lambda: picture(FILM, ".tif"),
    "BMP": lambda: picture(GREY, ".bmp"),
    "WebP": lambda: picture(GREY, ".webp"),
}

# The file, and the corrections that must be reported.
PUT_RIGHT = {
    "negative": (lambda: picture(255 - GREY), {"inverted"}),
    "on its left": (lambda: picture(np.rot90(GREY)), {"turned"}),
    "upside down": (lambda: picture(np.rot90(GREY, 2)), {"turned"}),
    "negative on its right": (lambda: picture(255 - np.rot90(GREY, 3)), {"turned", "inverted"}),
    "black borders": (lambda: bordered(0), set()),
    "white borders": (lambda: bordered(255), set()),
    "dim": (lambda: picture(GREY // 5), set()),
    "lettering far brighter than the film": (lettered, set()),
    "washed out": (lambda: picture(GREY // 3 + 160), set()),
}

# The file, the status, and words that name the cause.
REFUSED = {
    "limb": (lambda: sample("RG3_J2KI.dcm").read_bytes(), 422, "not look like"),
    "limb called CHEST": (
        lambda: dicom(pydicom.dcmread(sample("RG3_UNCR.dcm")).pixel_array),
        422,
        "not look like",
    ),
    "CT": (lambda: sample("693_UNCR.dcm").read_bytes(), 422, "Modality"),
    "CT called CHEST": (
        lambda: dicom(pydicom.dcmread(sample("693_UNCR.dcm")).pixel_array, bits=16),
        422,
        "",
    ),
    "lateral by its header": (lambda: dicom(FILM, ViewPosition="LL"), 422, "lateral"),
    "ultrasound called CHEST": (
        lambda: dicom(pydicom.dcmread(sample("examples_rgb_color.dcm")).pixel_array),
        422,
        "",
    ),
    "test pattern": (lambda: dicom(pydicom.dcmread(sample("vlut_04.dcm")).pixel_array), 422, ""),
    "noise": (
        lambda: picture(np.random.default_rng(0).integers(256, size=(512, 512), dtype=np.uint8)),
        422,
        "",
    ),
    "flat": (lambda: dicom(np.full((512, 512), 900, np.uint16)), 422, "blank"),
    "icon": (lambda: picture(GREY[::20, ::20]), 422, "too small"),
    "empty": (lambda: b"", 400, "empty"),
    "PDF": (lambda: with_pillow(Image.fromarray(GREY), "PDF"), 415, "PDF"),
    "ZIP": (zipped, 415, "ZIP"),
    "text": (lambda: b"not an image", 415, "no known image format"),
    "DICOM without pixels": (lambda: sample("rtplan.dcm").read_bytes(), 400, "no pixel data"),
    "multi-frame": (lambda: sample("emri_small.dcm").read_bytes(), 415, "10 frames"),
    **{
        f"cut-off {name}": (lambda name=name: cut(SAME_FILM[name]()), 400, "cut off")
        for name in ("PNG", "JPEG", "TIFF", "BMP", "WebP", *(s.keyword for s in SYNTAXES))
    },
    **{
        f"short {s.keyword} stream": (lambda s=s: with_stream(s, cut), 400, "cut off")
        for s in (uid.RLELossless, *ENCODERS)
    },
    **{
        f"short {s.keyword} stream with its end marker": (
            lambda s=s: with_stream(s, lambda frame: cut(frame) + b"\xff\xd9"),
            400,
            "cut off",
        )
        for s in ENCODERS
    },
}


@cache
def form(name):
    return SAME_FILM[name]()


PLAIN = form("ExplicitVRLittleEndian")
