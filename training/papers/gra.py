"""The GRA paper's Tables 2 and 3: ten draws, for its classifier and for its 2-D comparison."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from training.data import read_index
from training.loop import DEVICE, Run
from training.networks.crops import heart_roi
from training.networks.gra import FeatureSignal, class_scores, classes_of
from training.outline import outlined_cases
from training.recipes.batches import plain_batches

_DRAWS, _PER_GROUP = 10, 50
_MEAN_CTR_NORMAL, _MEAN_CTR_ENLARGED = 0.4377, 0.6307  # the paper's groups


def _group_with_mean(ctr: Tensor, candidates: Tensor, mean: float, enlarged: bool) -> Tensor:
    """The films, from the far end of the range inwards, whose mean CTR is nearest the paper's."""
    ordered = candidates[ctr[candidates].argsort(descending=enlarged)]
    running = ctr[ordered].cumsum(0) / torch.arange(1, len(ordered) + 1, device=ctr.device)
    return ordered[: max(int((running - mean).abs().argmin()) + 1, 2 * _PER_GROUP)]


def _two_dimensional_features(rois: Tensor) -> Tensor:
    """Table 1: two 3x3 convolutions, pooled to 25x50. It gives no kernels; these are Gaussian."""
    weights = torch.tensor([1.0, 2.0, 1.0], device=rois.device) / 4
    for _ in range(2):
        rois = F.max_pool2d(F.conv2d(rois, weights.outer(weights)[None, None], padding=1), 2)
    return rois.flatten(1)


def _pattern_scores(features: Tensor, references: Tensor, classes: Tensor) -> Tensor:
    """Gaussian pattern nodes, whose width is set by gradient descent on the references alone."""
    within = torch.cdist(references, references) ** 2
    log_width = within.mean().log().requires_grad_()
    optimiser = torch.optim.Adam([log_width], 0.1)
    for _ in range(100):
        left_out = (-within / log_width.exp()).fill_diagonal_(-1e9).softmax(1) @ classes
        optimiser.zero_grad()
        F.mse_loss(left_out, classes).backward()
        optimiser.step()
    return (-(torch.cdist(features, references) ** 2) / log_width.detach().exp()).softmax(
        1
    ) @ classes


def _summary(predicted: Tensor, truth: Tensor) -> list[float]:
    hits = (predicted & truth).sum()
    precision, recall = hits / predicted.sum(), hits / truth.sum()
    values = (
        precision,
        recall,
        (predicted == truth).float().mean(),
        2 * precision * recall / (precision + recall),
    )
    return [float(value) for value in values]


def reproduce(run: Run) -> dict[str, object]:
    # The protocol needs 100 enlarged hearts, more than any one split holds.
    rows = [
        row
        for row in read_index(run.data, "nih", "train", "val", "test")
        if row["view"] == "PA" and row.adult and (row.enlarged or row["findings"] == "No Finding")
    ]
    batches = list(plain_batches(outlined_cases(run.models, rows)))
    rois = torch.cat([heart_roi(batch.chests, batch.boxes) for batch in batches])
    ctr, truth = (
        torch.cat([batch.ctr for batch in batches]),
        torch.tensor([row.enlarged for row in rows], device=DEVICE),
    )
    normal = _group_with_mean(
        ctr, (~truth & (ctr <= 0.5)).nonzero()[:, 0], _MEAN_CTR_NORMAL, enlarged=False
    )
    enlarged = _group_with_mean(
        ctr, (truth & (ctr > 0.5)).nonzero()[:, 0], _MEAN_CTR_ENLARGED, enlarged=True
    )
    groups = {
        "groups with the paper's mean CTRs": (normal, enlarged),
        "NIH's labels, unselected": ((~truth).nonzero()[:, 0], truth.nonzero()[:, 0]),
    }
    classifiers = {
        "GRA": (FeatureSignal().to(DEVICE)(rois), class_scores),
        "2-D comparison": (_two_dimensional_features(rois), _pattern_scores),
    }
    classes = classes_of(torch.where(truth, ctr.clamp(min=0.51), 0))

    report: dict[str, object] = {}
    for title, pools in groups.items():
        draws = [[pool[torch.randperm(len(pool))] for pool in pools] for _ in range(_DRAWS)]
        report[title] = {
            "films": [len(pool) for pool in pools],
            "mean CTR": [round(float(ctr[pool].mean()), 3) for pool in pools],
        }
        for name, (features, score) in classifiers.items():
            results = []
            for draw in draws:
                known = torch.cat([pool[:_PER_GROUP] for pool in draw])
                tested = torch.cat([pool[_PER_GROUP : 2 * _PER_GROUP] for pool in draw])
                results.append(
                    _summary(
                        score(features[tested], features[known], classes[known]).argmax(1) > 0,
                        truth[tested],
                    )
                )
            report[f"{name}, {title}"] = {
                **dict(
                    zip(
                        ("precision", "recall", "accuracy", "F1"),
                        np.mean(results, 0).round(3).tolist(),
                        strict=True,
                    )
                ),
                "accuracy of each draw": np.round(results, 2)[:, 2].tolist(),
            }
    return report
