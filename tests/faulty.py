"""The tests' film as faulty and unusual devices write it: each kind, in its many members."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin
from pydicom import DataElement, Dataset, config, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset

from benchmarks.films import ENCODERS, dataset, dicom, eight_bit, picture, saved
from tests.forms import table, with_pillow

RAW, JPEG_LS, J2K = uid.ExplicitVRLittleEndian, uid.JPEGLSLossless, uid.JPEG2000Lossless
CODECS = (
    *(uid.RLELossless, uid.JPEGExtended12Bit, uid.JPEGLosslessSV1),
    *(JPEG_LS, uid.JPEGLSNearLossless, J2K, uid.JPEG2000, uid.HTJ2KLossless),
)
MONO1 = {"PhotometricInterpretation": "MONOCHROME1"}
TOP, LEFT = 90, 141  # where `framed` puts the film
RAMP = np.arange(4096)


def put(film, **elements):
    """Sets (VR, value) pairs unchecked. Bytes are written as they are."""
    for keyword, (vr, value) in elements.items():
        stand_in = "UN" if isinstance(value, bytes) and vr not in ("LO", "SH", "PN") else vr
        film[keyword] = DataElement(keyword, "OB", b"")
        film[keyword].VR = stand_in if vr != "OW" else vr
        film[keyword].validation_mode = config.IGNORE
        film[keyword].value = value + b" " * (len(value) % 2) if isinstance(value, bytes) else value
    return film


def written(pixels, syntax=RAW, bits=12, **attributes):
    """As `dicom`, with an attribute given as a (VR, value) pair put in unchecked."""
    odd = {key: value for key, value in attributes.items() if isinstance(value, tuple)}
    usual = {key: value for key, value in attributes.items() if key not in odd}
    return saved(put(dataset(pixels, syntax, bits, **usual), **odd))


def body(film, implicit=False):
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = implicit, True
    write_dataset(file, film)
    return file.getvalue()


def labelled(data, syntax):
    """A file whose meta names `syntax`, whatever `data` is in."""
    value = syntax.encode() + b"\0" * (len(syntax) % 2)
    return bytes(128) + b"DICM\2\0\x10\0UI" + struct.pack("<H", len(value)) + value + data


def bare_stream(pixels, syntax):
    film = dataset(pixels, syntax)
    film["PixelData"].is_undefined_length = True
    return body(film)


def restreamed(pixels, syntax, change, **options):
    film = dataset(pixels, syntax)
    film.PixelData = encapsulate([change(get_frame(film.PixelData, 0))], **options)
    return saved(film)


def framed(pixels, surround):
    """The film inside a larger picture. The surround is a value, or a (low, high) of blotches."""
    height, width = pixels.shape[0] + TOP + 210, pixels.shape[1] + LEFT + 60
    if isinstance(surround, tuple):
        blotches = np.random.default_rng(0).uniform(*surround, (9, 9))
        surround = cv2.resize(blotches, (width, height))
    canvas = np.broadcast_to(surround, (height, width)).astype(pixels.dtype)
    canvas[TOP : TOP + pixels.shape[0], LEFT : LEFT + pixels.shape[1]] = pixels
    return canvas


def signed(pixels):
    return pixels.astype(np.int16) - 2048


def lut(descriptor, data, vr="US"):
    return [put(Dataset(), LUTDescriptor=(vr, descriptor), LUTData=("OW", data.tobytes()))]


def words(values):
    return np.asarray(values).astype("<u2")


def rectangle(pixels, **edges):
    height, width = pixels.shape
    return {
        "ShutterShape": "RECTANGULAR",
        "ShutterLeftVerticalEdge": LEFT + 1,
        "ShutterRightVerticalEdge": LEFT + width,
        "ShutterUpperHorizontalEdge": TOP + 1,
        "ShutterLowerHorizontalEdge": TOP + height,
    } | edges


def polygon(pixels):
    bottom, right = TOP + pixels.shape[0], LEFT + pixels.shape[1]
    corners = [TOP + 1, LEFT + 1, TOP + 1, right, bottom, right, bottom, LEFT + 1]
    return {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": corners}


def bitmap_shuttered(pixels):
    film = dataset(framed(pixels, (2000, 4095)), ShutterShape="BITMAP", ShutterOverlayGroup=0x6002)
    hidden = np.packbits(framed(np.zeros(pixels.shape, np.uint8), 1), bitorder="little")
    film.add_new(0x60023000, "OW", hidden.tobytes() + bytes(hidden.size % 2))
    return saved(film)


def with_alpha(pixels, mode, kind="PNG", **options):
    grey = eight_bit(pixels)
    layers = np.dstack([framed(grey, (120, 255)), framed(np.full_like(grey, 255), 0)])
    return with_pillow(Image.fromarray(layers).convert(mode), kind, **options)


def transparent_index(pixels):
    image = Image.fromarray(framed(eight_bit(pixels).clip(0, 254), 255))
    image.putpalette(np.repeat(np.arange(256, dtype=np.uint8), 3).tobytes())
    return with_pillow(image, "PNG", transparency=255)


def turned_with_alpha(pixels):
    exif, image = Image.Exif(), Image.open(io.BytesIO(with_alpha(pixels, "RGBA")))
    exif[0x0112] = 6
    return with_pillow(image.rotate(90, expand=True), "PNG", exif=exif)


def _padded(surround, value, syntax=RAW, limit=None, bits=16, **attributes):
    return lambda f: written(
        framed(f, surround),
        syntax,
        bits,
        PixelPaddingValue=("US", value),
        PixelPaddingRangeLimit=limit and ("US", limit),
        **attributes,
    )


def _shuttered(shape, syntax=RAW, **attributes):
    return lambda f: dicom(framed(f, (2000, 4095)), syntax, **shape(f) | attributes)


# The film sits at (LEFT, TOP) in each of these.
SURROUNDED = {
    "padding value": _padded(65535, 65535),
    "padding range": _padded((60000, 65000), 60000, limit=65000),
    "padding range, high end first": _padded((60000, 65000), 65000, limit=60000),
    "padding beyond Bits Stored": _padded(65535, 65535, bits=13),
    "padding and a window": _padded(65535, 65535, WindowCenter=2048, WindowWidth=4096),
    **{
        f"padding in {s.keyword}": _padded(65535, 65535, s)
        for s in (uid.RLELossless, uid.JPEGLosslessSV1, JPEG_LS, J2K, uid.HTJ2KLossless)
    },
    **{
        f"padding in lossy {s.keyword}": lambda f, s=s: written(
            framed(f // 4, 4095), s, PixelPaddingValue=("US", 4095)
        )
        for s in (uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000)
    },
    "MONOCHROME1 padding": lambda f: written(
        framed(30000 - f, 0), bits=16, PixelPaddingValue=("US", 0), **MONO1
    ),
    **{
        f"signed padding as {vr} in {s.keyword}": lambda f, s=s, vr=vr, value=value: written(
            framed(signed(f), -30000), s, 16, PixelPaddingValue=(vr, value)
        )
        for s in (uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
        for vr, value in (("SS", -30000), ("US", 35536))
    },
    "rectangular shutter": _shuttered(rectangle),
    **{f"shutter on {s.keyword}": _shuttered(rectangle, s) for s in CODECS},
    "shutter with its edges swapped": _shuttered(
        lambda f: rectangle(
            f, ShutterLeftVerticalEdge=LEFT + f.shape[1], ShutterRightVerticalEdge=LEFT + 1
        )
    ),
    "polygonal shutter": _shuttered(polygon),
    "polygonal shutter on JPEG 2000": _shuttered(polygon, J2K),
    "rectangle inside a circle": _shuttered(
        rectangle,
        ShutterShape=["RECTANGULAR", "CIRCULAR"],
        CenterOfCircularShutter=[500, 600],
        RadiusOfCircularShutter=5000,
    ),
    "MONOCHROME1 shutter": lambda f: dicom(framed(4095 - f, (0, 2000)), **polygon(f), **MONO1),
    "RGB shutter": lambda f: dicom(np.dstack([framed(eight_bit(f), (99, 255))] * 3), **polygon(f)),
    "bitmap shutter": bitmap_shuttered,
    "transparent RGBA PNG": lambda f: with_alpha(f, "RGBA"),
    "transparent grey PNG": lambda f: with_alpha(f, "LA"),
    "transparent 16-bit PNG": lambda f: picture(
        np.dstack([framed(f, (9000, 60000))] * 3 + [framed(np.full_like(f, 65535), 0)])
    ),
    "transparent PNG with EXIF rotation": turned_with_alpha,
    "transparent palette entry": transparent_index,
    "transparent grey value": lambda f: with_pillow(
        Image.fromarray(framed(f, 65535)), "PNG", transparency=65535
    ),
    "transparent TIFF": lambda f: with_alpha(f, "RGBA", "TIFF"),
    "transparent grey TIFF": lambda f: with_alpha(f, "LA", "TIFF"),
    "transparent WebP": lambda f: with_alpha(f, "RGBA", "WEBP", quality=95, method=0),
}


def _windowed(centre, width, function=None, **attributes):
    return lambda f: dicom(
        f, WindowCenter=centre, WindowWidth=width, VOILUTFunction=function, **attributes
    )


def _with_table(values, depth=16, first=0, name="VOILUTSequence"):
    return lambda f: dicom(f, **{name: table(values, depth, first)})


def _clipping(share):
    def build(f):
        middle = f[len(f) // 7 : -len(f) // 7, f.shape[1] // 7 : -f.shape[1] // 7]
        low, high = (
            (0, np.quantile(middle, 1 - share))
            if share > 0
            else (np.quantile(middle, -share), 4095)
        )
        return _windowed(round((low + high) / 2), round(high - low))(f)

    return build


SET_ASIDE = {
    "window above the pixels": _windowed(32768, 4096),
    "window below the pixels": _windowed(-5000, 400),
    "window that clips the bone": _clipping(0.5),
    "window that clips the lungs": _clipping(-0.3),
    "narrow window": _windowed(2048, 200),
    "narrow exact window": _windowed(2048, 200, "LINEAR_EXACT"),
    "narrow sigmoid": _windowed(2048, 200, "SIGMOID"),
    "8-bit window on 12 bits": _windowed(128, 256),
    "bad window before a good one": _windowed([100, 2048], [50, 4096]),
    "window in stored units": _windowed(2048, 4096, RescaleSlope=1, RescaleIntercept=-8000),
    "MONOCHROME1 window": lambda f: _windowed(300, 600, **MONO1)(4095 - f),
    "unsigned window on signed pixels": lambda f: _windowed(3000, 4096)(signed(f)),
    "LUT above the pixels": _with_table(RAMP, first=20000),
    "LUT that ends early": _with_table(RAMP[:1024]),
    "LUT flat in the middle": _with_table(np.interp(RAMP, [0, 1500, 3000, 4095], [0, 99, 99, 255])),
    "LUT of zeros": _with_table(RAMP * 0),
    "LUT of four greys": _with_table(RAMP // 1024),
    "LUT with its bytes swapped": _with_table(words(RAMP * 16).byteswap()),
    "Modality LUT that clips": _with_table(RAMP.clip(0, 1500), name="ModalityLUTSequence"),
    "empty LUT descriptor": lambda f: dicom(f, VOILUTSequence=lut(None, words(RAMP))),
    "short LUT descriptor, and a window": _windowed(
        2048, 4096, VOILUTSequence=lut([4096, 0], words(RAMP))
    ),
    "empty Modality LUT descriptor": lambda f: dicom(f, ModalityLUTSequence=lut(None, words(RAMP))),
}


def exposure(pixels, top=60000):
    return (top * np.exp(pixels * (-4 / 4095))).round().astype(np.uint16)


def _for_processing(change, relationship="LIN", sign=1, syntax=RAW, bits=16, **attributes):
    stated = {
        "PresentationIntentType": "FOR PROCESSING",
        "PixelIntensityRelationship": relationship,
        "PixelIntensityRelationshipSign": sign,
    }
    return lambda f: dicom(change(f), syntax, bits, **stated | MONO1 | attributes)


MONO2 = {"PhotometricInterpretation": "MONOCHROME2"}
FOR_PROCESSING = {
    "linear": _for_processing(exposure),
    "linear, 14 bits": _for_processing(lambda f: exposure(f, 16000), bits=14),
    "linear MONOCHROME2": _for_processing(exposure, **MONO2),
    "linear, falling": _for_processing(lambda f: 65535 - exposure(f), sign=-1, **MONO2),
    "linear with no sign": _for_processing(exposure, sign=None, **MONO2),
    "linear, and not said to be": _for_processing(exposure, None, None),
    "linear with a window": _for_processing(exposure, WindowCenter=9000, WindowWidth=18000),
    "linear JPEG 2000": _for_processing(exposure, syntax=J2K),
    "linear by its SOP class": _for_processing(
        exposure, PresentationIntentType=None, SOPClassUID=uid.DigitalXRayImageStorageForProcessing
    ),
    "logarithmic": _for_processing(lambda f: 4095 - f, "LOG"),
    "logarithmic, and not said to be": _for_processing(lambda f: 4095 - f, None, None),
}


def with_dead_pixels(pixels):
    dead = np.random.default_rng(0).random(pixels.shape) < 0.01
    dead[:, len(pixels) // 3] = True
    return written(
        np.where(dead, np.uint16(65535), pixels), bits=16, PixelPaddingValue=("US", 65535)
    )


def rgb(pixels):
    return np.dstack([eight_bit(pixels)] * 3)


def planes(pixels):
    return np.moveaxis(pixels, 2, 0).reshape(pixels.shape)


def ybr(pixels):
    grey = eight_bit(pixels)
    return np.dstack([grey, *[np.full_like(grey, 128)] * 2])


def ybr_422(pixels):
    lumas = eight_bit(pixels).reshape(-1, 2)
    film = dataset(rgb(pixels), PhotometricInterpretation="YBR_FULL_422")
    film.PixelData = np.c_[lumas, np.full_like(lumas, 128)].tobytes()
    return saved(film)


def palette(pixels, **attributes):
    tables = {}
    for colour in ("Red", "Green", "Blue"):
        tables[f"{colour}PaletteColorLookupTableDescriptor"] = ("US", [256, 0, 16])
        tables[f"{colour}PaletteColorLookupTableData"] = ("OW", words(~RAMP[:256] << 8).tobytes())
    return written(~eight_bit(pixels), **tables, **attributes)


def with_text(pixels, **options):
    text = PngImagePlugin.PngInfo()
    for index in range(3):
        text.add_text(f"note {index}", "x" * 9_000_000, **options)
    return with_pillow(Image.fromarray(eight_bit(pixels)), "PNG", pnginfo=text, compress_level=1)


def interlaced(pixels):
    grey = eight_bit(pixels)
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    lines = (grey[y::down, x::across] for y, x, down, across in [*passes, (1, 0, 2, 1)])
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", *grey.shape[::-1], 8, 0, 0, 0, 1),
        b"IDAT": zlib.compress(b"".join(np.pad(p, ((0, 0), (1, 0))).tobytes() for p in lines), 1),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(value).to_bytes(4) + kind + value + zlib.crc32(kind + value).to_bytes(4)
        for kind, value in chunks.items()
    )


def unencapsulated(pixels, syntax):
    film = dataset(pixels)
    stream = bytes(ENCODERS[syntax](pixels, 12))
    film.PixelData = stream + bytes(len(stream) % 2)
    return saved(film)


def encapsulated_raw(pixels):
    film = dataset(pixels)
    film.add_new("PixelData", "OB", encapsulate([film.PixelData]))
    film["PixelData"].is_undefined_length = True
    return labelled(body(film), "1.2.840.10008.1.2.1.98")


def _junk(pixels):
    return np.random.default_rng(0).integers(16, size=pixels.shape, dtype=np.uint16)


def _reversed(**attributes):
    """Only the attributes turn these pixels back, so to pass over them would show."""
    return lambda f: written(4095 - f, **attributes)


DOWN = 4095 - RAMP
_PADDED_JPEGS = {
    "after its end": lambda frame: frame + b"\xff" * 999,
    "before its end": lambda frame: frame.rstrip(b"\0")[:-2] + b"\xff" * 9 + b"\xff\xd9",
    "before its first marker": lambda frame: b"\xff\xff" + frame,
    "before a marker": lambda frame: frame.replace(b"\xff\xda", b"\xff\xff\xff\xff\xda", 1),
}
# Each gives the film, with nothing to warn of.
READ_AS_MEANT = {
    "dead pixels that hold the padding value": with_dead_pixels,
    "padding value that the film also holds": lambda f: written(f, PixelPaddingValue=("US", 2500)),
    "padding value where the film saturates": lambda f: written(
        4095 - f,
        PixelPaddingValue=("US", 0),
        PixelPaddingRangeLimit=("US", int(4155 - f.max())),
        **MONO1,
    ),
    "padding range that takes in everything": lambda f: written(
        f, PixelPaddingValue=("US", 0), PixelPaddingRangeLimit=("US", 4095)
    ),
    "shutter of zeros": lambda f: dicom(
        f, **dict.fromkeys(rectangle(f), 0) | {"ShutterShape": "RECTANGULAR"}
    ),
    "shutter with no coordinates": lambda f: dicom(
        f, ShutterShape=["RECTANGULAR", "CIRCULAR", "POLYGONAL", "BITMAP"]
    ),
    "shutter off the picture": lambda f: dicom(
        f, ShutterShape="CIRCULAR", CenterOfCircularShutter=[9000, 9000], RadiusOfCircularShutter=99
    ),
    "alpha left at zero": lambda f: picture(np.dstack([rgb(f), eight_bit(f) * 0])),
    "translucent film": lambda f: picture(np.dstack([rgb(f), eight_bit(f) * 0 + 100])),
    "window that clips a little": _clipping(0.04),
    "window far too wide": _windowed(32768, 65536),
    "window of 0 to 1": _windowed(
        0.5, 1, "LINEAR_EXACT", RescaleSlope=0.000244, RescaleIntercept=0
    ),
    "unknown VOI function": _windowed(2048, 4096, "LOG"),
    "window with no width": _windowed(2048, None),
    "window that is not a number": lambda f: written(
        f, WindowCenter=("DS", b"NaN"), WindowWidth=("DS", b"wide")
    ),
    "decimal commas": _reversed(
        RescaleSlope=("DS", b"-0,5"),
        RescaleIntercept=("DS", b"2047,5"),
        WindowCenter=("DS", b"1024,0\\7,5"),
        WindowWidth=("DS", b"2048,0\\1,5"),
    ),
    "slope with no intercept": _reversed(RescaleSlope=-0.0625, WindowCenter=-128, WindowWidth=256),
    "intercept with no slope": _windowed(-6000, 4096, RescaleIntercept=-8048),
    "slope of zero": _windowed(2048, 4096, RescaleSlope=0, RescaleIntercept=0),
    **{
        f"{name} descriptor {kind}": lambda f, name=name, change=change, item=item: dicom(
            change(f), bits=16, **{f"{name}Sequence": item}
        )
        for name in ("VOILUT", "ModalityLUT")
        for kind, (change, item) in {
            "signed": (lambda f: ~signed(f), lut([4096, -2048, 16], words(DOWN), "SS")),
            "signed, as US": (lambda f: ~signed(f), lut([4096, 63488, 16], words(DOWN))),
            "unsigned, as SS": (lambda f: 44095 - f, lut([4096, -25536, 16], words(DOWN), "SS")),
            "of 65,536": (lambda f: ~(f << 4), lut([0, 0, 16], words(~np.arange(65536)))),
            "of 8 bits, packed": (lambda f: 4095 - f, lut([4096, 0, 8], (DOWN >> 4).astype("u1"))),
            "of 8 bits, high byte": (lambda f: 4095 - f, lut([4096, 0, 8], words(DOWN >> 4 << 8))),
            "one entry too long": (lambda f: 4095 - f, lut([4097, 0, 12], words(DOWN))),
        }.items()
    },
    "LUT in implicit VR": _reversed(
        syntax=uid.ImplicitVRLittleEndian, VOILUTSequence=table(DOWN, 12)
    ),
    "empty LUT sequence": lambda f: dicom(f, VOILUTSequence=[Dataset()], ModalityLUTSequence=[]),
    **{
        f"{s.keyword} deeper than Bits Stored": lambda f, s=s: dicom(f, s, BitsStored=10, HighBit=9)
        for s in (RAW, *CODECS[1:])
    },
    **{
        f"12 bits in a 16-bit {s.keyword} stream, {sign}": lambda f, s=s, sign=sign: dicom(
            signed(f).view(np.uint16) & 4095 if sign == "signed" else f,
            s,
            16,
            BitsStored=12,
            HighBit=11,
            PixelRepresentation=int(sign == "signed"),
        )
        for s in (JPEG_LS, uid.JPEGLosslessSV1)
        for sign in ("signed", "unsigned")
    },
    "junk above Bits Stored in a stream": lambda f: dicom(
        f | _junk(f) << 12, uid.JPEGLosslessSV1, 16, BitsStored=12, HighBit=11
    ),
    "signed pixels called unsigned": lambda f: dicom(signed(f), bits=16, PixelRepresentation=0),
    "unsigned pixels called signed": lambda f: dicom(f, PixelRepresentation=1),
    **{
        f"High Bit 15 in {s.keyword}": lambda f, s=s: dicom(
            f << 4, s, 16, BitsStored=12, WindowCenter=2048, WindowWidth=4096
        )
        for s in (RAW, uid.ExplicitVRBigEndian, JPEG_LS, J2K)
    },
    "High Bit 13, with junk below": lambda f: dicom(f << 2 | _junk(f) >> 2, HighBit=13),
    "High Bit 15, signed": lambda f: dicom(signed(f) << 4, HighBit=15),
    "High Bit 15, with values at the bottom": lambda f: dicom(f, HighBit=15),
    "High Bit 15, with signed values at the bottom": lambda f: dicom(signed(f), HighBit=15),
    "no depth stated": lambda f: dicom(
        f, BitsAllocated=None, BitsStored=None, HighBit=None, PixelRepresentation=None
    ),
    **{
        f"colour {s.keyword} stream called grey": lambda f, s=s: dicom(
            rgb(f), s, SamplesPerPixel=1, **MONO2
        )
        for s in (uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1, JPEG_LS, J2K, RAW)
    },
    **{
        f"grey {s.keyword} stream called colour": lambda f, s=s: dicom(
            eight_bit(f), s, SamplesPerPixel=3, PhotometricInterpretation="RGB"
        )
        for s in (uid.JPEGBaseline8Bit, JPEG_LS, J2K, RAW)
    },
    "YCbCr JPEG called RGB": lambda f: dicom(rgb(f), uid.JPEGBaseline8Bit),
    "stream with Rows and Columns swapped": lambda f: dicom(
        f, JPEG_LS, Rows=f.shape[1], Columns=f.shape[0]
    ),
    **{
        f"0xFF {place}, {s.keyword}": lambda f, s=s, change=change: restreamed(f, s, change)
        for s in (uid.JPEGExtended12Bit, uid.JPEGLosslessSV1, JPEG_LS)
        for place, change in _PADDED_JPEGS.items()
    },
    "0xFF after JPEG 2000": lambda f: restreamed(f, J2K, _PADDED_JPEGS["after its end"]),
    "0xFF in a JPEG picture": lambda f: _PADDED_JPEGS["before a marker"](
        picture(eight_bit(f), ".jpg") + b"\xff" * 999
    ),
    **{
        f"{s.keyword} with no end marker": lambda f, s=s: restreamed(
            f, s, lambda frame: frame.rstrip(b"\0")[:-2]
        )
        for s in (uid.JPEGLosslessSV1, J2K)
    },
    "stream in many fragments": lambda f: restreamed(f, JPEG_LS, bytes, fragments_per_frame=50),
    "JPEG 2000 in its JP2 wrapper": lambda f: restreamed(
        f, J2K, lambda _: imagecodecs.jpeg2k_encode(f, codecformat="jp2", reversible=True)
    ),
    **{f"{s.keyword} with no file meta": lambda f, s=s: bare_stream(f, s) for s in CODECS},
    **{
        f"raw pixels labelled {s.keyword}": lambda f, s=s: labelled(body(dataset(f)), s)
        for s in (*CODECS, uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
    },
    **{
        f"JPEG-LS labelled {s}": lambda f, s=s: labelled(bare_stream(f, JPEG_LS), s)
        for s in (RAW, J2K, uid.RLELossless, "1.3.6.1.4.1.9999.1")
    },
    "implicit VR labelled explicit": lambda f: labelled(body(dataset(f), implicit=True), RAW),
    "stream that is not encapsulated": lambda f: unencapsulated(f, uid.JPEGLosslessSV1),
    "raw pixels that are encapsulated": encapsulated_raw,
    "prefix with no preamble": lambda f: dicom(f)[128:],
    "zeros after the pixels": lambda f: dicom(f) + bytes(2_000_000),
    "no Photometric Interpretation": lambda f: dicom(f, PhotometricInterpretation=None),
    "no Photometric Interpretation, INVERSE": _reversed(
        PhotometricInterpretation=None, PresentationLUTShape="INVERSE"
    ),
    "no Photometric Interpretation, RGB": lambda f: dicom(rgb(f), PhotometricInterpretation=None),
    "no Photometric Interpretation, YBR": lambda f: dicom(ybr(f), PhotometricInterpretation=None),
    "no Photometric Interpretation, palette": lambda f: palette(f, PhotometricInterpretation=None),
    "no Samples per Pixel": lambda f: dicom(f, SamplesPerPixel=None),
    "no Samples per Pixel, RGB": lambda f: dicom(rgb(f), SamplesPerPixel=None),
    "no Planar Configuration": lambda f: dicom(rgb(f), PlanarConfiguration=None),
    "no Planar Configuration, planar": lambda f: dicom(planes(rgb(f)), PlanarConfiguration=None),
    "no Planar Configuration, tinted": lambda f: dicom(
        planes((rgb(f) * [0.7, 0.8, 1]).astype(np.uint8)), PlanarConfiguration=None
    ),
    "wrong Planar Configuration": lambda f: dicom(rgb(f), PlanarConfiguration=1),
    "palette": lambda f: palette(f, PhotometricInterpretation="PALETTE COLOR"),
    "YBR_FULL_422": ybr_422,
    "RGB RLE": lambda f: dicom(rgb(f), uid.RLELossless),
    "12-bit JPEG picture": lambda f: bytes(ENCODERS[uid.JPEGExtended12Bit](f, 12)),
    "12-bit colour JPEG picture": lambda f: bytes(
        ENCODERS[uid.JPEGExtended12Bit](np.dstack([f] * 3), 12)
    ),
    "lossless JPEG picture": lambda f: bytes(ENCODERS[uid.JPEGLosslessSV1](f, 12)),
    "progressive JPEG": lambda f: with_pillow(Image.fromarray(rgb(f)), "JPEG", progressive=True),
    "PNG with long text": with_text,
    "PNG with long compressed text": lambda f: with_text(f, zip=True),
    "interlaced PNG": interlaced,
}

FAULTY = SURROUNDED | SET_ASIDE | FOR_PROCESSING | READ_AS_MEANT
