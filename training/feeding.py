"""Prepares a run's batches, in other processes where a GPU would otherwise wait for them."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Example = dict[str, Any]  # one film and its targets, as numbers and arrays
Draw = Callable[[Generator], list[Example]]
Tensors = dict[str, Tensor]


def _stacked(examples: list[Example]) -> Tensors:
    """A key that only the first examples have gives a shorter tensor."""
    return {
        key: torch.from_numpy(np.stack([example[key] for example in examples if key in example]))
        for key in examples[0]
    }


def _moved(stacked: Tensors, device: torch.device) -> Tensors:
    return {key: value.to(device, non_blocking=True).float() for key, value in stacked.items()}


def collate(examples: list[Example], device: torch.device) -> Tensors:
    return _moved(_stacked(examples), device)


class _Steps(Dataset[Tensors]):
    def __init__(self, draw: Draw, seed: int) -> None:
        self._draw, self._seed = draw, seed

    def __getitem__(self, step: int) -> Tensors:
        return _stacked(self._draw(np.random.default_rng([self._seed, step])))


def batches(
    draw: Draw, seed: int, first_step: int, workers: int, device: torch.device
) -> Iterator[Tensors]:
    """Each depends on the seed and its step alone, whichever process makes it."""
    cv2.setNumThreads(0)  # OpenCV's threads do not survive a fork
    loader = DataLoader(
        _Steps(draw, seed),
        batch_size=None,
        sampler=count(first_step),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork" if workers else None,
    )
    return (_moved(stacked, device) for stacked in loader)
