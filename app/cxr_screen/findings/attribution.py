"""The MI-CNN's answer, with its 16 contributions and its activations placed on the source."""

import numpy as np

from cxr_screen.anatomy.frame import bounding_boxes
from cxr_screen.anatomy.values import Frozen
from cxr_screen.findings.calibration import probability_of
from cxr_screen.findings.finding import Evidence
from cxr_screen.findings.results import ActivationMap, Probability, Region
from cxr_screen.runtime.graphs import Outputs

GRID = 4


class MiCnnAnswer(Frozen):
    """The answer of the network that looks at 16 regions."""

    probability: Probability
    logit: float
    bias: float


def mi_cnn_answer(outputs: Outputs) -> MiCnnAnswer:
    logit = float(outputs["mi_logit"])
    bias = logit - float(outputs["contributions"].sum())
    return MiCnnAnswer(
        probability=probability_of(logit), logit=round(logit, 6), bias=round(bias, 6)
    )


class EncoderAnswer(Frozen):
    """What the segmenter's encoder makes of the whole chest."""

    probability: Probability


def regions(evidence: Evidence) -> tuple[Region, ...]:
    """R1 to R16, row by row across the panels, which lie side by side."""
    panels = evidence.outputs["panels"].tolist()
    across, edges = GRID // len(panels), []
    for row in range(GRID):
        for left, top, right, bottom in panels:
            width, height = (right - left) / across, (bottom - top) / GRID
            for column in range(across):
                x, y = left + column * width, top + row * height
                edges.append((x, y, x + width, y + height))
    polygons = evidence.anatomy.frame.corners(edges)
    values = evidence.outputs["contributions"].tolist()
    parts = zip(bounding_boxes(polygons), polygons.tolist(), values, strict=True)
    return tuple(
        Region(id=f"R{n}", box=box, polygon=polygon, contribution=round(value, 6))
        for n, (box, polygon, value) in enumerate(parts, 1)
    )


def activation_maps(evidence: Evidence) -> list[ActivationMap]:
    strongest, panels = evidence.outputs["activation"], evidence.outputs["panels"]
    scaled = (strongest - strongest.min()) / (np.ptp(strongest) + 1e-9)
    boxes, maps = bounding_boxes(evidence.anatomy.frame.corners(panels)), []
    for edges, box, part in zip(panels, boxes, np.hsplit(scaled, len(panels)), strict=True):
        frame = evidence.anatomy.frame.within(*edges)
        columns, rows = part.shape if frame.on_its_side else part.shape[::-1]
        values = frame.resample(part, box, columns, rows).astype(float).round(3)
        maps.append(ActivationMap(box=box, values=values.tolist()))
    return maps
