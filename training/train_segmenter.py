"""Trains the segmenter, with its guard, orientation, polarity and view heads."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels
from training import augment
from training.data import Row, read_film, read_index, read_outlined
from training.loop import DEVICE, Run, as_batch, as_tensor, fit, load_weights
from training.networks.geometry import HEART, cardiothoracic_ratio, organ_boxes, thorax_box
from training.networks.segmenter import Segmenter, Traits

# Drawing style and share of the batch. Wingspan's careful hearts set the served style.
_SOURCES = {
    "wingspan": (0, 0.42),
    "shenzhen": (1, 0.3),
    "montgomery": (2, 0.1),
    "covid_gb": (3, 0.18),
}
_WIDTH_ONLY_STYLE = 3  # covid_gb outlines the whole mediastinum, so only its width is a heart's
_UNKNOWN = -1
_OUTLINED, _PLAIN, _MISPLACED, _WRONG = 8, 3, 2, 3


@dataclass(frozen=True)
class Sample:
    film: Pixels
    organs: Pixels | None = None
    style: int = 0
    ap: int = _UNKNOWN
    frontal: int = 1
    turns: int = 0
    inverted: int = 0


def _ap_label(row: Row) -> int:
    if row["source"] in ("wingspan", "shenzhen", "montgomery"):
        return 0
    return {"PA": 0, "AP": 1}.get(row["view"], _UNKNOWN)


def _outlined(row: Row) -> Sample:
    return Sample(*read_outlined(row), _SOURCES.get(row["source"], (0, 0))[0], _ap_label(row))


def _distort(rng: Generator, sample: Sample, strength: float) -> Sample:
    portable = sample.organs is not None and rng.random() < 0.15
    positions = augment.random_warp(rng, strength, rng.uniform(-0.15, 0.35) * strength, portable)
    image = augment.expose(
        rng, augment.warp(sample.film, positions, portable or rng.random() < 0.5)
    )
    organs = None if sample.organs is None else augment.warp(sample.organs, positions)
    if organs is not None and rng.random() < 0.3:
        augment.add_disease(rng, image, organs)
    if rng.random() < 0.1:  # mirrored exports and dextrocardia
        image = image[:, ::-1].copy()
        organs = None if organs is None else organs[:, ::-1, [1, 0, 2]]
    ap = _UNKNOWN if portable else sample.ap
    return replace(sample, film=augment.clutter(rng, image), organs=organs, ap=ap)


def _misplace(rng: Generator, sample: Sample) -> Sample:
    turns, inverted = divmod(int(rng.integers(sample.frontal, 8)), 2)
    film = np.rot90(1 - sample.film if inverted else sample.film, turns)
    return Sample(film, frontal=sample.frontal, turns=turns, inverted=inverted)


def _head(maps: Tensor, count: int) -> Tensor:
    # Slicing in channels-last order keeps the gradient in it, which halves the backward pass.
    return maps.permute(0, 2, 3, 1)[:count].permute(0, 3, 1, 2)


def _outline_loss(model: Segmenter, maps: list[Tensor], samples: list[Sample]) -> Tensor:
    style = torch.tensor([sample.style for sample in samples], device=DEVICE)
    logits = model.outline([_head(level, len(samples)) for level in maps], style)
    fine = as_tensor([sample.organs for sample in samples]).permute(0, 3, 1, 2) / 255
    target = F.avg_pool2d(fine, 2)
    shaped = torch.ones_like(target[..., 0, 0])
    shaped[style == _WIDTH_ONLY_STYLE, HEART] = 0

    cover = logits.sigmoid()
    pixel = F.binary_cross_entropy_with_logits(logits, target, reduction="none").mean((2, 3))
    dice = 1 - (2 * (cover * target).sum((2, 3)) + 1) / ((cover + target).sum((2, 3)) + 1)
    # The CTR depends on four extreme points, which area losses barely see.
    profile = F.binary_cross_entropy_with_logits(logits.amax(2), target.amax(2))
    boxes, true_boxes = organ_boxes(logits), organ_boxes(fine - 0.5)
    edges = (boxes - true_boxes)[..., ::2].abs().clamp(max=0.03).mean()
    ratio = (cardiothoracic_ratio(boxes) - cardiothoracic_ratio(true_boxes)).abs().clamp(max=0.05)
    return ((4 * pixel + dice) * shaped).mean() + profile + 4 * edges + 2 * ratio.mean()


def _trait_loss(traits: Traits, samples: list[Sample]) -> Tensor:
    def binary(logits: Tensor, labels: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, labels * 0.99 + 0.005)

    frontal, ap, turns, inverted = as_tensor(
        [(s.frontal, s.ap, s.turns, s.inverted) for s in samples]
    ).T
    chest, known = frontal > 0, ap != _UNKNOWN
    return (
        2 * binary(traits.frontal, frontal)
        + binary(traits.inverted[chest], inverted[chest])
        + F.cross_entropy(traits.turns[chest], turns[chest].long(), label_smoothing=0.005)
        + (binary(traits.ap[known], ap[known]) if known.any() else 0)
    )


@torch.no_grad()
def _model_labelled(teacher: Segmenter, sample: Sample) -> Sample:
    """Adds the teacher's outlines, averaged over two exposures, where both agree."""
    equalised = cv2.createCLAHE(2.0, (4, 4)).apply(sample.film)
    logits, _ = teacher(as_batch([sample.film, equalised]))
    first, second = logits > 0
    agreement = 2 * (first & second).sum((1, 2)) / (first.sum((1, 2)) + second.sum((1, 2)) + 1)
    boxes = organ_boxes(logits)
    # A heart that reaches the chest wall has usually run into an effusion or the abdomen.
    spilled = (boxes[:, HEART, 2] > thorax_box(boxes)[:, 2] - 0.015).any()
    if agreement.min() < 0.92 or spilled:
        return sample
    mean = F.interpolate(logits.mean(0, keepdim=True), WORKING_SIZE, mode="bilinear")[0]
    layers = []
    for layer in (mean > 0).byte().cpu().numpy():
        contours, _ = cv2.findContours(layer, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = sorted(contours, key=cv2.contourArea)[-1:]
        layers.append(cv2.drawContours(np.zeros_like(layer), largest, -1, 255, -1))
    return replace(sample, organs=np.dstack(layers))


def _validate(model: Segmenter, sets: dict[str, list[Sample]], views: list[Sample]) -> str:
    notes = []
    for source, samples in sets.items():
        logits, _ = model(as_batch(sample.film for sample in samples))
        truth = as_tensor([sample.organs for sample in samples]).permute(0, 3, 1, 2) / 255 - 0.5
        error = cardiothoracic_ratio(organ_boxes(logits)) - cardiothoracic_ratio(organ_boxes(truth))
        found, drawn = F.interpolate(logits, WORKING_SIZE, mode="bilinear") > 0, truth > 0
        dice = (2 * (found & drawn).sum((2, 3)) / (found.sum((2, 3)) + drawn.sum((2, 3)))).mean(0)
        notes.append(
            f"{source} CTR error {error.abs().mean():.4f} (bias {error.mean():+.4f}) "
            f"Dice {dice[:2].mean():.3f}/{dice[HEART]:.3f}"
        )
    right = [(model.judge(model.encode(as_batch([s.film]))).ap.item() > 0) == s.ap for s in views]
    return "; ".join([*notes, f"view {np.mean(right):.3f}"])


def train(run: Run) -> None:
    """With `start_from`, those weights also outline the films that have no drawn outlines."""
    rows = [
        row for row in read_index(run.data, "outlines", "train") if row["source"] != run.leave_out
    ]
    outlined = [_outlined(row) for row in rows]
    styles = np.array([sample.style for sample in outlined])
    shares = (
        np.array([dict(_SOURCES.values())[style] for style in styles]) / np.bincount(styles)[styles]
    )
    plain_rows = read_index(run.data, "nih", "train")
    plain_rows += [row for row in read_index(run.data, "covid", "train") if row["source"] != "rsna"]
    plain = [Sample(read_film(row), ap=_ap_label(row)) for row in plain_rows]
    wrong = [
        Sample(read_film(row), frontal=0)
        for row in read_index(run.data, "not_frontal", "train")
        for _ in range(3 if row["kind"] in ("lateral_chest", "ct_chest_coronal") else 1)
    ]
    held = read_index(run.data, "outlines", "val")
    sets = {
        s: [_outlined(r) for r in held if r["source"] == s]
        for s in sorted({r["source"] for r in held})
    }
    views = [
        Sample(read_film(row), ap=_ap_label(row)) for row in read_index(run.data, "nih", "val")
    ]

    model = Segmenter(pretrained=run.start_from is None)
    if run.start_from:
        load_weights(model, run.start_from)
        plain = [_model_labelled(model, sample) for sample in plain]

    def batch_loss(rng: Generator) -> Tensor:
        def pick(samples: list[Sample]) -> Sample:
            return samples[rng.integers(len(samples))]

        def wrong_picture() -> Sample:
            if rng.random() < 0.45:
                return Sample(augment.decoy(rng, pick(plain).film), frontal=0)
            return pick(wrong)

        drawn = rng.choice(len(outlined), _OUTLINED, p=shares / shares.sum())
        samples = [_distort(rng, outlined[index], rng.uniform(0.1, 1.1)) for index in drawn]
        samples += [_distort(rng, pick(plain), 0.6) for _ in range(_PLAIN)]
        samples += [_misplace(rng, _distort(rng, pick(plain), 1)) for _ in range(_MISPLACED)]
        samples += [_misplace(rng, _distort(rng, wrong_picture(), 1.2)) for _ in range(_WRONG)]
        samples.sort(key=lambda sample: sample.organs is None)
        maps = model.encode(as_batch(sample.film for sample in samples))
        with_organs = [sample for sample in samples if sample.organs is not None]
        return _outline_loss(model, maps, with_organs) + 0.12 * _trait_loss(
            model.judge(maps), samples
        )

    fit(
        run,
        model,
        batch_loss,
        lambda: _validate(model, sets, views),
        1.2e-3 if run.start_from else 2e-3,
    )
