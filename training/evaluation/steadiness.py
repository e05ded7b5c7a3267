"""How far answers move for changes that should not matter, on films half of which are enlarged."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from pydicom import uid

from benchmarks.films import dicom, picture
from cxr_screen.findings import FINDINGS
from cxr_screen.imaging.framing import Pixels
from training.data import read_grey
from training.evaluation.trial import Figures, Reply, Trial


def _tilted(degrees: float, film: Pixels) -> Pixels:
    room = np.pad(film, len(film) // 5)
    turn = cv2.getRotationMatrix2D(np.divide(room.shape[::-1], 2).tolist(), -degrees, 1)
    return cv2.warpAffine(room, turn, room.shape[::-1], flags=cv2.INTER_CUBIC)


def _tilted_in_frame(film: Pixels) -> Pixels:
    """With no black corners to give the angle away."""
    turn = cv2.getRotationMatrix2D(np.divide(film.shape[::-1], 2).tolist(), -10, 1)
    return cv2.warpAffine(film, turn, film.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def _noisy(film: Pixels) -> Pixels:
    noise = np.random.default_rng(int(film.sum())).normal(0, 8, film.shape)
    return np.asarray((film + noise).clip(0, 255), np.uint8)


def _with_text(film: Pixels) -> Pixels:
    (height, width), corner = film.shape, int(film.sum()) % 4
    origin = int((0.02, 0.74)[corner % 2] * width), int((0.06, 0.97)[corner // 2] * height)
    cv2.putText(marked := film.copy(), "PORTABLE", origin, 0, width / 750, 255, 1, cv2.LINE_AA)
    return marked


_CHANGES: dict[str, Callable[[Pixels], Pixels]] = {
    "mirrored": np.fliplr,
    "tilted 10 degrees": partial(_tilted, 10),
    "tilted -22 degrees": partial(_tilted, -22),
    "tilted 10 degrees within its frame": _tilted_in_frame,
    "sharpened": lambda film: cv2.addWeighted(
        film, 2.5, cv2.GaussianBlur(film, (0, 0), 2), -1.5, 0
    ),
    "equalised": lambda film: cv2.createCLAHE(2.0, (8, 8)).apply(film),
    "noisy": _noisy,
    "text in a corner": _with_text,
}


def _moves(before: list[Reply], after: list[Reply]) -> Figures:
    """A refusal counts as a change of class."""
    pairs = [(a, b) for a, b in zip(before, after, strict=True) if "code" not in a]
    ctr = [
        abs(a["cardiomegaly"]["ctr"]["value"] - b["cardiomegaly"]["ctr"]["value"])
        for a, b in pairs
        if "code" not in b
    ]
    changed = {
        name: round(
            np.mean([a[name]["class"] != b.get(name, {}).get("class") for a, b in pairs]), 3
        )
        for name in FINDINGS
    }
    spread = f"median {np.median(ctr):.4f}, 95th percentile {np.quantile(ctr, 0.95):.4f}"
    return {"CTR change": f"{spread}, n = {len(ctr)}", "classes changed": changed}


def measure(trial: Trial) -> Figures:
    adults = [row for row in trial.rows("nih") if row.adult]
    enlarged, others = ([row for row in adults if row.enlarged == kind] for kind in (True, False))
    rows = enlarged + others[:: len(others) // len(enlarged)][: len(enlarged)]
    films = [read_grey(row.path) for row in rows]
    before = trial.send(map(picture, films))
    found: Figures = {
        name: _moves(before, trial.send(picture(change(film)) for film in films))
        for name, change in _CHANGES.items()
    }

    # Films of hospital size, enlarged from the full-size samples, so that two levels are skipped.
    large = [
        cv2.resize(
            read_grey(path).astype(np.uint16) << 4, (2048, 2048), interpolation=cv2.INTER_CUBIC
        ).clip(0, 4095)
        for path in sorted(trial.data.glob("samples/*.png"))
    ]
    if large:
        reduced = trial.send(dicom(film, uid.JPEG2000Lossless) for film in large)
        found["reduced JPEG 2000 decoding"] = _moves(trial.send(map(dicom, large)), reduced)
    return found
