"""timm's ImageNet encoders, and the layers that the networks built on them share."""

import timm
import torch
from torch import Tensor, nn


class _FullPrecisionConv(nn.Conv2d):
    """Strided and 5x5 depthwise layers have no quick bfloat16 gradient on a CPU."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.to(self.weight.dtype)).to(input.dtype)


def create_encoder(name: str, pretrained: bool, drop_path: float = 0) -> nn.Module:
    """Gives a map at each of the strides 2, 4, 8, 16 and 32."""
    encoder: nn.Module = timm.create_model(
        name, pretrained, features_only=True, in_chans=1, drop_path_rate=drop_path
    )
    for layer in encoder.modules():
        if not isinstance(layer, nn.Conv2d) or layer.groups == 1 or torch.cuda.is_available():
            continue
        if (layer.stride, layer.kernel_size) != ((1, 1), (3, 3)):
            layer.__class__ = _FullPrecisionConv
    return encoder


def convolution(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=padding, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class LayoutHead(nn.Module):
    """Numbers about the whole picture, from what its coarsest map holds and where."""

    def __init__(self, channels: int, cells: int, outputs: int, depth: int = 24) -> None:
        super().__init__()
        self.layout = convolution(channels, depth, 1)
        self.hidden = nn.Sequential(nn.Linear(channels + depth * cells, 192), nn.ReLU())
        self.outputs = nn.Linear(192, outputs)

    def forward(self, coarsest: Tensor) -> Tensor:
        hidden = self.hidden(
            torch.cat([coarsest.mean((2, 3)), self.layout(coarsest).flatten(1)], 1)
        )
        with torch.autocast(hidden.device.type, enabled=False):
            values: Tensor = self.outputs(hidden.float())
        return values
