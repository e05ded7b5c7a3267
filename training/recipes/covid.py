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
from training.feeding import Example, Tensors
from training.graphs import CovidGraph
from training.loop import BATCH_SCALE, Run, fit, twin_loss
from training.networks.segmenter import SIGNS
from training.recipes.batches import Batch, outlined, plain_batches
from training.recipes.sampling import Groups, Mixture

_FILMS, _TWINS = 24 * BATCH_SCALE, 8 * BATCH_SCALE
_SIGNS = [SIGNS.index("Covid"), SIGNS.index("Opacity")]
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

    def draw(rng: Generator) -> list[Example]:
        pairs = [(spoiled_chest(rng, case), case) for case in cases.draw(rng, _FILMS)]
        pairs += [(chest.twin(rng), case) for chest, case in pairs[-_TWINS:]]
        return [
            outlined(chest) | {"target": corpus.taught(case)[_SIGNS].mean()}
            for chest, case in pairs
        ]

    def loss(tensors: Tensors) -> Tensor:
        logit, target = graph(*Batch.of(tensors))["mi_logit"], tensors["target"]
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

    fit(run, graph, draw, loss, validate, 3e-3)
