"""Chests with their outlines, as the graphs after the segmenter take them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from cxr_screen.imaging.framing import Pixels
from training.augment.chests import Chest, plain_chest
from training.corpus import Case
from training.feeding import Example, Tensors, collate
from training.loop import BATCH_SCALE, DEVICE
from training.networks.geometry import cardiothoracic_ratio, organ_boxes

_EDGE_STEEPNESS = 12  # about the segmenter's own


def pictured(image: Pixels) -> Example:
    return {"image": image[None].astype(np.float16)}


def outlined(chest: Chest) -> Example:
    return pictured(chest.image) | {"organs": chest.organs}


def cover(tensors: Tensors) -> Tensor:
    """N x 3 x H x W, 0-1."""
    return tensors["organs"].permute(0, 3, 1, 2).contiguous() / 255


class Batch(NamedTuple):
    chests: Tensor
    logits: Tensor
    boxes: Tensor

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        logits = (F.avg_pool2d(cover(tensors), 2) - 0.5) * _EDGE_STEEPNESS
        return cls(tensors["image"], logits, organ_boxes(logits))

    @property
    def ctr(self) -> Tensor:
        return cardiothoracic_ratio(self.boxes)


def as_tensors(chests: Iterable[Chest]) -> Tensors:
    return collate([outlined(chest) for chest in chests], DEVICE)


def plain_batches(cases: list[Case], size: int = 16 * BATCH_SCALE) -> Iterator[Batch]:
    for start in range(0, len(cases), size):
        yield Batch.of(as_tensors(map(plain_chest, cases[start : start + size])))
