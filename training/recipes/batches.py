"""Chests with their outlines, as the graphs after the segmenter take them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from training.augment.chests import Chest, plain_chest
from training.corpus import Case, Corpus
from training.loop import as_batch, as_tensor
from training.networks.geometry import cardiothoracic_ratio, organ_boxes
from training.networks.segmenter import SIGNS

_EDGE_STEEPNESS = 12  # about the segmenter's own


class Batch(NamedTuple):
    chests: Tensor
    logits: Tensor
    boxes: Tensor

    @property
    def ctr(self) -> Tensor:
        return cardiothoracic_ratio(self.boxes)


def cover(chests: Iterable[Chest]) -> Tensor:
    """N x 3 x H x W, 0-1."""
    return as_tensor([chest.organs for chest in chests]).permute(0, 3, 1, 2).contiguous() / 255


def collate(chests: list[Chest]) -> Batch:
    logits = (F.avg_pool2d(cover(chests), 2) - 0.5) * _EDGE_STEEPNESS
    return Batch(as_batch(chest.image for chest in chests), logits, organ_boxes(logits))


def plain_batches(cases: list[Case], size: int = 16) -> Iterator[Batch]:
    for start in range(0, len(cases), size):
        yield collate([plain_chest(case) for case in cases[start : start + size]])


def taught(corpus: Corpus, cases: list[Case], sign: str) -> Tensor:
    return as_tensor(corpus.taught(cases)[:, SIGNS.index(sign)])
