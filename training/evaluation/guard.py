"""Wrong pictures refused, frontal films let through, and misplaced ones put right."""

import string
import zlib
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator
from skimage import data as photographs

from benchmarks.films import picture
from cxr_screen.imaging.framing import Pixels, resize, to_bytes
from training.data import read_grey
from training.evaluation.trial import Figures, Reply, Trial, share

_PHOTOS = (
    "astronaut",
    "brick",
    "camera",
    "cell",
    "chelsea",
    "clock",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "hubble_deep_field",
    "immunohistochemistry",
    "moon",
    "retina",
    "rocket",
)
_EACH = 60
_SIDE = 512


def _photos(rng: Generator) -> Iterator[Pixels]:
    for name in _PHOTOS:
        photo = getattr(photographs, name)()
        for _ in range(_EACH // len(_PHOTOS)):
            top, bottom, left, right = rng.integers(1, min(photo.shape[:2]) // 5, 4)
            yield photo[top:-bottom, left:-right]


def _document(rng: Generator) -> Pixels:
    page, size = np.full((700, _SIDE), 255, np.uint8), rng.uniform(0.3, 1)
    for y in range(60, int(rng.integers(250, 680)), int(36 * size)):
        words = "".join(
            rng.choice(list(string.ascii_letters + " " * 12), int(rng.integers(10, 80)))
        )
        cv2.putText(page, words, (30, y), cv2.FONT_HERSHEY_SIMPLEX, size, 0)
    return page


def _noise(rng: Generator) -> Pixels:
    side = int(rng.choice([16, 64, 256, _SIDE]))
    return to_bytes(resize(rng.standard_normal((side, side), np.float32), _SIDE, _SIDE))


def _pattern(rng: Generator) -> Pixels:
    y, x = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
    count = rng.integers(2, 16)
    patterns = (
        np.floor(x * count),
        (np.floor(x * count) + np.floor(y * count)) % 2,
        np.sin(count * 3 * np.hypot(x, y)),
        np.sin(count * np.arctan2(y, x)),
        x * rng.normal() + y * rng.normal(),
        resize(photographs.shepp_logan_phantom(), _SIDE, _SIDE) ** (2 / count),
    )
    return to_bytes(patterns[rng.integers(len(patterns))])


def _refused(replies: list[Reply]) -> list[bool]:
    return [reply.get("code") == "not_frontal_chest" for reply in replies]


def _put_right(trial: Trial, rng: Generator, films: list[Pixels]) -> list[bool]:
    """Each film in one of eight placements. The thorax line's direction shows the turn found."""
    placements = [divmod(int(value), 2) for value in rng.integers(8, size=len(films))]
    files = (
        picture(np.rot90(255 - film if negative else film, turns))
        for film, (turns, negative) in zip(films, placements, strict=True)
    )
    right = []
    for (turns, negative), reply in zip(placements, trial.send("cardiomegaly", files), strict=True):
        if "ctr" not in reply:
            right.append(False)
            continue
        x, y = np.subtract(reply["ctr"]["thorax"]["end"], reply["ctr"]["thorax"]["start"])
        inverted = any(caveat["code"] == "inverted" for caveat in reply["warnings"])
        right.append((round(np.arctan2(-y, x) / (np.pi / 2)) % 4, inverted) == (turns, negative))
    return right


def measure(trial: Trial) -> Figures:
    rng = np.random.default_rng(zlib.crc32(trial.split.encode()))
    wrong = {
        "other medical images": [read_grey(row.path) for row in trial.rows("not_frontal")],
        "photos": list(_photos(rng)),
        "documents": [_document(rng) for _ in range(_EACH)],
        "noise": [_noise(rng) for _ in range(_EACH)],
        "test patterns": [_pattern(rng) for _ in range(_EACH)],
    }
    refused = {
        kind: _refused(trial.send("covid", map(picture, pictures)))
        for kind, pictures in wrong.items()
    }
    rows = [row for name in ("nih", "covid", "outlines") for row in trial.rows(name)]
    frontal = _refused(trial.send("covid", (row.path.read_bytes() for row in rows)))
    return {
        "wrong pictures refused": share([hit for hits in refused.values() for hit in hits]),
        **{kind: f"{sum(hits)} of {len(hits)}" for kind, hits in refused.items()},
        "frontal films refused": share(frontal),
        "orientation and polarity put right": share(
            _put_right(trial, rng, [read_grey(row.path) for row in rows])
        ),
    }
