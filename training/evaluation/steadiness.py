"""How far answers move for changes that should not matter."""

import cv2
import numpy as np
from pydicom import uid

from benchmarks.films import dicom, picture
from cxr_screen.imaging.framing import Pixels
from training.data import read_grey
from training.evaluation.trial import Figures, Trial

_FILMS = 200


def _with_text(film: Pixels, corner: int) -> Pixels:
    height, width = film.shape
    x, y = (0.02, 0.74)[corner % 2] * width, (0.06, 0.97)[corner // 2 % 2] * height
    marked = film.copy()
    cv2.putText(
        marked,
        "PORTABLE",
        (int(x), int(y)),
        cv2.FONT_HERSHEY_SIMPLEX,
        width / 750,
        255,
        1,
        cv2.LINE_AA,
    )
    return marked


def _spread(moves: Pixels) -> str:
    typical = f"mean {moves.mean():.4f}, 95th percentile {np.quantile(moves, 0.95):.4f}"
    return f"{typical}, most {moves.max():.4f}, n = {len(moves)}"


def _moves(trial: Trial, task: str, before: list[bytes], after: list[bytes]) -> Figures:
    pairs = [
        pair
        for pair in zip(trial.send(task, before), trial.send(task, after), strict=True)
        if all("class" in reply for reply in pair)
    ]
    moves = {"probability": [a["probability"] - b["probability"] for a, b in pairs]}
    if task == "cardiomegaly":
        moves["CTR"] = [a["ctr"]["value"] - b["ctr"]["value"] for a, b in pairs]
    return {name: _spread(np.abs(values)) for name, values in moves.items()}


def measure(trial: Trial) -> Figures:
    figures: Figures = {}
    for task, name in (("cardiomegaly", "nih"), ("covid", "covid")):
        rows = trial.rows(name)
        films = [read_grey(row.path) for row in rows[:: max(len(rows) // _FILMS, 1)]]
        marked = [picture(_with_text(film, index)) for index, film in enumerate(films)]
        figures[f"text in a corner, {task}"] = _moves(
            trial, task, [picture(film) for film in films], marked
        )

    # Films of hospital size, enlarged from the full-size samples, so that two levels are skipped.
    large = [
        cv2.resize(
            read_grey(path).astype(np.uint16) << 4, (2048, 2048), interpolation=cv2.INTER_CUBIC
        ).clip(0, 4095)
        for path in sorted(trial.data.glob("samples/*.png"))
    ]
    if large:
        reduced = [dicom(film, uid.JPEG2000Lossless) for film in large]
        figures["reduced JPEG 2000 decoding"] = _moves(
            trial, "cardiomegaly", [dicom(film) for film in large], reduced
        )
    return figures
