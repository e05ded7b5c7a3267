"""Trains the served COVID-19 network, which sees the lungs only."""

from collections import defaultdict

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.imaging.framing import Pixels, resize
from training.data import Row, framed, read_grey, read_index
from training.graphs import CovidGraph
from training.loop import Run, as_tensor, fit
from training.scores import auc
from training.segmented import Segmented, collate, distort, in_batches, segment

_BATCH = 32
_OPACITIES = {
    "Infiltration",
    "Consolidation",
    "Pneumonia",
    "Edema",
    "Atelectasis",
    "Effusion",
    "Fibrosis",
    "Mass",
}
# Negatives come from several places, or the network would only learn to recognise one of them.
_SHARES = {"covid": 0.46, "normal": 0.31, "nih PA": 0.04, "nih AP": 0.11, "elsewhere": 0.08}


def like_the_covid_set(row: Row) -> Pixels:
    """The film at that set's size and JPEG quality, so that neither gives its class away."""
    pixels = read_grey(row.path)
    if row.folder.name == "covid":
        return pixels
    _, encoded = cv2.imencode(".jpg", resize(pixels, 224, 224), [cv2.IMWRITE_JPEG_QUALITY, 90])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def _group(row: Row) -> str | None:
    if row.folder.name == "covid":
        if row["label"] == "normal":
            return "normal" if row["source"] == "rsna" else "elsewhere"
        return "covid" if row["label"] == "covid" else None
    if row.folder.name == "nih":
        return None if _OPACITIES & set(row["findings"].split("|")) else f"nih {row['view']}"
    return None if row["source"] == "covid_gb" else "elsewhere"


def _load(run: Run, split: str) -> dict[str, list[Segmented]]:
    rows = [
        row for name in ("covid", "nih", "outlines") for row in read_index(run.data, name, split)
    ]
    rows = [row for row in rows if _group(row) and row["source"] != run.leave_out]
    groups = defaultdict(list)
    for row, item in zip(
        rows, segment(run, (framed(like_the_covid_set(row)) for row in rows)), strict=True
    ):
        groups[str(_group(row))].append(item)
    return groups


def train(run: Run) -> None:
    groups, held = _load(run, "train"), _load(run, "val")
    graph = CovidGraph()

    def batch_loss(rng: Generator) -> Tensor:
        names = rng.choice(list(_SHARES), _BATCH, p=list(_SHARES.values()))
        batch = collate(
            distort(rng, groups[name][rng.integers(len(groups[name]))], strength=0.4)
            for name in names
        )
        truth = as_tensor(names == "covid") * 0.96 + 0.02
        return F.binary_cross_entropy_with_logits(graph(*batch)["mi_logit"], truth)

    def validate() -> str:
        logits = {
            name: torch.cat([graph(*batch)["mi_logit"] for batch in in_batches(items)]).cpu()
            for name, items in held.items()
        }
        both = torch.cat([logits["covid"], logits["normal"]])
        area = auc(np.arange(len(both)) < len(logits["covid"]), both)
        fired = ", ".join(
            f"{name} {(values > 0).float().mean():.2f}" for name, values in logits.items()
        )
        return f"val AUC {area:.3f}; fires on {fired}"

    fit(run, graph, batch_loss, validate, 3e-3, weight_decay=0.05)
