"""The MI-CNN paper's experiments on `covid`, and the control that it lacks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from cxr_screen.imaging.framing import WORKING_SIZE, resize
from cxr_screen.validation.figures import auc, share
from training.augment.chests import Chest
from training.corpus import Case
from training.data import SPLITS, read_index
from training.feeding import Example, Tensors
from training.loop import BATCH_SCALE, DEVICE, Run, fit
from training.networks.crops import lung_crops
from training.networks.geometry import HEART, crop, standardise
from training.networks.mi_cnn import GRIDS, MI_SIZE, MiCnn
from training.outline import outlined_cases
from training.recipes.batches import Batch, as_tensors

_BATCH = 32 * min(BATCH_SCALE, 2)


def _uncropped(cases: list[Case]) -> Batch:
    size = WORKING_SIZE, WORKING_SIZE
    return Batch.of(as_tensors(Chest(c.film / 255, resize(c.organs, *size), {}) for c in cases))


def _jittered(images: Tensor, batch: Tensors) -> Tensor:
    """A few pixels' shift and another contrast, so that long runs do not learn by rote."""
    moves = zip(images[batch["film"].long()], batch["shift"].int().tolist(), strict=True)
    gain, offset = batch["tone"].view(-1, 2, 1, 1, 1).unbind(1)
    return torch.stack([image.roll(shift, (1, 2)) for image, shift in moves]) * gain.exp() + offset


def _whole(batch: Batch) -> Tensor:
    return standardise(F.interpolate(batch.chests, MI_SIZE, mode="area"))


def _lungs_blanked(batch: Batch) -> Tensor:
    lungs = (F.interpolate(batch.logits[:, :HEART], MI_SIZE).amax(1, keepdim=True) > 0).float()
    return _whole(batch) * (1 - F.max_pool2d(lungs, 7, 1, 3))


def _one_lung(lung: int) -> Callable[[Batch], Tensor]:
    return lambda batch: standardise(crop(batch.chests, batch.boxes[:, lung], MI_SIZE, MI_SIZE))


def _activation_boxes(model: MiCnn, images: Tensor) -> Tensor:
    """The paper's lung ROI: in each half, the dark stretch of the second layer's strongest map."""
    maps = model.sections[:2](images)
    strongest = maps[torch.arange(len(maps)), maps.amax((2, 3)).argmax(1)].unsqueeze(1)
    profile = standardise(F.avg_pool2d(strongest, 5, 1, 2, count_include_pad=False))
    # A filter may answer to dark or to bright; either way the lungs are the film's dark side.
    polarity = (profile * F.avg_pool2d(images, 2)).sum((2, 3), keepdim=True).sign()
    dark = (profile * polarity < 0)[:, 0].float()
    size, boxes = dark.shape[-1], []
    # The air beside the body is dark too, so a lung starts only after something bright.
    for side, half in enumerate((dark[..., : size // 2], dark[..., size // 2 :].flip(2))):
        inside = half * ((1 - half).cumsum(2) > 0) * ((1 - half).cumsum(1) > 0)
        spans = []
        for counts in (inside.sum(1), inside.sum(2)):
            share = counts.cumsum(1) / counts.sum(1, keepdim=True).clamp(min=1)
            spans.append(((share < 0.02).sum(1) / size, ((share < 0.98).sum(1) + 1) / size))
        (left, right), (top, bottom) = spans
        boxes.append(
            torch.stack(
                [1 - right, top, 1 - left, bottom] if side else [left, top, right, bottom], 1
            )
        )
    return torch.stack(boxes, 1)


def _overlap(first: Tensor, second: Tensor) -> float:
    def area(low: Tensor, high: Tensor) -> Tensor:
        return (high - low).clamp(min=0).prod(-1)

    shared = area(torch.maximum(first, second)[..., :2], torch.minimum(first, second)[..., 2:])
    return float(
        (shared / (area(*first.chunk(2, -1)) + area(*second.chunk(2, -1)) - shared)).mean()
    )


class _Experiments:
    def __init__(self, run: Run) -> None:
        self._run, self.report = run, dict[str, object]()
        self.batches, self._labels = {}, {}
        for split in SPLITS:
            rows = [row for row in read_index(run.data, "covid", split) if row["label"] != "other"]
            cases = outlined_cases(run.models, rows)
            self.batches[split] = [
                _uncropped(cases[start : start + _BATCH]) for start in range(0, len(cases), _BATCH)
            ]
            self._labels[split] = torch.tensor(
                [row["label"] == "covid" for row in rows], device=DEVICE
            )

    def conduct(
        self, name: str, inputs: int, view: Callable[[Batch], Tensor], length: int = 1
    ) -> MiCnn:
        """`length` multiplies the run's minutes."""
        with torch.no_grad():
            images = {
                split: torch.cat([view(batch) for batch in batches])
                for split, batches in self.batches.items()
            }
        model = MiCnn(inputs)

        def draw(rng: Generator) -> list[Example]:
            return [
                {"film": film, "shift": rng.integers(-6, 7, 2), "tone": rng.normal(0, 0.12, 2)}
                for film in rng.integers(len(images["train"]), size=_BATCH)
            ]

        def loss(batch: Tensors) -> Tensor:
            return F.binary_cross_entropy_with_logits(
                model(_jittered(images["train"], batch)).logit,
                self._labels["train"][batch["film"].long()].float(),
            )

        title = f"{name}, {inputs} inputs"

        def validate(averaged: MiCnn) -> str:
            called = torch.cat([averaged(part).logit for part in images["val"].split(_BATCH)]) > 0
            return f"{title}: {(called == self._labels['val']).float().mean():.1%} of `val`"

        run = replace(
            self._run, folder=self._run.folder / title, minutes=self._run.minutes * length
        )
        steps = fit(run, model, draw, loss, validate, 3e-3)
        with torch.no_grad():
            answers = [model(part) for part in images["test"].split(_BATCH)]
        logits = torch.cat([answer.logit for answer in answers]).cpu().numpy()
        contributions = torch.cat([answer.contributions for answer in answers]).cpu().numpy()
        truth = self._labels["test"].cpu().numpy()
        right = (logits > 0) == truth
        deciding = (contributions * np.sign(logits)[:, None]).argmax(1)
        self.report[title] = {
            "epochs": round(steps * _BATCH / len(images["train"])),
            "accuracy": share(right).text(),
            "AUC": auc(truth, logits).text(),
            **{
                f"% of correct {label} answers decided by R1, R2...": " ".join(
                    f"{100 * np.mean(deciding[right & wanted] == region):.0f}"
                    for region in range(inputs)
                )
                for label, wanted in (("COVID-19", truth), ("normal", ~truth))
            },
        }
        return model


def reproduce(run: Run) -> dict[str, object]:
    experiments = _Experiments(run)
    for inputs in GRIDS:  # the paper trains these twice as long
        experiments.conduct("LR-ROI", inputs, lambda b: lung_crops(*b, masked=False), length=2)
    whole = {inputs: experiments.conduct("whole film", inputs, _whole) for inputs in GRIDS}
    for lung, name in enumerate(("right lung", "left lung")):
        experiments.conduct(name, 1, _one_lung(lung))
    experiments.conduct("lungs blanked out", 16, _lungs_blanked)

    def by_activation(batch: Batch) -> Tensor:
        return _activation_boxes(whole[1], _whole(batch))

    experiments.conduct(
        "LR-ROI by activation",
        2,
        lambda b: lung_crops(b.chests, b.logits, by_activation(b), masked=False),
    )
    with torch.no_grad():
        tested = experiments.batches["test"]
        overlap = _overlap(
            torch.cat([by_activation(b) for b in tested]),
            torch.cat([b.boxes[:, :HEART] for b in tested]),
        )
    return experiments.report | {
        "activation ROI against the segmenter's, mean IoU": round(overlap, 3)
    }
