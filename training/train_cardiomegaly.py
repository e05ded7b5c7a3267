"""Trains the two served cardiomegaly networks on NIH's labels, with the CTR as a second target."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from training.data import read_film, read_index
from training.graphs import CardiomegalyMiCnnGraph, CnnGraph
from training.loop import Run, as_tensor, fit
from training.scores import auc
from training.segmented import Batch, collate, distort, in_batches, segment

_POSITIVE_SHARE = 0.35
_SWOLLEN_SHARE = 0.25


def _train(
    run: Run,
    graph: nn.Module,
    predict: Callable[[Batch], tuple[Tensor, Tensor]],
    size: int,
    rate: float,
) -> None:
    """`predict` gives the label's logit and the standardised CTR."""
    rows = [row for row in read_index(run.data, "nih", "train") if not row.kept_for_fusion]
    held = read_index(run.data, "nih", "val")
    items, held_items = segment(run, map(read_film, rows)), segment(run, map(read_film, held))
    labels = np.array([row.enlarged for row in rows])
    shares = np.where(
        labels, _POSITIVE_SHARE / labels.sum(), (1 - _POSITIVE_SHARE) / (~labels).sum()
    )

    def batch_loss(rng: Generator) -> Tensor:
        drawn = rng.choice(len(items), size, p=shares)
        # Reshaped hearts teach the CTR, but their reports no longer apply.
        swells = rng.uniform(-0.2, 0.3, size) * (np.arange(size) < size * _SWOLLEN_SHARE)
        batch = collate(
            distort(rng, items[i], swell) for i, swell in zip(drawn, swells.tolist(), strict=True)
        )
        logit, ctr = predict(batch)
        truth, reported = as_tensor(labels[drawn]) * 0.9 + 0.05, as_tensor(swells == 0)
        label_loss = F.binary_cross_entropy_with_logits(logit, truth, reported)
        return label_loss + F.smooth_l1_loss(
            ctr, (batch.ctr.clamp(0.3, 0.75) - 0.52) / 0.07, beta=0.5
        )

    def validate() -> str:
        logits = torch.cat([predict(batch)[0] for batch in in_batches(held_items)])
        return f"val AUC {auc([row.enlarged for row in held], logits.cpu()):.3f}"

    fit(run, graph, batch_loss, validate, rate)


def train_cnn(run: Run) -> None:
    graph = CnnGraph()
    _train(
        run, graph, lambda batch: graph.network(graph.prepare(batch.films, batch.boxes)), 8, 1.5e-3
    )


def train_mi_cnn(run: Run) -> None:
    graph = CardiomegalyMiCnnGraph()

    def predict(batch: Batch) -> tuple[Tensor, Tensor]:
        # One output serves both targets, so every contribution stays part of the served logit.
        logit = graph(batch.films, batch.boxes)["mi_logit"]
        return logit, (logit + 0.8) / 1.8

    _train(run, graph, predict, 32, 3e-3)
