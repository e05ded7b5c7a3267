"""The MI-CNN's answer, with its 16 contributions and its activations placed on the source."""

import math

import numpy as np

from cxr_screen.imaging.film import Film
from cxr_screen.runtime.chains import Array, Outputs
from cxr_screen.screening.results import ActivationMap, Box, MiCnnAnswer, Region

_GRID = 4


def probability_of(logit: float) -> float:
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


def _source_boxes(film: Film, edges: Array) -> list[Box]:
    """Left, top, right and bottom in the working image, to x, y, width and height in the source."""
    corners = film.to_source(edges.reshape(-1, 2, 2)).round(1)
    low, high = corners.min(1), corners.max(1)
    return [tuple(box) for box in np.hstack([low, (high - low).round(1)]).tolist()]


def mi_cnn_answer(outputs: Outputs) -> MiCnnAnswer:
    logit = float(outputs["mi_logit"])
    bias = logit - float(outputs["contributions"].sum())
    return MiCnnAnswer(
        probability=probability_of(logit), logit=round(logit, 6), bias=round(bias, 6)
    )


def regions(film: Film, outputs: Outputs) -> list[Region]:
    """R1 to R16, row by row across the panels, which lie side by side."""
    panels = outputs["panels"].tolist()
    across, edges = _GRID // len(panels), []
    for row in range(_GRID):
        for left, top, right, bottom in panels:
            width, height = (right - left) / across, (bottom - top) / _GRID
            for column in range(across):
                x, y = left + column * width, top + row * height
                edges.append((x, y, x + width, y + height))
    pairs = zip(
        _source_boxes(film, np.array(edges)), outputs["contributions"].tolist(), strict=True
    )
    return [
        Region(id=f"R{n}", box=box, contribution=round(value, 6))
        for n, (box, value) in enumerate(pairs, 1)
    ]


def activation_maps(film: Film, outputs: Outputs) -> list[ActivationMap]:
    strongest = outputs["activation"].astype(float)
    scaled = (strongest - strongest.min()) / (np.ptp(strongest) + 1e-9)
    parts = np.hsplit(np.round(scaled, 3), len(outputs["panels"]))
    return [
        ActivationMap(box=box, values=np.rot90(part, film.turns).tolist())
        for box, part in zip(_source_boxes(film, outputs["panels"]), parts, strict=True)
    ]
