import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from benchmarks.films import chest, dicom, eight_bit, picture
from cxr_screen.anatomy.frame import Frame
from cxr_screen.imaging.framing import DARKEST
from cxr_screen.imaging.reader import read_film
from tests.faulty import FAULTY, FOR_PROCESSING, LEFT, SET_ASIDE, SURROUNDED, TOP, written
from tests.forms import FILM

SMALL = chest(460)


def in_source(film, offset=(0, 0)):
    """The working image put back where it came from, at a quarter of the size."""
    side = len(film.pixels)
    centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, side]]) / side
    matrix = (film.placement @ centred)[:2] - np.c_[np.zeros((2, 2)), offset]
    return cv2.warpAffine(film.pixels, matrix / 4, (230, 244))[3:-3, 3:-3]


def corners(film):
    return Frame(film.placement, film.width, film.height).to_source([[0.1, 0.1], [0.9, 0.9]])


def difference(film, other, offset=(0, 0)):
    return np.abs(in_source(film, offset) - in_source(other)).mean()


def expected_notes(name):
    if name in FOR_PROCESSING:
        return ["for_processing"]
    return ["display_set_aside"] if name in SET_ASIDE else []


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_file_gives_the_plain_film(name, screen, plain):
    file, right = FAULTY[name](FILM), read_film(FILM)
    film = read_film(file)
    offset = (LEFT, TOP) if name in SURROUNDED else (0, 0)
    assert difference(film, right, offset) < 0.02
    assert [note.code for note in film.notes] == expected_notes(name)
    assert corners(film) == pytest.approx(corners(right) + offset, abs=8)
    result = screen(file).raise_for_status().json()
    assert result["class"] == plain["class"]
    assert result["ctr"]["value"] == pytest.approx(plain["ctr"]["value"], abs=0.008)


def circle(shape, centre, radius):
    rows, columns = np.indices(shape) + 1
    outside = np.hypot(rows - centre[0], columns - centre[1]) > radius
    stated = {"CenterOfCircularShutter": centre, "RadiusOfCircularShutter": radius}
    return outside, {"ShutterShape": "CIRCULAR", **stated}


def octagon(shape, corner):
    (height, width), (rows, columns) = shape, np.indices(shape)
    outside = (
        np.minimum(rows, height - 1 - rows) + np.minimum(columns, width - 1 - columns) < corner
    )
    vertices = [
        *(1, 1 + corner, 1, width - corner, 1 + corner, width, height - corner, width),
        *(height, width - corner, height, 1 + corner, height - corner, 1, 1 + corner, 1),
    ]
    return outside, {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": vertices}


SHAPES = {"circle": circle(FILM.shape, [500, 450], 570), "octagon": octagon(FILM.shape, 170)}


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("by", ["shutter", "padding"])
@pytest.mark.parametrize("shape", SHAPES)
def test_hidden_corners_are_as_dark_as_the_film_gets(shape, by, negative, syntax):
    outside, stated = SHAPES[shape]
    stored = np.where(outside, 60000, 4095 - FILM if negative else FILM).astype(np.uint16)
    stated = stated if by == "shutter" else {"PixelPaddingValue": ("US", 60000)}
    photometric = "MONOCHROME1" if negative else "MONOCHROME2"
    film = read_film(written(stored, syntax, 16, PhotometricInterpretation=photometric, **stated))
    shown, right = in_source(film), in_source(read_film(np.where(outside, 600, FILM)))
    assert np.corrcoef(shown.ravel(), right.ravel())[0, 1] > 0.95
    assert np.quantile(shown, 0.98) == pytest.approx(np.quantile(right, 0.98), abs=0.03)
    assert shown[:5, :5] == pytest.approx(DARKEST, abs=0.001)


def test_a_circle_is_round_on_oblong_pixels():
    outside, stated = circle(FILM.shape, [488, 460], 560)
    half = {"CenterOfCircularShutter": [244, 460], "PixelAspectRatio": [2, 1]}
    film = read_film(dicom(np.where(outside, np.uint16(4095), FILM)[::2], **stated | half))
    right = read_film(np.where(outside, FILM[~outside].min(), FILM))
    assert np.abs(film.pixels - right.pixels).mean() < 0.02


@given(st.integers(0, 2**32 - 1), st.integers(20, 150), st.sampled_from([1, 3]))
def test_nothing_under_a_mask_reaches_the_film(seed, corner, scale):
    pixels = cv2.resize(SMALL, None, fx=scale, fy=scale)
    outside, _ = octagon(pixels.shape, corner * scale)
    junk = np.random.default_rng(seed).integers(50000, 65536, pixels.shape, np.uint16)
    padding = {"PixelPaddingValue": ("US", 50000), "PixelPaddingRangeLimit": ("US", 65535)}
    films = [
        read_film(written(np.where(outside, fill, pixels), bits=16, **padding))
        for fill in (junk, np.uint16(50000))
    ]
    assert np.array_equal(films[0].pixels, films[1].pixels)


@given(st.integers(-2000, 6000), st.integers(2, 9000))
def test_no_window_changes_the_chest(centre, width):
    shown = read_film(dicom(SMALL, WindowCenter=centre, WindowWidth=width)).pixels
    middle = (slice(len(shown) // 4, -len(shown) // 4),) * 2
    assert np.corrcoef(shown[middle].ravel(), read_film(SMALL).pixels[middle].ravel())[0, 1] > 0.999


def test_a_sound_window_is_used():
    lettered = SMALL.copy()
    lettered[:40, 100:] = 9000
    windowed = read_film(dicom(lettered, bits=16, WindowCenter=2048, WindowWidth=4096))
    assert difference(windowed, read_film(lettered.clip(0, 4095))) < 0.001
    assert not windowed.notes


@pytest.mark.parametrize(
    "name", ["padding value", "shutter on JPEG2000Lossless", "transparent TIFF"]
)
def test_the_preview_is_the_whole_source_and_black_outside_the_film(name):
    film = read_film(SURROUNDED[name](FILM), with_preview=True)
    whole = cv2.resize(film.preview, (film.width, film.height))
    inside = whole[TOP : TOP + FILM.shape[0], LEFT : LEFT + FILM.shape[1]]
    assert np.corrcoef(inside.ravel(), FILM.ravel())[0, 1] > 0.98
    assert not whole[: TOP - 3].any()
    assert not whole[:, : LEFT - 3].any()


@given(st.sampled_from([np.uint8, np.uint16]), st.sampled_from([1, 3, 4]), st.integers(0, 5))
def test_png_filters_are_undone_exactly(dtype, channels, method):
    grey = (eight_bit(SMALL) if dtype == np.uint8 else SMALL << 4)[:99, :131]
    opaque = np.full_like(grey, np.iinfo(dtype).max)
    options = [cv2.IMWRITE_PNG_FILTER, (8, 16, 32, 64, 128, 248)[method]]
    file = cv2.imencode(".png", np.dstack([grey, grey, grey, opaque][:channels]), options)[1]
    assert np.array_equal(read_film(file.tobytes()).pixels, read_film(grey).pixels)


def test_a_film_that_saturates_at_its_padding_value_keeps_its_white():
    burnt = (4095 - FILM.astype(int) * 5 // 4).clip(0).astype(np.uint16)
    stated = {"PhotometricInterpretation": "MONOCHROME1"}
    padded = read_film(written(burnt, PixelPaddingValue=("US", 0), **stated))
    assert (burnt == 0).mean() > 0.05
    assert difference(padded, read_film(dicom(burnt, **stated))) < 0.005


def test_a_large_film_is_averaged_exactly():
    large = np.kron(SMALL, np.ones((4, 4), np.uint16))
    for file in (dicom(large), dicom(large << 4, bits=16), picture(large)):
        assert read_film(file).pixels == pytest.approx(read_film(SMALL).pixels, abs=1e-4)


def test_real_films_keep_their_result_in_every_kind(data, screen):
    kinds = [
        *("padding range", "padding in lossy JPEG2000", "polygonal shutter", "transparent TIFF"),
        *("window that clips the bone", "window that clips a little", "LUT that ends early"),
        *("linear", "unsigned pixels called signed", "High Bit 15, signed"),
    ]
    paths = sorted((data / "samples").glob("*.png"))[::4]
    assert paths
    for path in paths:
        pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[::2, ::2].astype(np.uint16) << 4
        right = screen(dicom(pixels)).json()
        for kind in kinds:
            result = screen(FAULTY[kind](pixels)).raise_for_status().json()
            allowed = 0.015 if "lossy" in kind else 0.008
            assert result["ctr"]["value"] == pytest.approx(right["ctr"]["value"], abs=allowed), kind
