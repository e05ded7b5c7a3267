"""The CNN paper: its network on `cnn_paper`'s own split, whose films already have CLAHE."""

from dataclasses import replace

import cv2
import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, confusion_matrix
from torch import Tensor

from cxr_screen.imaging.framing import Pixels
from cxr_screen.validation.figures import auc, share
from training.data import read_grey, read_index
from training.loop import Run, as_batch, as_tensor, fit, reduced_precision
from training.networks.cnn import PAPER_SIZE, Cnn

_BATCH = 32
# The two layers before the first pooling cost the most, and settle first. Then they are frozen.
_EARLY_LAYERS, _EARLY_SHARE = 5, 0.12


def _jitter(rng: Generator, film: Pixels) -> Pixels:
    angle = rng.normal(0, 6, 1).clip(-20, 20).item()
    move = cv2.getRotationMatrix2D((PAPER_SIZE / 2, PAPER_SIZE / 2), angle, 1)
    move[:, 2] = move[:, 2] + rng.uniform(-3, 3, 2)
    return cv2.warpAffine(film, move, (PAPER_SIZE, PAPER_SIZE))


@torch.no_grad()
def _logits(model: Cnn, films: list[Pixels]) -> Pixels:
    return np.array([model(as_batch([film]) * 255).item() for film in films])


def reproduce(run: Run) -> dict[str, object]:
    def load(split: str) -> tuple[list[Pixels], Pixels]:
        rows = read_index(run.data, "cnn_paper", split)
        return [read_grey(row.path) for row in rows], np.array([row.enlarged for row in rows])

    model = Cnn()
    films, labels = load("train")

    def batch_loss(rng: Generator) -> Tensor:
        drawn = rng.integers(len(films), size=_BATCH)
        with reduced_precision():
            logits = model(as_batch(_jitter(rng, films[index]) for index in drawn) * 255)
        return F.binary_cross_entropy_with_logits(logits.float(), as_tensor(labels[drawn]))

    def progress(averaged: Cnn) -> str:
        called = _logits(averaged, films[::20]) > 0
        return f"{np.mean(called == labels[::20]):.1%} of `train`; this set has no `val`"

    early = replace(run, folder=run.folder / "early", minutes=run.minutes * _EARLY_SHARE)
    if not run.earlier_part():  # a resumed run has its early layers already
        fit(early, model, batch_loss, progress, rate=2e-3)
    model.features[:_EARLY_LAYERS].requires_grad_(False)
    fit(replace(run, minutes=run.minutes - early.minutes), model, batch_loss, progress, rate=2e-3)

    test_films, truth = load("test")
    logits = _logits(model, test_films)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    names = ["other", "cardiomegaly"]
    ConfusionMatrixDisplay.from_predictions(
        truth, logits > 0, display_labels=names, ax=left, colorbar=False
    )
    RocCurveDisplay.from_predictions(truth, logits, name="CNN", ax=right)
    figure.savefig(run.folder / "cnn-paper.png", dpi=90)
    return {
        "accuracy": share(truth == (logits > 0)).text(),
        "AUC": auc(truth, logits).text(),
        "confusion matrix (rows: truth)": confusion_matrix(truth, logits > 0).tolist(),
    }
