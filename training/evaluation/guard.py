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
from training.evaluation.trial import Figures, Reply, Trial, refused, share, warned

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


def _put_right(trial: Trial, rng: Generator, films: list[Pixels]) -> list[bool]:
    """Each film in one of sixteen placements."""
    placements = rng.integers((4, 2, 2), size=(len(films), 3)).tolist()
    files = (
        picture(np.rot90((255 - film if negative else film)[:, :: -1 if mirror else 1], turns))
        for film, (turns, negative, mirror) in zip(films, placements, strict=True)
    )

    def found(reply: Reply) -> list[int]:
        orientation = reply["cardiomegaly"]["orientation"]
        turns = round(orientation["rotation"] / 90) * (-1 if orientation["mirrored"] else 1)
        return [turns % 4, warned(reply, "inverted"), orientation["mirrored"]]

    replies = zip(trial.send(files), placements, strict=True)
    return ["code" not in reply and found(reply) == placement for reply, placement in replies]


def measure(trial: Trial) -> Figures:
    rng = np.random.default_rng(zlib.crc32(trial.split.encode()))
    wrong = {
        "other medical images": [read_grey(row.path) for row in trial.rows("not_frontal")],
        "photos": list(_photos(rng)),
        "documents": [_document(rng) for _ in range(_EACH)],
        "noise": [_noise(rng) for _ in range(_EACH)],
        "test patterns": [_pattern(rng) for _ in range(_EACH)],
    }
    hits = {
        kind: list(map(refused, trial.send(map(picture, each)))) for kind, each in wrong.items()
    }
    rows = trial.rows("nih", "covid", "outlines")
    passed = trial.screen(rows)
    return {
        "wrong pictures refused": share([hit for each in hits.values() for hit in each]),
        **{kind: f"{sum(each)} of {len(each)}" for kind, each in hits.items()},
        "frontal films refused": share(np.arange(len(rows)) >= len(passed)),
        **{
            f"films as they came, called {code}": share([warned(r, code) for _, r in passed])
            for code in ("mirrored", "tilted")
        },
        "turn, polarity and mirroring put right": share(
            _put_right(trial, rng, [read_grey(row.path) for row in rows[::3]])
        ),
    }
