"""Reads a data folder: one sub-folder per set, each with an index.csv."""

import csv
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels, resize, to_bytes, working_image


@dataclass(frozen=True, eq=False)
class Row:
    folder: Path
    fields: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    @property
    def path(self) -> Path:
        return self.folder / self["file"]

    @property
    def enlarged(self) -> bool:
        return self["cardiomegaly"] == "1"

    @property
    def adult(self) -> bool:
        return int(self["age"]) >= 18

    @property
    def kept_for_fusion(self) -> bool:
        """The `val` split and a quarter of `train`'s patients, whom no member is trained on."""
        held = self["split"] == "train" and zlib.crc32(self["patient"].encode()) % 4 == 0
        return held or self["split"] == "val"


def read_index(data: Path, name: str, *splits: str) -> list[Row]:
    with (data / name / "index.csv").open(newline="") as file:
        return [Row(data / name, row) for row in csv.DictReader(file) if row["split"] in splits]


def read_grey(path: Path) -> Pixels:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise FileNotFoundError(path)
    return pixels


def framed(pixels: Pixels) -> Pixels:
    """The service's working image, held in bytes to save memory."""
    return to_bytes(working_image(pixels)[0])


def read_film(row: Row) -> Pixels:
    return framed(read_grey(row.path))


def read_organs(row: Row) -> Pixels:
    """Right lung, left lung and heart as boolean layers; no lung continues behind the heart."""
    bits = read_grey(row.folder / row["mask"])
    heart = bits & 4 > 0
    return np.dstack([(bits & 1 > 0) & ~heart, (bits & 2 > 0) & ~heart, heart])


def read_outlined(row: Row) -> tuple[Pixels, Pixels]:
    """The working image, and each organ's cover of its pixels (0-255)."""
    square, window = working_image(read_grey(row.path))
    organs = window.cut(read_organs(row).astype(np.uint8) * 255)
    return to_bytes(square), resize(organs, WORKING_SIZE, WORKING_SIZE)
