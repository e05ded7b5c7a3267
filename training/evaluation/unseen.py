"""Films that must get no definite class: white-outs, collimated walls, montages and children."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.random import Generator

from benchmarks.films import picture
from cxr_screen.findings import FINDINGS
from cxr_screen.imaging.framing import Pixels, resize
from training.data import Row, read_grey, read_index, read_organs
from training.evaluation.trial import Figures, Trial, share, warned

_YOUNG_UNDER = 7


def _whited_out(rng: Generator, row: Row) -> Pixels:
    film, organs = read_grey(row.path), read_organs(row)
    size = len(film) // 40 | 1
    lung = cv2.dilate(organs[..., rng.integers(2)].astype(np.float32), np.ones((size, size)))
    cover, shade = cv2.GaussianBlur(lung, (0, 0), size / 2), np.percentile(film[organs[..., 2]], 70)
    whitened: Pixels = film + (shade + rng.normal(0, 2, film.shape) - film) * cover
    return whitened.clip(0, 255).astype(np.uint8)


def _collimated(rng: Generator, row: Row) -> Pixels:
    film = read_grey(row.path)
    left, _, width, _ = cv2.boundingRect(np.asarray(read_organs(row).any(2), np.uint8))
    depths = rng.uniform(0.05, 0.15, 2) * width
    depths[rng.integers(2)] *= rng.choice([1, -99])  # half the time, one wall is spared
    columns = np.arange(film.shape[1])
    kept = (columns > left + depths[0]) & (columns < left + width - depths[1])
    blade = rng.normal(rng.uniform(0, 30), 3, film.shape).clip(0).astype(np.uint8)
    return np.where(kept, film, blade) if rng.random() < 0.6 else film[:, kept]


def _doubled(rng: Generator, row: Row, others: list[Row]) -> Pixels:
    film = read_grey(row.path)
    pair = [film, resize(read_grey(others[rng.integers(len(others))].path), *film.shape[::-1])]
    return np.concatenate(pair[:: rng.choice([1, -1])], axis=int(rng.random() < 0.75))


def measure(trial: Trial) -> Figures:
    def decided(films: Iterable[Pixels]) -> Figures:
        replies = trial.send(map(picture, films))
        return {
            name: share([name in r and r[name]["class"] != "indeterminate" for r in replies])
            for name in FINDINGS
        }

    rng, outlined, nih = np.random.default_rng(0), trial.rows("outlines"), trial.rows("nih")
    laterals = [row for row in trial.rows("not_frontal") if row["kind"] == "lateral_chest"]
    aged = [(int(row["age"]), row) for row in trial.rows("nih", "nih_small")]
    adults = trial.screen([row for row in nih if row.adult])
    return {
        "white-outs given a definite class": decided(_whited_out(rng, row) for row in outlined),
        "collimated walls": decided(_collimated(rng, row) for row in outlined),
        "two films in one picture": decided(
            _doubled(rng, row, (laterals, nih)[index % 2]) for index, row in enumerate(outlined)
        ),
        # `children` has no `test` split.
        "young children, `children`": decided(
            read_grey(row.path) for row in read_index(trial.data, "children", "val")
        ),
        f"NIH children under {_YOUNG_UNDER}": decided(
            read_grey(row.path) for age, row in aged if age < _YOUNG_UNDER
        ),
        f"NIH children from {_YOUNG_UNDER} to 11": decided(
            read_grey(row.path) for age, row in aged if _YOUNG_UNDER <= age < 12
        ),
        "adults taken for children": share([warned(reply, "child") for _, reply in adults], adults),
    }
