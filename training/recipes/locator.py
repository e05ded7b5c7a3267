"""Trains the locator on films that are turned, tilted, mirrored and framed at random."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.imaging.framing import DARKEST, Pixels, negative, resize
from training.augment import decoys
from training.augment.disease import add_disease
from training.augment.exposure import clutter, collimate, expose
from training.corpus import Case
from training.data import read_film, read_index
from training.feeding import Example, Tensors, collate
from training.loop import BATCH_SCALE, DEVICE, Run, fit, known_loss, reduced_precision
from training.networks.locator import GLANCE_SIZE, Locator
from training.recipes.batches import pictured
from training.recipes.sampling import Groups, Mixture

_FILMS, _WRONG = 39 * BATCH_SCALE, 9 * BATCH_SCALE
_STEEPEST = np.radians(30)
_GROUPS: Groups = [
    (0.40, lambda row: row.set == "nih"),
    (0.15, lambda row: row.set == "nih_small"),
    (0.07, lambda row: row.set == "effusion"),
    (0.13, lambda row: row.set == "outlines"),
    (0.16, lambda row: row.set == "covid" and row["source"] != "rsna"),
    (0.05, lambda row: row["source"] == "rsna"),
    (0.04, lambda row: row.set == "children"),
]
_STEPS = (np.arange(GLANCE_SIZE) + 0.5) / GLANCE_SIZE


class _Sample(NamedTuple):
    image: Pixels
    frontal: float = 0
    inverted: float = np.nan
    mirrored: float = np.nan
    turns: int = -1
    pose: tuple[float, ...] = (np.nan,) * 5  # tilt, centre and log size


def _glance(film: Pixels) -> Pixels:
    return resize(film, GLANCE_SIZE, GLANCE_SIZE) / np.float32(255)


def _moved(image: Pixels, linear: Pixels, shift: Pixels, border: int) -> Pixels:
    """Moves each point p, in fractions from the middle, to linear @ p + shift."""
    middle = np.full(2, (GLANCE_SIZE - 1) / 2)
    matrix = np.column_stack([linear, middle - linear @ middle + shift * GLANCE_SIZE])
    return cv2.warpAffine(image, matrix, image.shape, borderMode=border)


def _rotation(angle: float) -> Pixels:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _field(rng: Generator, centre: Pixels, size: Pixels) -> Pixels:
    """An upright rectangle round the thorax, which may cut into it."""
    low, high = centre + size * (0.5 + rng.uniform(-0.15, 0.35, (2, 2))) * [[-1], [1]]
    across, down = ((low[axis] < _STEPS) & (high[axis] > _STEPS) for axis in range(2))
    return np.outer(down, across).astype(np.float32)


def _film(rng: Generator, case: Case) -> _Sample:
    image, thorax = _glance(case.film), case.thorax
    field = (image > 0).astype(np.float32)
    if case.trusted and rng.random() < 0.15:
        add_disease(rng, image, resize(case.organs, GLANCE_SIZE, GLANCE_SIZE))
    centre, size = (thorax[:2] + thorax[2:]) / 2 - 0.5, thorax[2:] - thorax[:2]
    mirrored = rng.random() < 0.35
    tilt = rng.uniform(-_STEEPEST, _STEEPEST) if rng.random() < 0.5 else rng.normal(0, 0.02)
    zoom = np.exp(rng.normal(0, 0.05, 2)) * (
        rng.uniform(0.45, 0.9) if rng.random() < 0.25 else np.exp(rng.normal(0.02, 0.1))
    )
    linear = _rotation(tilt) @ np.diag(zoom * (-1 if mirrored else 1, 1))
    shift = rng.normal(0, 0.035, 2) + rng.uniform(-0.4, 0.4, 2) * max(1 - zoom.max(), 0)
    centre, size = linear @ centre + shift + 0.5, size * zoom
    # Without the picture's own corners to go by, the tilt has to be read from the patient.
    if rng.random() < 0.4:
        left, top, width, height = cv2.boundingRect(field.astype(np.uint8))
        rest = top, GLANCE_SIZE - top - height, left, GLANCE_SIZE - left - width
        content = image[top : top + height, left : left + width]
        image = cv2.copyMakeBorder(content, *rest, cv2.BORDER_REPLICATE)
        field = _field(rng, centre, size) if zoom.min() < 0.85 else np.ones_like(field)
    else:
        field = _moved(field, linear, shift, cv2.BORDER_CONSTANT)
    if rng.random() < 0.3:
        field *= _field(rng, centre, size)
    image = clutter(rng, expose(rng, _moved(image, linear, shift, cv2.BORDER_REPLICATE)))
    image = collimate(rng, image.clip(DARKEST, 1), field)
    turns, inverted = divmod(int(rng.integers(1, 8)), 2) if rng.random() < 0.22 else (0, 0)
    image = np.rot90(negative(image) if inverted else image, turns)
    pose = (np.nan,) * 5 if turns or inverted else (tilt, *centre, *np.log(size))
    return _Sample(image, 1, inverted, mirrored, turns, pose)


def _wrong(rng: Generator, cases: list[Case], others: dict[str, list[Pixels]]) -> _Sample:
    def other(kind: str) -> Pixels:
        return others[kind][rng.integers(len(others[kind]))]

    choice = rng.random()
    if choice < 0.3:
        films = [case.film for case in cases]
        if rng.random() < 0.5:
            films[rng.integers(2)] = other("lateral_chest")
        picture = decoys.montage(rng, films)
    elif choice < 0.48:
        picture = decoys.decoy(rng, cases[0].film)
    elif choice < 0.56:
        picture = decoys.coronal_slice(rng, cases[0].film, cases[0].organs)
    else:
        picture = other(str(rng.choice(["lateral_chest", "ct_chest_coronal", "any", "any"])))
    spread = 0.03 if choice < 0.3 else 0.15
    zoom = (
        np.exp(rng.normal(0, spread) + rng.normal(0, spread / 2, 2)) * np.r_[rng.choice([-1, 1]), 1]
    )
    linear, shift = _rotation(rng.normal(0, spread)) @ np.diag(zoom), rng.normal(0, spread / 3, 2)
    image = _moved(_glance(picture), linear, shift, cv2.BORDER_CONSTANT)
    image = clutter(rng, expose(rng, image)).clip(DARKEST, 1) * (image > 0)
    turns, inverted = divmod(int(rng.integers(8)), 2) if rng.random() < 0.3 else (0, 0)
    return _Sample(np.rot90(negative(image) if inverted else image, turns))


def _errors(model: Locator, batch: Tensors) -> dict[str, Tensor]:
    with reduced_precision():
        pose = model.pose(batch["image"])
    (frontal, inverted, mirrored, turns), truth = batch["kind"].T, batch["pose"]
    found = torch.cat([pose.tilt[:, None], pose.centre, pose.log_size], 1)
    gaps = (found - truth)[truth[:, 0].isfinite()].abs()
    return {
        "frontal": known_loss(pose.frontal, frontal, 0.001),
        "inverted": known_loss(pose.inverted, inverted, 0.001),
        "mirrored": known_loss(pose.mirrored, mirrored, 0.001),
        "turns": F.cross_entropy(pose.turns, turns.long(), ignore_index=-1, label_smoothing=0.002),
        "tilt": gaps[:, 0].mean(),
        "centre": gaps[:, 1:3].mean(),
        "size": gaps[:, 3:].mean(),
    }


def train(run: Run) -> None:
    corpus = run.open_corpus()
    model = Locator(pretrained=run.start_from is None)

    def sampler(split: str) -> tuple[Mixture, dict[str, list[Pixels]]]:
        others: dict[str, list[Pixels]] = {"any": []}
        for row in read_index(run.data, "not_frontal", split):
            others["any"].append(read_film(row))
            others.setdefault(row["kind"], []).append(others["any"][-1])
        return Mixture(corpus.cases(split), _GROUPS), others

    def draw(rng: Generator, films: Mixture, others: dict[str, list[Pixels]]) -> list[Example]:
        samples = [_film(rng, case) for case in films.draw(rng, _FILMS)]
        samples += [_wrong(rng, films.draw(rng, 4), others) for _ in range(_WRONG)]
        return [pictured(s.image) | {"kind": s[1:5], "pose": s.pose} for s in samples]

    training, held = sampler("train"), sampler("val")
    weights = {"frontal": 1.5, "tilt": 12, "centre": 20, "size": 8}

    def loss(batch: Tensors) -> Tensor:
        errors = _errors(model, batch)
        return torch.stack([weights.get(name, 1) * value for name, value in errors.items()]).sum()

    def validate(averaged: Locator) -> str:
        drawn = (draw(np.random.default_rng(n), *held) for n in range(15 // BATCH_SCALE))
        runs = [_errors(averaged, collate(examples, DEVICE)) for examples in drawn]
        return ", ".join(
            f"{name} {np.mean([float(r[name]) for r in runs]):.4f}" for name in runs[0]
        )

    fit(run, model, lambda rng: draw(rng, *training), loss, validate, 2e-3, weight_decay=0.02)
