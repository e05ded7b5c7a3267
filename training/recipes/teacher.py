"""Gives every film soft labels, from networks that stop before they learn the wrong ones by rote.

NIH's labels were mined from reports. Against radiologists, a network that trains on them is at
its best after two or three passes, and then gets worse. The served networks need far more passes
than that, so they learn from these soft labels instead.
"""

from dataclasses import replace

import torch
from numpy.random import Generator
from torch import Tensor

from training.augment.chests import spoiled_chest
from training.corpus import Corpus
from training.loop import Run, as_batch, fit, reduced_precision
from training.networks.segmenter import Segmenter
from training.recipes import signs
from training.recipes.sampling import Mixture

_BATCH = 24


def train(run: Run) -> Tensor:
    """One teacher's logits for every film of the corpus."""
    corpus, model = Corpus(run.data, run.corpus), Segmenter(pretrained=True)
    kept = [case for case in corpus.cases("train") if case.row["source"] != run.leave_out]
    cases, read = Mixture(kept, signs.GROUPS), corpus.cases("val", "read")

    def batch_loss(rng: Generator) -> Tensor:
        drawn = cases.draw(rng, _BATCH)
        chests = as_batch(spoiled_chest(rng, case).image for case in drawn)
        with reduced_precision():
            logits = model.sign_maps(model.encode(chests)).mean((2, 3))
        return signs.loss(logits, signs.reported([case.row for case in drawn]) * 0.99 + 0.005)

    fit(run, model, batch_loss, lambda averaged: signs.against_radiologists(averaged, read), 1e-3)
    with torch.no_grad():
        return signs.predict(model, corpus.all)


def teach(run: Run, teachers: int) -> None:
    """Stores the mean of several teachers' logits in the corpus."""
    runs = (replace(run, folder=run.folder / str(n), seed=run.seed + n) for n in range(teachers))
    Corpus(run.data, run.corpus).store(signs=torch.stack([train(r) for r in runs]).mean(0).numpy())
