"""The reader as a library: its sources, its limits, and whom it blames."""

import gc
import io
import mmap
import pickle
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from benchmarks.films import chest, dataset, dicom, picture
from cxr_screen.errors import TooLarge, UnreadableImage, UnsupportedFormat
from cxr_screen.imaging import dicom_display
from cxr_screen.imaging.dicom import read_header
from cxr_screen.imaging.limits import MAX_NESTING, MAX_PARTS
from cxr_screen.imaging.reader import read_film
from tests.faulty import FAULTY, RAW, bare_stream, body, labelled
from tests.forms import FILM, GREY, PLAIN, form
from tests.stress.fuzz import fuzz_reader

ITEM, OPEN = b"\xfe\xff\x00\xe0", b"\xff" * 4
ITEM_END, SEQUENCE_END = b"\xfe\xff\x0d\xe0\0\0\0\0", b"\xfe\xff\xdd\xe0\0\0\0\0"


@pytest.mark.parametrize(
    "name",
    [
        *("ImplicitVRLittleEndian", "ExplicitVRBigEndian", "DeflatedExplicitVRLittleEndian"),
        *("JPEG2000Lossless", "RLELossless", "VOI LUT", "no preamble, implicit"),
        *("decimal commas", "padding range", "JPEGLSLossless with no file meta"),
        "raw pixels labelled JPEGLSLossless",
    ],
)
def test_a_dataset_gives_its_files_film_and_is_left_as_it_was(name):
    file = FAULTY[name](FILM) if name in FAULTY else form(name)
    source = pydicom.dcmread(io.BytesIO(file), force=True)
    before = pickle.dumps((list(source.elements()), list(source.file_meta.elements())))
    film, right = read_film(source), read_film(file)
    assert np.array_equal(film.pixels, right.pixels)
    assert film.header == right.header
    assert pickle.dumps((list(source.elements()), list(source.file_meta.elements()))) == before


@pytest.mark.parametrize("syntax", [RAW, uid.ExplicitVRBigEndian, uid.JPEGLSLossless])
def test_a_dataset_that_was_never_saved(syntax):
    source = dataset(FILM, syntax)
    assert np.array_equal(read_film(source).pixels, read_film(PLAIN).pixels)


def test_a_dataset_with_only_pixels():
    source = pydicom.Dataset()
    source.Rows, source.Columns = FILM.shape
    source.PixelData = FILM.tobytes()
    assert np.array_equal(read_film(source).pixels, read_film(PLAIN).pixels)


@pytest.mark.parametrize("dtype", ["u2", ">u2", "i4", "u8", "f4", "f8"])
def test_an_array_gives_the_files_film_and_is_left_as_it_was(dtype):
    pixels = np.asfortranarray(FILM.astype(dtype))
    pixels.flags.writeable = False
    assert read_film(pixels).pixels == pytest.approx(read_film(PLAIN).pixels, abs=2e-3)


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (np.zeros((9, 9, 3)), UnsupportedFormat, "2-D"),
        (np.zeros((9, 9), complex), UnsupportedFormat, "complex"),
        (np.zeros((0, 9)), UnreadableImage, "empty"),
        (np.full((200, 200), np.nan), UnreadableImage, "not finite"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), TooLarge, "megapixels"),
        (pydicom.Dataset(), UnreadableImage, "no pixel data"),
        (dicom(GREY, Rows=None), UnreadableImage, "Rows"),
        (dicom(GREY, Rows=2000), UnreadableImage, "cut off"),
        (dicom(GREY[:100], BitsAllocated=1, Rows=800), UnsupportedFormat, "Bits Allocated"),
        (
            labelled(
                bare_stream(FILM, uid.JPEGLSLossless).replace(b"\xff\xd8", b"\0\1"), uid.MPEG2MPML
            ),
            UnsupportedFormat,
            "MPEG2",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(source, error, cause):
    with pytest.raises(error, match=cause):
        read_film(source)


@pytest.mark.parametrize("name", ["ExplicitVRLittleEndian", "JPEG2000Lossless", "VOI LUT", "PNG"])
def test_shared_memory_is_read_and_let_go(name):
    gc.disable()
    try:
        with mmap.mmap(-1, len(form(name))) as memory:  # closing fails while any view is left
            memory.write(form(name))
            film = read_film(memoryview(memory).toreadonly(), with_preview=True)
    finally:
        gc.enable()
    assert np.array_equal(film.pixels, read_film(form(name)).pixels)


@pytest.mark.parametrize(("asked", "given"), [(100, 1024), (1500, 1500), (3072, 1955)])
def test_a_larger_preview_has_the_sources_detail(asked, given):
    pixels = chest(1841)
    preview = read_film(dicom(pixels, uid.HTJ2KLossless), True, asked).preview
    assert max(preview.shape) == given
    if given == len(pixels):
        assert np.corrcoef(np.diff(preview[900] * 1.0), np.diff(pixels[900] * 1.0))[0, 1] > 0.9


def test_display_gives_the_stored_values_of_black_and_white():
    black, white = np.quantile(FILM, [0.002, 0.998])
    for file, ends in (
        (PLAIN, (black, white)),
        (form("MONOCHROME1"), (4095 - black, 4095 - white)),
        (form("rescale and window"), (4095 - black, 4095 - white)),
        (FAULTY["padding value"](FILM), (black, white)),
    ):
        assert read_film(file).display == pytest.approx((*ends, False), abs=80)
    assert read_film(form("RGB")).display.colour
    assert read_film(form("PNG")).display is None


def sequence(items, open_length, tag=b"\x08\x00\x40\x11"):
    length = OPEN if open_length else struct.pack("<I", len(items))
    return tag + b"SQ\0\0" + length + items + SEQUENCE_END * open_length


def nested(depth, open_length):
    inner = b""
    for _ in range(depth):
        item = OPEN + inner + ITEM_END if open_length else struct.pack("<I", len(inner)) + inner
        inner = sequence(ITEM + item, open_length)
    return inner


def holding(extra, deflated, last=False):
    film = body(dataset(GREY))
    data = film + extra if last else extra + film
    if not deflated:
        return labelled(data, RAW)
    return labelled(zlib.compress(data, 1, -15), uid.DeflatedExplicitVRLittleEndian)


@pytest.mark.parametrize("open_length", [False, True])
@pytest.mark.parametrize("deflated", [False, True])
def test_items_and_nesting_are_limited(deflated, open_length):
    many = sequence((ITEM + bytes(4)) * 1_000_000, open_length)
    for read, last in ((read_film, True), (read_header, False)):
        with pytest.raises(TooLarge, match=f"{MAX_PARTS:,}"):
            read(holding(many, deflated, last))
        with pytest.raises(TooLarge, match="nested"):
            read(holding(nested(MAX_NESTING + 1, open_length), deflated, last))
    within = nested(MAX_NESTING, open_length) + sequence((ITEM + bytes(4)) * 9000, open_length)
    assert np.array_equal(read_film(holding(within, deflated)).pixels, read_film(GREY).pixels)


def test_elements_fragments_and_chunks_are_limited():
    small = picture(GREY[:8, :8])
    for file in (
        holding(b"\x08\x00\x70\x00LO\0\0" * MAX_PARTS, deflated=False),
        holding(b"\xe0\x7f\x10\x00OB\0\0" + OPEN + (ITEM + bytes(4)) * MAX_PARTS, False, last=True),
        small[:33] + b"\0\0\0\0tEXt\0\0\0\0" * MAX_PARTS + small[33:],
    ):
        with pytest.raises(TooLarge, match=f"{MAX_PARTS:,}"):
            read_film(file)


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def test_our_own_bug_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(dicom_display, "_levels", failing(IndexError))
    with pytest.raises(IndexError):
        read_film(PLAIN)


@pytest.mark.parametrize(
    ("decoder", "name"), [("jpegls", "JPEGLSLossless"), ("png", "palette PNG")]
)
def test_a_lack_of_memory_is_not_blamed_on_the_file(decoder, name, monkeypatch):
    monkeypatch.setattr(imagecodecs, f"{decoder}_decode", failing(MemoryError))
    with pytest.raises(MemoryError):
        read_film(form(name))


_STATE = """
import pickle, sys, warnings
import cv2, numpy, pydicom, PIL.Image, PIL.ImageFile, PIL.PngImagePlugin
from pydicom.pixels.decoders.base import get_decoder

def state():
    modules = PIL.Image, PIL.ImageFile, PIL.PngImagePlugin, pydicom.config, pydicom.config.settings
    plain = int | str | None
    return (
        [{k: v for k, v in vars(m).items() if isinstance(v, plain)} for m in modules],
        get_decoder(pydicom.uid.JPEG2000Lossless).available_plugins,
        list(warnings.filters), cv2.getNumThreads(), numpy.geterr(),
    )

warnings.simplefilter("error")
before = state()
from cxr_screen.imaging.reader import read_film
for file in pickle.load(sys.stdin.buffer):
    read_film(file, True)
assert state() == before
"""


def test_reading_warns_of_nothing_and_changes_no_other_library():
    files = [form(name) for name in ("JPEG2000Lossless", "PNG", "JPEG", "BMP")]
    files += [FAULTY[name](FILM) for name in ("decimal commas", "transparent TIFF", "palette")]
    subprocess.run([sys.executable, "-c", _STATE], input=pickle.dumps(files), check=True)


def test_mutated_files_are_read_or_refused():
    assert set(fuzz_reader(range(400))) <= {200, 400, 413, 415}
