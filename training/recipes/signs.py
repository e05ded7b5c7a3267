"""What the teachers and the segmenter share in learning signs of disease."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cxr_screen.imaging.framing import Pixels
from cxr_screen.validation.figures import auc
from training.augment.chests import plain_chest, spoiled_chest
from training.corpus import Case
from training.data import Row
from training.loop import BATCH_SCALE, as_batch, as_tensor, reduced_precision
from training.networks.segmenter import SIGNS, Segmenter
from training.recipes import labels
from training.recipes.sampling import Groups, Mixture

GROUPS: Groups = [
    (0.34, lambda row: row.set == "nih"),
    (0.26, lambda row: row.set == "nih_small"),
    (0.08, lambda row: row.set == "effusion"),
    (0.09, lambda row: "Effusion" in row.findings),
    (0.04, lambda row: row.enlarged),
    (0.04, lambda row: row.opaque and row.set == "nih"),
    (0.08, lambda row: row["label"] == "covid"),
    (0.05, lambda row: row.set == "covid" and row.unremarkable),
    (0.02, lambda row: row.set == "outlines"),
]
_WEIGHTS = {"Cardiomegaly": 1.0, "Effusion": 1.5, "Opacity": 0.8, "Covid": 0.4}
_OTHER_WEIGHT = 0.25
_EXAMPLES = 128
_BATCH = 16 * BATCH_SCALE


def from_imagenet(cases: Mixture) -> Segmenter:
    rng = np.random.default_rng(0)
    return Segmenter(as_batch(spoiled_chest(rng, c).image for c in cases.draw(rng, _EXAMPLES)))


def reported(row: Row) -> Pixels:
    """For each sign, with NaN where the film's labels do not say."""
    known = labels.signs(row)
    return np.array([known.get(name, np.nan) for name in SIGNS])


def loss(logits: Tensor, targets: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    weights = as_tensor([_WEIGHTS.get(name, _OTHER_WEIGHT) for name in SIGNS])
    return (losses * targets.isfinite() @ weights).mean()


@torch.no_grad()
def predict(model: Segmenter, cases: list[Case]) -> Tensor:
    """Logits: a row for each case, and a column for each sign."""
    logits = []
    for start in range(0, len(cases), _BATCH):
        chests = as_batch(plain_chest(case).image for case in cases[start : start + _BATCH])
        with reduced_precision():
            logits.append(model.sign_maps(model.encode(chests)).mean((2, 3)))
    return torch.cat(logits).cpu()


def against_radiologists(model: Segmenter, read: list[Case]) -> str:
    logits, notes = predict(model, read), []
    for index, column in enumerate(("cardiomegaly", "effusion", "consolidation")):
        area = auc([case.row[column] == "1" for case in read], logits[:, index])
        notes.append(f"{column} AUC {area.value:.3f}")
    return "; ".join(notes)
