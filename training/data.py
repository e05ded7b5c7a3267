"""Reads a data folder: one sub-folder per set, each with an index.csv."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels, Window, working_image

SPLITS = ("train", "val", "test")
_OPACITIES = {"Consolidation", "Pneumonia", "Edema", "Infiltration"}
_MAY_HIDE_A_BORDER = {*_OPACITIES, "Effusion", "Atelectasis", "Mass", "Pleural_Thickening"}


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
    def set(self) -> str:
        return self.folder.name

    @property
    def key(self) -> str:
        return f"{self.set}/{self.path.stem}"

    @property
    def findings(self) -> frozenset[str]:
        return frozenset(self["findings"].split("|")) - {""}

    @property
    def enlarged(self) -> bool:
        return self["cardiomegaly"] == "1"

    @property
    def adult(self) -> bool:
        return int(self["age"] or 18) >= 18 and self.set != "children"

    @property
    def unremarkable(self) -> bool:
        return (
            "No Finding" in self.findings
            or self["label"] == "normal"
            or self["abnormal"] == "0"
            or (self.set == "effusion" and self["effusion"] == "0")
        )

    @property
    def opaque(self) -> bool:
        return bool(self.findings & _OPACITIES)

    @property
    def borders_clear(self) -> bool:
        """Its labels name nothing that could hide the heart's edge."""
        if self.set == "outlines":
            return self["source"] != "covid_gb"
        return self.unremarkable or (bool(self.findings) and not self.findings & _MAY_HIDE_A_BORDER)


def read_index(data: Path, name: str, *splits: str) -> list[Row]:
    with (data / name / "index.csv").open(newline="") as file:
        return [Row(data / name, row) for row in csv.DictReader(file) if row["split"] in splits]


def read_grey(path: Path) -> Pixels:
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if pixels is None:
        raise FileNotFoundError(path)
    return pixels


def framed(pixels: Pixels) -> tuple[Pixels, Window]:
    """The service's working image, held in bytes to save memory."""
    square, window = working_image(pixels)
    return cv2.convertScaleAbs(square, alpha=255), window


def read_film(row: Row) -> Pixels:
    return framed(read_grey(row.path))[0]


def read_organs(row: Row) -> Pixels:
    """Right lung, left lung and heart as boolean layers; no lung continues behind the heart."""
    bits = read_grey(row.folder / row["mask"])
    heart = bits & 4 > 0
    return np.dstack([(bits & 1 > 0) & ~heart, (bits & 2 > 0) & ~heart, heart])


def framed_organs(row: Row) -> Pixels:
    """Each drawn organ's cover of the working image's pixels (0-255)."""
    left, top, right, bottom = framed(read_grey(row.path))[1]
    organs, fine = read_organs(row).astype(np.uint8) * 255, 2 * WORKING_SIZE
    height, width = organs.shape[:2]
    across, down = (right - left) * width / fine, (bottom - top) * height / fine
    back = [[across, 0, left * width + (across - 1) / 2], [0, down, top * height + (down - 1) / 2]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(organs, np.array(back), (fine, fine), flags=flags)
    return cv2.resize(large, (WORKING_SIZE, WORKING_SIZE), interpolation=cv2.INTER_AREA)
