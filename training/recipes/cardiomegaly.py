"""Trains the served CNN and MI-CNN for cardiomegaly, on the teacher's soft labels and the CTR."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from cxr_screen.validation.figures import auc
from training.augment.chests import spoiled_chest
from training.feeding import Example, Tensors
from training.graphs import CardiomegalyMiCnnGraph, CnnGraph
from training.loop import BATCH_SCALE, Run, fit, reduced_precision
from training.networks.segmenter import SIGNS
from training.recipes.batches import Batch, outlined, plain_batches
from training.recipes.sampling import Groups, Mixture

_BATCH = 32 * BATCH_SCALE
_SIGN = SIGNS.index("Cardiomegaly")
_GROUPS: Groups = [
    (0.5, lambda row: row.set == "nih"),
    (0.2, lambda row: row.set in ("nih_small", "effusion")),
    (0.15, lambda row: row.set in ("outlines", "covid")),
    (0.15, lambda row: row.enlarged),
]


def _train[Model: nn.Module](
    run: Run, graph: Model, predict: Callable[[Model, Batch], Tensor], rate: float
) -> None:
    corpus = run.open_corpus()
    cases = Mixture([case for case in corpus.cases("train") if case.trusted], _GROUPS)
    read = corpus.cases("val", "read")

    def draw(rng: Generator) -> list[Example]:
        return [
            outlined(spoiled_chest(rng, case, rng.uniform(-0.05, 0.15)))
            | {"taught": corpus.taught(case)[_SIGN]}
            for case in cases.draw(rng, _BATCH)
        ]

    def loss(tensors: Tensors) -> Tensor:
        batch = Batch.of(tensors)
        # The film's own label says nothing of a reshaped heart; the CTR follows it.
        target = 0.5 * tensors["taught"] + 22 * (batch.ctr.clamp(0.35, 0.75) - 0.53)
        logit = predict(graph, batch)
        soft = F.binary_cross_entropy_with_logits(logit, target.sigmoid())
        return soft + 0.15 * F.smooth_l1_loss(logit, target)

    def validate(averaged: Model) -> str:
        logits = torch.cat([predict(averaged, batch) for batch in plain_batches(read)])
        return f"AUC on `read` {auc([case.row.enlarged for case in read], logits.cpu()).value:.3f}"

    fit(run, graph, draw, loss, validate, rate, weight_decay=0.02)


def train_cnn(run: Run) -> None:
    def predict(graph: CnnGraph, batch: Batch) -> Tensor:
        equalised = graph.prepare(batch.chests, batch.boxes)
        with reduced_precision():
            logit: Tensor = graph.network(equalised)
        return logit.float()

    _train(run, CnnGraph(), predict, 1.5e-3)


def train_mi_cnn(run: Run) -> None:
    def predict(graph: CardiomegalyMiCnnGraph, batch: Batch) -> Tensor:
        logit: Tensor = graph(batch.chests, batch.boxes)["mi_logit"]
        return logit

    _train(run, CardiomegalyMiCnnGraph(), predict, 3e-3)
