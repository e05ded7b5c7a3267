"""Trains the segmenter: outlines, what cannot be seen, the view, the age and the signs."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.anatomy.parts import PARTS
from training.augment.chests import Chest, plain_chest, spoiled_chest
from training.corpus import Case, Corpus
from training.loop import Run, as_batch, as_tensor, fit, known_loss, reduced_precision, twin_loss
from training.networks.geometry import HEART, cardiothoracic_ratio, organ_boxes
from training.networks.segmenter import SERVED_SIGNS, Segmenter
from training.recipes import batches, labels, signs
from training.recipes.sampling import Groups, Mixture

_DRAWN, _SIMULATED, _TWINS, _PLAIN = 6, 4, 4, 6
# Of a batch. Few sick films have drawn outlines, so their model-labelled ones keep it steady there.
_OUTLINED = _DRAWN + _SIMULATED + 2 * _TWINS
_DRAWN_GROUPS: Groups = [
    (0.33, lambda row: row["source"] == "wingspan"),
    (0.35, lambda row: row["source"] == "shenzhen"),
    (0.12, lambda row: row["source"] == "montgomery"),
    (0.20, lambda row: row["source"] == "covid_gb"),
]
_GROUPS: Groups = [
    *signs.GROUPS,
    (0.025, lambda row: row.set == "children"),
    (0.03, lambda row: int(row["age"] or 99) < 12),
    (0.035, lambda row: row.set != "children" and labels.child(row) == 1),
    (0.07, lambda row: row.key in labels.sorted_borders()),
]
_MIRRORED_SHARE = 0.08
_REPORTED_WEIGHT = 0.15  # of a sign's target; the rest is the teacher's
_MODEL_LABELLED_WEIGHT = 0.5
_READERS_DIFFER = 0.003  # the part of the CTR's error that a model's own outline cannot show


class _Sample(NamedTuple):
    case: Case
    chest: Chest
    altered: bool  # so that its signs are no longer the film's
    mirrored: bool


def _sample(rng: Generator, case: Case, disease: float, cut: float) -> _Sample:
    """`disease` and `cut` are the chances of each."""
    swell = rng.uniform(-0.12, 0.35) if case.drawn and rng.random() < 0.6 else 0
    diseased = rng.random() < disease and case.row.borders_clear
    collimated, mirrored = rng.random() < cut, rng.random() < _MIRRORED_SHARE
    chest = spoiled_chest(rng, case, swell, diseased, collimated)
    altered = diseased or bool(swell) or (collimated and 1 in chest.unseen.values())
    if not diseased:
        chest.unseen.update(labels.hidden(case.row))
    return _Sample(case, chest.mirrored() if mirrored else chest, altered, mirrored)


def _leading(maps: Tensor, count: int) -> Tensor:
    # Slicing in channels-last order keeps the gradient in it, which halves the backward pass.
    return maps.permute(0, 2, 3, 1)[:count].permute(0, 3, 1, 2)


def _outline_loss(logits: Tensor, log_error: Tensor, samples: list[_Sample]) -> Tensor:
    fine = batches.cover([sample.chest for sample in samples])
    target, cover = F.avg_pool2d(fine, 2), logits.sigmoid()
    drawn = as_tensor([sample.case.drawn for sample in samples])
    usable = as_tensor(
        [s.case.trusted and 1 not in labels.hidden(s.case.row).values() for s in samples]
    )
    weight = drawn + (1 - drawn) * usable * _MODEL_LABELLED_WEIGHT
    # An edge that cannot be seen is still worth a guess, but must not rule the batch.
    weight = weight * as_tensor([0.4 if 1 in s.chest.unseen.values() else 1 for s in samples])
    shaped = torch.ones_like(target[..., 0, 0])
    # covid_gb outlines the whole mediastinum, so only its width is a heart's.
    shaped[:, HEART] = as_tensor([sample.case.row["source"] != "covid_gb" for sample in samples])

    pixel = F.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((2, 3))
    dice = 1 - (2 * (cover * target).sum((2, 3)) + 1) / ((cover + target).sum((2, 3)) + 1)
    # The CTR depends on four extreme points, which area losses barely see.
    profile = F.binary_cross_entropy_with_logits(logits.amax(2), target.amax(2), reduction="none")
    boxes, true_boxes = organ_boxes(logits), organ_boxes(fine - 0.5)
    edges = F.smooth_l1_loss(boxes, true_boxes, reduction="none", beta=0.004)
    outer = edges[:, 0, 0] + edges[:, 1, 2] + edges[:, HEART, 0] + edges[:, HEART, 2]
    error = (cardiothoracic_ratio(boxes) - cardiothoracic_ratio(true_boxes)).abs()
    losses = ((4 * pixel + dice) * shaped).mean(1) + profile.mean((1, 2)) + 1.5 * outer + 2 * error
    # Drawn films are soon known by heart, so the many others show better where the CTR is unsure.
    expected = (error.detach() + (1 - drawn) * _READERS_DIFFER).clamp(max=0.1)
    laplace = log_error + expected / log_error.exp()
    unsteadiness = twin_loss(100 * cardiothoracic_ratio(boxes), _TWINS)
    return (losses @ weight + 0.015 * laplace.sum()) / 10 + 0.015 * unsteadiness


def _loss(model: Segmenter, corpus: Corpus, samples: list[_Sample]) -> Tensor:
    with reduced_precision():
        maps = model.encode(as_batch(sample.chest.image for sample in samples))
        logits = model.outline([_leading(level, _OUTLINED) for level in maps])
        traits, found = model.judge(maps), model.sign_maps(maps).mean((2, 3))
    rows = [sample.case.row for sample in samples]
    taught, reported = as_tensor(corpus.taught([s.case for s in samples])), signs.reported(rows)
    targets = taught.sigmoid() + _REPORTED_WEIGHT * (reported - taught.sigmoid()).nan_to_num()
    targets[[sample.altered for sample in samples]] = np.nan
    unseen = as_tensor([[sample.chest.unseen[part] for part in PARTS] for sample in samples])
    age = as_tensor([labels.years(row) for row in rows]).sqrt() / 1.5 - 4.4
    return (
        2 * _outline_loss(logits, traits.log_error[:_OUTLINED], samples[:_OUTLINED])
        + signs.loss(found, targets)
        + 0.3 * twin_loss(found[:_OUTLINED, : len(SERVED_SIGNS)], _TWINS)
        + 0.3
        * known_loss(traits.mirrored, as_tensor([sample.mirrored for sample in samples]), 0.001)
        + 0.6 * known_loss(traits.unseen, unseen, 0.001)
        + 0.2 * known_loss(traits.ap, as_tensor([labels.ap(row) for row in rows]))
        + 0.5 * known_loss(traits.child, as_tensor([labels.child(row) for row in rows]), 0.001)
        + 0.15
        * (F.smooth_l1_loss(traits.age, age.nan_to_num(), reduction="none") * age.isfinite()).mean()
    )


def _validate(model: Segmenter, drawn: list[Case], read: list[Case]) -> str:
    notes = []
    for source in sorted({case.row["source"] for case in drawn}):
        chests = [plain_chest(case) for case in drawn if case.row["source"] == source]
        logits = model.outline(model.encode(as_batch(chest.image for chest in chests)))
        truth = cardiothoracic_ratio(organ_boxes(batches.cover(chests) - 0.5))
        error = cardiothoracic_ratio(organ_boxes(logits)) - truth
        notes.append(f"{source} {error.abs().mean():.4f} ({error.mean():+.4f})")
    return "; ".join([*notes, signs.against_radiologists(model, read)])


def train(run: Run) -> None:
    corpus = run.open_corpus()
    cases = corpus.cases("train")
    drawn, plain = Mixture(cases, _DRAWN_GROUPS), Mixture(cases, _GROUPS)
    trusted = Mixture([case for case in cases if case.trusted and case.row.borders_clear], _GROUPS)
    model = Segmenter() if run.start_from else signs.from_imagenet(plain)

    def batch_loss(rng: Generator) -> Tensor:
        samples = [_sample(rng, case, 0.3, 0.15) for case in drawn.draw(rng, _DRAWN)]
        samples += [_sample(rng, case, 0.45, 0.45) for case in trusted.draw(rng, _SIMULATED)]
        firsts = [_sample(rng, case, 0, 0.06) for case in plain.draw(rng, _TWINS)]
        samples += firsts + [first._replace(chest=first.chest.twin(rng)) for first in firsts]
        samples += [_sample(rng, case, 0, 0.15) for case in plain.draw(rng, _PLAIN)]
        return _loss(model, corpus, samples)

    held = corpus.cases("val", "outlines"), corpus.cases("val", "read")
    fit(run, model, batch_loss, lambda averaged: _validate(averaged, *held), 6e-4)
