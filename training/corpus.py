"""Every frontal `train` and `val` film as a working image with outlines, mapped from disk."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels
from training.data import Row, framed_organs, read_film, read_index

SETS = ("outlines", "nih", "nih_small", "effusion", "covid", "children", "read")
LABELLED_SIZE = WORKING_SIZE // 2
# Laterals, negatives and fragments that their sets list as frontal films (model-labelled).
_UNUSABLE = {
    *("nih/00000032_027", "nih/00002592_003", "nih/00011379_029", "nih/00017625_000"),
    *("nih/00017999_000", "nih/00019576_024", "effusion/effusion_0179", "effusion/effusion_0257"),
    *("covid/COVID-1145", "covid/COVID-1450"),
}


def bounds(organs: Pixels) -> Sequence[int]:
    """Left, top, width and height of all three together."""
    return cv2.boundingRect(cv2.transform(organs, np.ones((1, 3))) // 128)


class Case(NamedTuple):
    row: Row
    film: Pixels
    organs: Pixels  # each organ's cover, 0-255, over the same square at any size
    trusted: bool  # whether the outlines are good enough to learn from
    unseen: Pixels  # the segmenter's logit for each of PARTS

    @property
    def drawn(self) -> bool:
        return self.row.set == "outlines"

    @property
    def thorax(self) -> Pixels:
        """Left, top, right and bottom of the organs, in fractions of the working image."""
        left, top, width, height = bounds(self.organs)
        if min(width, height) < len(self.organs) / 8:
            return np.array([0.15, 0.15, 0.85, 0.8])
        return np.asarray(np.divide([left, top, left + width, top + height], len(self.organs)))


class Corpus:
    def __init__(self, data: Path, folder: Path, leave_out: Collection[str] = ()) -> None:
        """No case of a source in `leave_out` is handed out."""
        self._folder, self._leave_out = folder, leave_out
        self._rows = [row for name in SETS for row in read_index(data, name, "train", "val")]

    def store(self, **arrays: Pixels) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for name, array in arrays.items():
            # Replaced, not overwritten: a run in progress may have the old file mapped.
            np.save(self._folder / "new.npy", array)
            (self._folder / "new.npy").replace(self._folder / f"{name}.npy")

    def _stored(self, name: str, made_by: str) -> Pixels:
        if not (path := self._folder / f"{name}.npy").exists():
            raise SystemExit(f"Run `python -m training {made_by}` first.")
        return np.asarray(np.load(path, mmap_mode="r"))

    def build(self, outline: Callable[[Pixels], tuple[Pixels, Pixels, Pixels]]) -> None:
        """`outline` gives a stack of working images' `organs`, `trusted` and `unseen`."""
        with ThreadPoolExecutor() as pool:
            films = np.stack(list(pool.map(read_film, self._rows)))
            outlined = [row for row in self._rows if row.set == SETS[0]]
            drawn = np.stack(list(pool.map(framed_organs, outlined)))
        organs, trusted, unseen = outline(films)
        trusted[: len(drawn)] = True
        self.store(films=films, organs=organs, trusted=trusted, unseen=unseen, drawn=drawn)

    @cached_property
    def all(self) -> list[Case]:
        films, organs, trusted, unseen, drawn = (
            self._stored(name, "outline")
            for name in ("films", "organs", "trusted", "unseen", "drawn")
        )
        outlines = [*drawn, *organs[len(drawn) :]]
        return list(map(Case, self._rows, films, outlines, trusted.tolist(), unseen, strict=True))

    @cached_property
    def _signs(self) -> dict[Row, Pixels]:
        return dict(zip(self._rows, self._stored("signs", "teach"), strict=True))

    def taught(self, case: Case) -> Pixels:
        """The teachers' logit for each sign."""
        return self._signs[case.row]

    def cases(self, split: str, *sets: str) -> list[Case]:
        return [
            case
            for case in self.all
            if case.row["split"] == split
            and case.row.set in (sets or SETS)
            and case.row.key not in _UNUSABLE
            and case.row["source"] not in self._leave_out
        ]
