"""Builds the corpus, with outlines from a models folder's segmenter."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cxr_screen.imaging.framing import WORKING_SIZE, Pixels, resize
from training.corpus import LABELLED_SIZE, Case, Corpus
from training.data import Row, read_film
from training.graphs import LocatorGraph
from training.loop import BATCH_SCALE, as_batch, load_weights, reduced_precision
from training.networks.locator import resample
from training.networks.segmenter import Segmenter

_BATCH = 16 * BATCH_SCALE
_LARGEST_ERROR = 0.02


def _largest_pieces(layers: Pixels) -> Pixels:
    pieces = []
    for layer in layers:
        contours, _ = cv2.findContours(layer, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = sorted(contours, key=cv2.contourArea)[-1:]
        pieces.append(cv2.drawContours(np.zeros_like(layer), largest, -1, 255, -1))
    return resize(np.dstack(pieces), LABELLED_SIZE, LABELLED_SIZE)


def _inverse(placement: Tensor) -> Tensor:
    back = placement[..., :2].inverse()
    return torch.cat([back, -back @ placement[..., 2:]], 2)


@torch.no_grad()
def _outlines(models: Path, films: Pixels) -> tuple[Pixels, Pixels, Pixels]:
    """For a stack of working images."""
    locator, segmenter = LocatorGraph(), Segmenter()
    for name, model in (("locator", locator), ("segmenter", segmenter)):
        load_weights(model, models / f"{name}.safetensors")
    organs, trusted, unseen = [], [], []
    with ThreadPoolExecutor() as pool:
        for start in tqdm(range(0, len(films), _BATCH), "outlining", mininterval=30):
            located = locator(as_batch(films[start : start + _BATCH]))
            with reduced_precision():
                maps = segmenter.encode(located["chest"])
                logits, traits = segmenter.outline(maps), segmenter.judge(maps)
            inside = resample(logits, _inverse(located["placement"]), WORKING_SIZE) > 0
            organs.append(pool.map(_largest_pieces, inside.byte().cpu().numpy()))
            trusted.append((traits.unseen.amax(1) < 0) & (traits.log_error.exp() < _LARGEST_ERROR))
            unseen.append(traits.unseen)
    stacked = np.stack([each for batch in organs for each in batch])
    return stacked, torch.cat(trusted).cpu().numpy(), torch.cat(unseen).cpu().numpy()


def outlined_cases(models: Path, rows: list[Row]) -> list[Case]:
    """For films that the corpus does not hold, such as a `test` split."""
    films = np.stack([read_film(row) for row in rows])
    return list(map(Case, rows, films, *_outlines(models, films), strict=True))


def outline(data: Path, models: Path, corpus: Path) -> None:
    Corpus(data, corpus).build(partial(_outlines, models))
