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
from training.loop import Run, as_batch, fit, load_weights, reduced_precision
from training.networks.segmenter import Segmenter
from training.recipes import signs
from training.recipes.sampling import Mixture

_BATCH = 24


def _train(run: Run, corpus: Corpus) -> Segmenter:
    cases, read = Mixture(corpus.cases("train"), signs.GROUPS), corpus.cases("val", "read")
    model = signs.from_imagenet(cases)

    def batch_loss(rng: Generator) -> Tensor:
        drawn = cases.draw(rng, _BATCH)
        chests = as_batch(spoiled_chest(rng, case).image for case in drawn)
        with reduced_precision():
            logits = model.sign_maps(model.encode(chests)).mean((2, 3))
        return signs.loss(logits, signs.reported([case.row for case in drawn]) * 0.99 + 0.005)

    fit(run, model, batch_loss, lambda averaged: signs.against_radiologists(averaged, read), 1e-3)
    return model


def teach(run: Run, teachers: int) -> None:
    """Stores the mean logits of new teachers, and of the segmenter that the run starts from."""
    corpus, models = run.open_corpus(), list[Segmenter]()
    for n in range(teachers):
        own = replace(run, folder=run.folder / str(n), seed=run.seed + n, start_from=None)
        models.append(_train(own, corpus))
    if run.start_from:
        models.append(Segmenter())
        load_weights(models[-1], run.start_from)
    with torch.no_grad():
        logits = torch.stack([signs.predict(model, corpus.all) for model in models])
    corpus.store(signs=logits.mean(0).numpy())
