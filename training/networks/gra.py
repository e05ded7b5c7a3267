"""The gray-relational classifier: equations 3 to 11 of its paper."""

import torch
from torch import Tensor, nn

ROI_ROWS, ROI_COLUMNS = 100, 200
FEATURES = 100
STRIDE = 200
WINDOWS = ((200, 100.0), (25, 12.5))  # length and sigma; the paper leaves sigma open
CLASS_LIMITS = (0.50, 0.60)  # CTR above which a reference is mild or moderate, then severe


def _band_matrix(length: int, sigma: float) -> Tensor:
    """Equation 4 for one block of the signal, given that block and the one before."""
    lag = torch.arange(STRIDE) + STRIDE - torch.arange(2 * STRIDE)[:, None]
    return torch.exp(-0.5 * ((lag - 1) / sigma) ** 2) * ((lag >= 0) & (lag < length))


class FeatureSignal(nn.Module):
    """Flattening by columns, both Gaussian convolutions, and pooling."""

    bands: Tensor

    def __init__(self) -> None:
        super().__init__()
        # As matrix products, the convolutions run many times faster than as one-channel layers.
        bands = torch.stack([_band_matrix(*window) for window in WINDOWS])
        self.register_buffer("bands", bands, persistent=False)

    def forward(self, rois: Tensor) -> Tensor:
        blocks = rois.transpose(2, 3).reshape(-1, FEATURES, STRIDE)
        for index, (length, _) in enumerate(WINDOWS):
            earlier = torch.cat([blocks[:, :1, -length:] * 0, blocks[:, :-1, -length:]], 1)
            blocks = torch.cat([earlier, blocks], 2) @ self.bands[index, STRIDE - length :]
        return blocks[..., -1] / blocks.flatten(1).amax(1, keepdim=True).clamp(min=1e-6)


def class_scores(signals: Tensor, references: Tensor, classes: Tensor) -> Tensor:
    """Equations 7 to 10. The largest score is equation 11's class, whenever that has one."""
    differences = signals.unsqueeze(1) - references
    flat = differences.flatten(1)
    spread = flat.amax(1, keepdim=True) - flat.amin(1, keepdim=True)
    ratio = (differences * differences).sum(2) / (spread * spread).clamp(min=1e-6)
    # A softmax is g(k) / sum(g), and cannot underflow to 0 / 0.
    return torch.softmax(-0.5 * ratio * ratio, 1) @ classes


def classes_of(ctr: Tensor) -> Tensor:
    """One-hot normal, mild or moderate, and severe."""
    return torch.eye(3, device=ctr.device)[(ctr > CLASS_LIMITS[0]).long() + (ctr > CLASS_LIMITS[1])]


class Gra(nn.Module):
    references: Tensor
    classes: Tensor

    def __init__(self, count: int = 300) -> None:
        super().__init__()
        self.signal = FeatureSignal()
        self.register_buffer("references", torch.zeros(count, FEATURES))
        self.register_buffer("classes", torch.zeros(count, 3))

    def forward(self, rois: Tensor) -> Tensor:
        return class_scores(self.signal(rois), self.references, self.classes)
