"""Trains the segmenter: outlines, what cannot be seen, the view, the age and the signs."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from scipy.special import expit
from torch import Tensor

from cxr_screen.anatomy.parts import PARTS
from cxr_screen.imaging.framing import Pixels
from training.augment.chests import Chest, plain_chest, spoiled_chest
from training.corpus import Case
from training.feeding import Example, Tensors
from training.loop import BATCH_SCALE, Run, fit, known_loss, reduced_precision, twin_loss
from training.networks.geometry import HEART, cardiothoracic_ratio, organ_boxes
from training.networks.segmenter import SERVED_SIGNS, Segmenter
from training.recipes import batches, labels, signs
from training.recipes.sampling import Groups, Mixture

_DRAWN, _SIMULATED, _TWINS, _PLAIN = (count * BATCH_SCALE for count in (6, 4, 4, 6))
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
_MODEL_LABELLED_WEIGHT = 0.6
_SHAPED_DICE = 0.12  # as a loss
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
        judged = dict(zip(PARTS, expit(case.unseen).tolist(), strict=True))
        for part, hidden in labels.hidden(case.row).items():
            chest.unseen[part] = judged[part] if np.isnan(hidden) else hidden
    return _Sample(case, chest.mirrored() if mirrored else chest, altered, mirrored)


def _outline_targets(sample: _Sample) -> Example:
    case, chest = sample.case, sample.chest
    sure = case.trusted and 1 not in labels.hidden(case.row).values()
    weight = 1 if case.drawn else _MODEL_LABELLED_WEIGHT * (1 if sure else 0.3)
    return {
        "organs": chest.organs,
        "drawn": case.drawn,
        # An edge that cannot be seen is still worth a guess, but must not rule the batch.
        "weight": weight * (0.4 if 1 in chest.unseen.values() else 1),
        # covid_gb outlines the whole mediastinum, so only its width is a heart's.
        "shaped": (True, True, case.row["source"] != "covid_gb"),
    }


def _targets(sample: _Sample, taught: Pixels) -> Example:
    row, soft = sample.case.row, expit(taught)
    found = soft + _REPORTED_WEIGHT * np.nan_to_num(signs.reported(row) - soft)
    return batches.pictured(sample.chest.image) | {
        "signs": found * (np.nan if sample.altered else 1),
        "unseen": [sample.chest.unseen[part] for part in PARTS],
        "mirrored": sample.mirrored,
        "ap": labels.ap(row),
        "child": labels.child(row),
        "age": np.sqrt(labels.years(row)) / 1.5 - 4.4,
    }


def _leading(maps: Tensor, count: int) -> Tensor:
    # Slicing in channels-last order keeps the gradient in it, which halves the backward pass.
    return maps.permute(0, 2, 3, 1)[:count].permute(0, 3, 1, 2)


def _outline_loss(logits: Tensor, log_error: Tensor, batch: Tensors) -> Tensor:
    fine = batches.cover(batch)
    target, cover = F.avg_pool2d(fine, 2), logits.sigmoid()
    pixel = F.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((2, 3))
    dice = 1 - (2 * (cover * target).sum((2, 3)) + 1) / ((cover + target).sum((2, 3)) + 1)
    # The CTR depends on four extreme points, which area losses barely see.
    profile = F.binary_cross_entropy_with_logits(logits.amax(2), target.amax(2), reduction="none")
    boxes, true_boxes = organ_boxes(logits), organ_boxes(fine - 0.5)
    # Until the outlines have taken shape, their edges' gradients are noise that drowns the rest.
    boxes = torch.where(dice.median() < _SHAPED_DICE, boxes, boxes.detach())
    edges = F.smooth_l1_loss(boxes, true_boxes, reduction="none", beta=0.004)
    outer = edges[:, 0, 0] + edges[:, 1, 2] + edges[:, HEART, 0] + edges[:, HEART, 2]
    error = (cardiothoracic_ratio(boxes) - cardiothoracic_ratio(true_boxes)).abs()
    areas = ((4 * pixel + dice) * batch["shaped"]).mean(1)
    losses = areas + profile.mean((1, 2)) + 1.5 * outer + 2 * error
    # Drawn films are soon known by heart, so the many others show better where the CTR is unsure.
    expected = (error.detach() + (1 - batch["drawn"]) * _READERS_DIFFER).clamp(max=0.1)
    laplace = log_error + expected / log_error.exp()
    unsteadiness = twin_loss(100 * cardiothoracic_ratio(boxes), _TWINS)
    return 1.8 * (losses * batch["weight"] + 0.015 * laplace).mean() + 0.015 * unsteadiness


def _loss(model: Segmenter, batch: Tensors) -> Tensor:
    with reduced_precision():
        maps = model.encode(batch["image"])
        logits = model.outline([_leading(level, _OUTLINED) for level in maps])
        traits, found = model.judge(maps), model.sign_maps(maps).mean((2, 3))
    age = F.smooth_l1_loss(traits.age, batch["age"].nan_to_num(), reduction="none")
    return (
        2 * _outline_loss(logits, traits.log_error[:_OUTLINED], batch)
        + signs.loss(found, batch["signs"])
        + 0.3 * twin_loss(found[:_OUTLINED, : len(SERVED_SIGNS)], _TWINS)
        + 0.3 * known_loss(traits.mirrored, batch["mirrored"], 0.001)
        + 0.6 * known_loss(traits.unseen, batch["unseen"], 0.001)
        + 0.2 * known_loss(traits.ap, batch["ap"])
        + 0.5 * known_loss(traits.child, batch["child"], 0.001)
        + 0.15 * (age * batch["age"].isfinite()).mean()
    )


def _validate(model: Segmenter, drawn: list[Case], read: list[Case]) -> str:
    notes = []
    for source in sorted({case.row["source"] for case in drawn}):
        batch = batches.as_tensors(plain_chest(c) for c in drawn if c.row["source"] == source)
        logits = model.outline(model.encode(batch["image"]))
        truth = cardiothoracic_ratio(organ_boxes(batches.cover(batch) - 0.5))
        error = cardiothoracic_ratio(organ_boxes(logits)) - truth
        notes.append(f"{source} {error.abs().mean():.4f} ({error.mean():+.4f})")
    return "; ".join([*notes, signs.against_radiologists(model, read)])


def train(run: Run) -> None:
    corpus = run.open_corpus()
    cases = corpus.cases("train")
    drawn, plain = Mixture(cases, _DRAWN_GROUPS), Mixture(cases, _GROUPS)
    trusted = Mixture([case for case in cases if case.trusted and case.row.borders_clear], _GROUPS)
    model = Segmenter() if run.start_from else signs.from_imagenet(plain)

    def draw(rng: Generator) -> list[Example]:
        samples = [_sample(rng, case, 0.3, 0.15) for case in drawn.draw(rng, _DRAWN)]
        samples += [_sample(rng, case, 0.45, 0.45) for case in trusted.draw(rng, _SIMULATED)]
        firsts = [_sample(rng, case, 0, 0.06) for case in plain.draw(rng, _TWINS)]
        samples += firsts + [first._replace(chest=first.chest.twin(rng)) for first in firsts]
        samples += [_sample(rng, case, 0, 0.15) for case in plain.draw(rng, _PLAIN)]
        examples = [_targets(sample, corpus.taught(sample.case)) for sample in samples]
        for example, sample in zip(examples, samples[:_OUTLINED], strict=False):
            example |= _outline_targets(sample)
        return examples

    held = corpus.cases("val", "outlines"), corpus.cases("val", "read")
    fit(
        *(run, model, draw, lambda batch: _loss(model, batch)),
        validate=lambda averaged: _validate(averaged, *held),
        rate=1e-3,
    )
