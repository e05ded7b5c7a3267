"""Outlines the lungs and heart of an upright thorax, and says what it shows and what it hides."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cxr_screen.anatomy.parts import PARTS
from training.networks.encoder import LayoutHead, convolution, create_encoder
from training.networks.geometry import standardise
from training.networks.locator import CHEST_SIZE, MARGIN
from training.networks.narrowing import narrow

ENCODER = "mobilenetv3_large_100.ra_in1k"
# Grey chests need fewer channels in each block than ImageNet's thousand classes do.
_WIDTHS = {
    **{"1.0": 48, "1.1": 48, "2.0": 64, "2.1": 64, "2.2": 48},
    **{"3.0": 160, "3.1": 96, "3.2": 96, "3.3": 80},
    **{"4.0": 256, "4.1": 336, "5.0": 400, "5.1": 192, "5.2": 128},
}
MASK_SIZE = CHEST_SIZE // 2
CELLS = CHEST_SIZE // 32
SERVED_SIGNS = ("Cardiomegaly", "Effusion", "Opacity", "Covid")
# The others only give the encoder more to learn from.
SIGNS = (
    *(*SERVED_SIGNS, "Abnormal", "Atelectasis", "Consolidation"),
    *("Edema", "Infiltration", "Pneumonia", "Mass", "Pneumothorax", "Pleural_Thickening"),
)
_FEATURES = 16
_MASK_CHANNELS = 3 * 4  # three organs, each as a 2x2 block of the finer grid
_TYPICAL_LOG_ERROR = -4.3


class Traits(NamedTuple):
    ap: Tensor  # logit
    child: Tensor  # logit
    age: Tensor  # standardised; a second target that steadies `child`
    log_error: Tensor  # how far the CTR is likely to be from a drawn one
    mirrored: Tensor  # logit; a second opinion, after the locator's
    unseen: Tensor  # a logit for each of PARTS


class _Step(nn.Module):
    """One level of the feature pyramid."""

    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, outputs, 1, bias=False)
        self.skip = nn.Conv2d(skip, outputs, 1, bias=False)
        self.spread = nn.Conv2d(outputs, outputs, 3, padding=1, groups=outputs, bias=False)
        self.blend = convolution(outputs, outputs, 1)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        finer = F.interpolate(self.coarse(coarse), scale_factor=2.0, mode="bilinear")
        blended: Tensor = self.blend(self.spread(finer + self.skip(skip)))
        return blended


class Segmenter(nn.Module):
    def __init__(self, examples: Tensor | None = None) -> None:
        """Given example chests, it starts from the ImageNet channels that matter most for them."""
        super().__init__()
        self.encoder = create_encoder(ENCODER, examples is not None, drop_path=0.1).eval()
        with torch.no_grad():
            maps = None if examples is None else self.encode(examples.cpu())[0]
        for name, width in _WIDTHS.items():
            maps = narrow(self.encoder.get_submodule(f"blocks.{name}"), width, maps)
        # ImageNet's first edge filters serve as they are, and their gradients cost the most.
        for name in ("conv_stem", "bn1", "blocks.0", "blocks.1"):
            self.encoder.get_submodule(name).requires_grad_(False)
        self.context = nn.Sequential(convolution(960, 96, 1), convolution(96, 64, 3, 2))
        self.steps = nn.ModuleList([_Step(64, 112, 64), _Step(64, 40, 48), _Step(48, 24, 32)])
        self.refine = convolution(32, _FEATURES, 3)
        self.masks = nn.Conv2d(_FEATURES, _MASK_CHANNELS, 1)
        for values in self.masks.parameters():  # else it starts as stripes, which are slow to fade
            values.data = values.data[::4].repeat_interleave(4, 0)
        self.traits = LayoutHead(960, CELLS**2, 5 + len(PARTS), depth=16)
        self.signs = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(960, len(SIGNS), 1))

    def encode(self, chests: Tensor) -> list[Tensor]:
        # By the thorax alone, since the margin may be padding or a collimator's blade.
        steps = (torch.arange(CHEST_SIZE, device=chests.device) + 0.5) / CHEST_SIZE
        within = ((steps - 0.5).abs() < 0.45 / MARGIN).float()
        maps: list[Tensor] = self.encoder(
            standardise(chests, (within * within[:, None])[None, None])
        )
        return maps

    def outline(self, maps: list[Tensor]) -> Tensor:
        features = self.context(maps[-1])
        for step, skip in zip(self.steps, maps[-2:-5:-1], strict=True):
            features = step(features, skip)
        features = self.refine(features)
        with torch.autocast(features.device.type, enabled=False):
            # The gain lets edges sharpen early in a run.
            logits = F.pixel_shuffle(self.masks(features.float()), 2) * 4
        # Averaging down the columns stops one stray row from setting an organ's width.
        padded = torch.cat([logits[:, :, :1], logits, logits[:, :, -1:]], 2)
        return (padded[:, :, :-2] + logits + padded[:, :, 2:]) / 3

    def judge(self, maps: list[Tensor]) -> Traits:
        values = self.traits(maps[-1])
        ap, child, age, log_error, mirrored = values[:, :5].unbind(1)
        return Traits(ap, child, age, log_error + _TYPICAL_LOG_ERROR, mirrored, values[:, 5:])

    def sign_maps(self, maps: list[Tensor]) -> Tensor:
        """A map for each of SIGNS, whose mean is its logit."""
        signs: Tensor = self.signs(maps[-1])
        return signs.float()
