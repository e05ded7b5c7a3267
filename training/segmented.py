"""Films with the segmenter's outlines, from which the classifiers' crops are cut."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels
from training import augment
from training.loop import Run, as_batch, as_tensor, load_weights
from training.networks.geometry import cardiothoracic_ratio, organ_boxes
from training.networks.segmenter import MASK_SIZE, Segmenter


class Segmented(NamedTuple):
    film: Pixels
    logits: Pixels  # rows x columns x organs


class Batch(NamedTuple):
    films: Tensor
    logits: Tensor
    boxes: Tensor

    @property
    def ctr(self) -> Tensor:
        return cardiothoracic_ratio(self.boxes)


@torch.no_grad()
def segment(run: Run, films: Iterable[Pixels]) -> list[Segmented]:
    model = Segmenter()
    load_weights(model, run.segmenter)
    model.to(memory_format=torch.channels_last)
    pending, found = list(films), list[Pixels]()
    for start in tqdm(range(0, len(pending), 8), "outlining", mininterval=10):
        logits = model.outline(model.encode(as_batch(pending[start : start + 8])))
        found.extend(logits.permute(0, 2, 3, 1).half().cpu().numpy())
    return [Segmented(*pair) for pair in zip(pending, found, strict=True)]


def collate(items: Iterable[Segmented]) -> Batch:
    films, layers = zip(*items, strict=True)
    logits = as_tensor(layers).permute(0, 3, 1, 2).contiguous()
    return Batch(as_batch(films), logits, organ_boxes(logits))


def in_batches(items: list[Segmented], size: int = 16) -> Iterable[Batch]:
    return (collate(items[start : start + size]) for start in range(0, len(items), size))


def distort(rng: Generator, item: Segmented, swell: float = 0, strength: float = 0.7) -> Segmented:
    """`strength` scales the warp, and is also the chance of trying another exposure."""
    x, y = augment.random_warp(rng, strength, swell)
    film = augment.warp(item.film, (x, y), replicate=True)
    film = augment.clutter(
        rng, augment.expose(rng, film) if rng.random() < strength else film / np.float32(255)
    )
    coarse = [
        (cv2.resize(axis, (MASK_SIZE,) * 2) + 0.5) * MASK_SIZE / WORKING_SIZE - 0.5
        for axis in (x, y)
    ]
    logits = augment.warp(item.logits.astype(np.float32), (coarse[0], coarse[1]), True)
    return Segmented(film, logits)
