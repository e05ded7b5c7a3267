"""The CNN paper: its network on `cnn_paper`'s own split, whose films already have CLAHE."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from sklearn.metrics import ConfusionMatrixDisplay, RocCurveDisplay, confusion_matrix
from torch import Tensor

from cxr_screen.imaging.framing import Pixels
from cxr_screen.validation.figures import auc, share
from training.data import Row, read_grey, read_index
from training.feeding import Example, Tensors
from training.loop import BATCH_SCALE, ON_GPU, Run, as_batch, as_tensor, fit, reduced_precision
from training.networks.cnn import Cnn
from training.papers.jitter import draw_jitter, jittered

_BATCH = 32 * min(BATCH_SCALE, 4)
_BLEND = 0.3  # the most of another film, and of its label, that is mixed in
# The two layers before the first pooling settle first, and cost a CPU most. Then it freezes them.
_EARLY_LAYERS, _EARLY_SHARE = 5, 0.1


def _films(rows: list[Row]) -> Tensor:
    return as_batch(read_grey(row.path) for row in rows) * 255


@torch.no_grad()
def _logits(model: Cnn, rows: list[Row]) -> Pixels:
    return torch.cat([model(part) for part in _films(rows).split(_BATCH)]).cpu().numpy()


def _train(run: Run, model: Cnn, rows: list[Row]) -> float:
    """Gives the number of epochs."""
    films, labels = _films(rows) / 64 - 2, as_tensor([row.enlarged for row in rows])

    def draw(rng: Generator) -> list[Example]:
        examples = draw_jitter(rng, len(rows), _BATCH)
        return [example | {"blend": rng.uniform(0, _BLEND)} for example in examples]

    def loss(batch: Tensors) -> Tensor:
        images, truth = jittered(films, batch), labels[batch["film"].long()]
        images = images.lerp(images.roll(1, 0), batch["blend"].view(-1, 1, 1, 1))
        with reduced_precision():
            logits = model((images + 2) * 64)
        truth = truth.lerp(truth.roll(1), batch["blend"])
        return F.binary_cross_entropy_with_logits(logits.float(), truth)

    def progress(averaged: Cnn) -> str:
        called = _logits(averaged, rows[::20]) > 0
        right = np.mean(called == [row.enlarged for row in rows[::20]])
        return f"{right:.1%} of `train`; this set has no `val`"

    steps = 0
    if not ON_GPU:
        early = replace(run, folder=run.folder / "early", minutes=run.minutes * _EARLY_SHARE)
        run = replace(run, minutes=run.minutes - early.minutes)
        if not run.earlier_part():  # a resumed run has its early layers already
            steps = fit(early, model, draw, loss, progress, rate=2e-3)
        model.features[:_EARLY_LAYERS].requires_grad_(False)
    return (steps + fit(run, model, draw, loss, progress, rate=2e-3)) * _BATCH / len(rows)


def reproduce(run: Run) -> dict[str, object]:
    model, tested = Cnn(), read_index(run.data, "cnn_paper", "test")
    epochs = _train(run, model, read_index(run.data, "cnn_paper", "train"))
    logits, truth = _logits(model, tested), np.array([row.enlarged for row in tested])
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    names = ["other", "cardiomegaly"]
    ConfusionMatrixDisplay.from_predictions(
        truth, logits > 0, display_labels=names, ax=left, colorbar=False
    )
    RocCurveDisplay.from_predictions(truth, logits, name="CNN", ax=right)
    figure.savefig(run.folder / "cnn-paper.png", dpi=90)
    return {
        "epochs": round(epochs),
        "accuracy": share(truth == (logits > 0)).text(),
        "AUC": auc(truth, logits).text(),
        "confusion matrix (rows: truth)": confusion_matrix(truth, logits > 0).tolist(),
    }
