"""Gives every film soft labels, from a network that stops before it learns the wrong ones by rote.

NIH's labels were mined from reports. Against radiologists, a network that trains on them is at
its best after a few passes, and then gets worse. The served networks need far more passes than
that, so they learn from the soft labels of a teacher that stopped in time.
"""

from dataclasses import replace

from numpy.random import Generator
from torch import Tensor

from training.augment.chests import spoiled_chest
from training.corpus import Corpus
from training.feeding import Example, Tensors
from training.loop import BATCH_SCALE, Run, fit, load_weights, reduced_precision
from training.networks.segmenter import Segmenter
from training.recipes import signs
from training.recipes.batches import pictured
from training.recipes.sampling import Mixture

_BATCH = 24 * BATCH_SCALE
_MOST_PASSES = 3
_NEW_SHARE = 0.3  # on `val`, any more is worse for every sign but COVID-19 and opacity


def _trained(run: Run, corpus: Corpus) -> Segmenter:
    films, read = corpus.cases("train"), corpus.cases("val", "read")
    cases = Mixture(films, signs.GROUPS)
    model = signs.from_imagenet(cases)

    def draw(rng: Generator) -> list[Example]:
        return [
            pictured(spoiled_chest(rng, case).image) | {"signs": signs.reported(case.row)}
            for case in cases.draw(rng, _BATCH)
        ]

    def loss(batch: Tensors) -> Tensor:
        with reduced_precision():
            logits = model.sign_maps(model.encode(batch["image"])).mean((2, 3))
        return signs.loss(logits, batch["signs"] * 0.99 + 0.005)

    fit(
        *(run, model, draw, loss),
        validate=lambda averaged: signs.against_radiologists(averaged, read),
        rate=1e-3,
        most_steps=_MOST_PASSES * len(films) / _BATCH,
    )
    return model


def teach(run: Run) -> None:
    """Stores a new teacher's logits, blended with those of the segmenter that the run names."""
    corpus = run.open_corpus()
    logits = signs.predict(_trained(replace(run, start_from=None), corpus), corpus.all)
    if run.start_from:
        load_weights(present := Segmenter(), run.start_from)
        logits = signs.predict(present, corpus.all).lerp(logits, _NEW_SHARE)
    corpus.store(signs=logits.numpy())
