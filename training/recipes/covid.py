"""Trains the served COVID-19 MI-CNN, which sees the lungs only.

Taught by COVID-19 labels alone, it learns to tell hospitals apart. So half of its target is the
teacher's opacity, which was learnt where sick and well films come from one hospital.
"""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.validation.figures import auc
from training.augment.chests import spoiled_chest
from training.graphs import CovidGraph
from training.loop import Run, fit, twin_loss
from training.recipes.batches import collate, plain_batches, taught
from training.recipes.sampling import Groups, Mixture

_FILMS, _TWINS = 24, 8
_GROUPS: Groups = [
    (0.30, lambda row: row["label"] == "covid"),
    (0.12, lambda row: row.set == "covid" and row.unremarkable),
    (0.15, lambda row: row.set == "nih" and row.opaque),
    (0.15, lambda row: row.set == "nih" and row.borders_clear and row["view"] == "AP"),
    (0.18, lambda row: row.set in ("nih", "nih_small")),
    (0.10, lambda row: row.set == "outlines"),
]


def train(run: Run) -> None:
    corpus, graph = run.open_corpus(), CovidGraph()
    cases, held = Mixture(corpus.cases("train"), _GROUPS), corpus.cases("val", "covid", "read")

    def batch_loss(rng: Generator) -> Tensor:
        drawn = cases.draw(rng, _FILMS)
        chests = [spoiled_chest(rng, case) for case in drawn]
        twins = [chest.twin(rng) for chest in chests[-_TWINS:]]
        logit, drawn = graph(*collate(chests + twins))["mi_logit"], drawn + drawn[-_TWINS:]
        target = (taught(corpus, drawn, "Covid") + taught(corpus, drawn, "Opacity")) / 2
        soft = F.binary_cross_entropy_with_logits(logit, target.sigmoid())
        return soft + 0.1 * F.smooth_l1_loss(logit, target) + 0.12 * twin_loss(logit, _TWINS)

    def validate(averaged: CovidGraph) -> str:
        logits = torch.cat([averaged(*batch)["mi_logit"] for batch in plain_batches(held)])
        clear, notes = np.array([case.row.unremarkable for case in held]), []
        for name, column, value in (("covid", "label", "covid"), ("read", "consolidation", "1")):
            sick = np.array([case.row[column] == value for case in held])
            scored = np.array([case.row.set == name for case in held]) & (sick | clear)
            notes.append(
                f"AUC on `{name}` {auc(sick[scored], logits.cpu().numpy()[scored]).value:.3f}"
            )
        return ", ".join(notes)

    fit(run, graph, batch_loss, validate, 3e-3)
