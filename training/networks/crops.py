"""What each classifier is shown, cut from the upright chest by the segmenter's boxes."""

import torch
from torch import Tensor

from training.networks.geometry import (
    HEART,
    LEFT_LUNG,
    RIGHT_LUNG,
    crop,
    standardise,
    thorax_box,
    width,
)
from training.networks.gra import ROI_COLUMNS, ROI_ROWS
from training.networks.mi_cnn import MI_SIZE

_MARGIN = 0.016


def thorax_panel(boxes: Tensor) -> Tensor:
    """The box around both lungs and the heart."""
    thorax = thorax_box(boxes)
    return torch.cat([thorax[:, :2] - _MARGIN, thorax[:, 2:] + _MARGIN], 1).clamp(0, 1)


def thorax_crop(chests: Tensor, panel: Tensor, size: int) -> Tensor:
    """Standardised, with the top corners blanked: they hold side markers, and no anatomy of use."""
    steps = (torch.arange(size, device=chests.device) + 0.5) / size
    dome = ((steps - 0.5) / 0.5) ** 2 + ((0.5 - steps).clamp(min=0)[:, None] / 0.5) ** 2
    pixels = crop(chests, panel, size, size)
    keep = ((1.05 - dome) * 10).clamp(0, 1) + pixels * 0
    return standardise(pixels, keep) * keep


def as_grey_levels(standardised: Tensor) -> Tensor:
    return (standardised * 50 + 128).clamp(0, 255).round()


def lung_crops(chests: Tensor, logits: Tensor, boxes: Tensor, masked: bool = True) -> Tensor:
    """The two lungs side by side. Masked, nothing outside them is left."""
    pixels, covers = [], []
    for lung in (RIGHT_LUNG, LEFT_LUNG):
        box = boxes[:, lung]
        pixels.append(crop(chests, box, MI_SIZE, MI_SIZE // 2))
        covers.append(crop(logits[:, lung : lung + 1], box, MI_SIZE, MI_SIZE // 2))
    if not masked:
        return standardise(torch.cat(pixels, 3))
    cover = (torch.cat(covers, 3) / 2).clamp(0, 1)
    return standardise(torch.cat(pixels, 3), cover) * cover


def heart_roi(chests: Tensor, boxes: Tensor) -> Tensor:
    """A strip as wide as the thorax, centred on the heart's widest part, stretched to 0-1."""
    left, top, right, bottom = boxes[:, HEART].unbind(1)
    middle, reach, height = (left + right) / 2, width(thorax_box(boxes)) / 2, bottom - top
    box = torch.stack([middle - reach, top + 0.54 * height, middle + reach, top + 0.70 * height], 1)
    # A steep stretch leaves heart white and lung black, so the signal traces the heart's width.
    return (standardise(crop(chests, box, ROI_ROWS, ROI_COLUMNS)) * 3 + 1.7).clamp(0, 1)
