"""Differentiable, fixed-shape measuring and cropping, shared by every graph."""

import torch
import torch.nn.functional as F
from torch import Tensor

RIGHT_LUNG, LEFT_LUNG, HEART = range(3)
# A large heart can squeeze a lung to a faint strip, beyond which its tip still counts.
_CLEAR_GAP = -3.0


def standardise(images: Tensor, weights: Tensor | None = None) -> Tensor:
    """Zero mean and unit variance per image, over the weighted pixels."""
    weights = torch.ones_like(images) if weights is None else weights
    share = weights / (weights.sum((2, 3), keepdim=True) + 1e-3)
    centred = images - (images * share).sum((2, 3), keepdim=True)
    variance = (centred * centred * share).sum((2, 3), keepdim=True)
    return (centred / (variance + 1e-6).sqrt()).clamp(-3.5, 3.5)


def _run_around(profile: Tensor, anchor: Tensor) -> Tensor:
    """1 at the positive values that no clear gap parts from the anchor."""
    inside = (profile > 0).to(profile.dtype)
    gaps = (profile < _CLEAR_GAP).to(profile.dtype).cumsum(-1)
    return inside * ((gaps - gaps.gather(-1, anchor)).abs() < 0.5).to(profile.dtype)


def _crossings(profile: Tensor, run: Tensor) -> tuple[Tensor, Tensor]:
    """Where the profile crosses zero at each end of the run, as fractions of its length."""
    size = int(profile.shape[-1])
    padded = torch.cat([-profile[..., :1].abs(), profile, -profile[..., -1:].abs()], -1)
    first = run.argmax(-1, keepdim=True)
    last = (run * torch.arange(size, device=run.device, dtype=run.dtype)).argmax(-1, keepdim=True)

    def reach(index: Tensor, outward: int) -> Tensor:
        inner = padded.gather(-1, index + 1)
        outer = padded.gather(-1, index + (1 + outward))
        return (inner / (inner - outer).clamp(min=1e-3)).clamp(0, 1)

    return (first + 0.5 - reach(first, -1)) / size, (last + 0.5 + reach(last, 1)) / size


def organ_boxes(logits: Tensor) -> Tensor:
    """Sub-pixel left, top, right and bottom of each organ, ignoring detached specks."""
    inside = (logits > 0).to(logits.dtype)
    rows = logits.amax(3)
    row_run = _run_around(rows, inside.sum(3).argmax(-1, keepdim=True))
    kept = row_run.unsqueeze(3)
    columns = (logits * kept + (kept - 1) * 20).amax(2)
    column_run = _run_around(columns, (inside * kept).sum(2).argmax(-1, keepdim=True))
    left, right = _crossings(columns, column_run)
    top, bottom = _crossings(rows, row_run)
    return torch.cat([left, top, right, bottom], -1)


def thorax_box(boxes: Tensor) -> Tensor:
    """Round all three organs: where fluid hides a lung's base, the heart may reach furthest."""
    return torch.cat([boxes[..., :2].amin(1), boxes[..., 2:].amax(1)], 1)


def width(box: Tensor) -> Tensor:
    return box[..., 2] - box[..., 0]


def cardiothoracic_ratio(boxes: Tensor) -> Tensor:
    return width(boxes[:, HEART]) / width(thorax_box(boxes)).clamp(min=0.05)


def crop(images: Tensor, box: Tensor, rows: int, columns: int) -> Tensor:
    """Resamples each image's box. Two matrix products, since the box is upright."""

    def sampler(start: Tensor, end: Tensor, count: int, size: int) -> Tensor:
        steps = (torch.arange(count, device=box.device) + 0.5) / count
        centres = ((start + (end - start) * steps) * size - 0.5).clamp(0, size - 1)
        # A tent as wide as the step averages what plain bilinear sampling would skip.
        radius = ((end - start) * (size / count)).clamp(min=1).unsqueeze(2)
        distance = (centres.unsqueeze(2) - torch.arange(size, device=box.device).float()).abs()
        tent = F.relu(radius - distance)
        return (tent / tent.sum(2, keepdim=True)).unsqueeze(1)

    down = sampler(box[:, 1:2], box[:, 3:4], rows, int(images.shape[2]))
    across = sampler(box[:, 0:1], box[:, 2:3], columns, int(images.shape[3]))
    return down @ images @ across.transpose(2, 3)
