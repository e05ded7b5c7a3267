"""The cardiomegaly CNN: ten convolutions, four poolings and three dense layers.

The five wide convolutions are held as low-rank factors. Each set of factors multiplies out
to one kernel of the paper's shape, so the network computes the paper's layers, in a small
fraction of the time. `paper_layers` does that multiplication.
"""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

PAPER_SIZE = 128
SERVED_SIZE = 64  # a quarter of the work


class _Spec(NamedTuple):
    filters: int
    kernel: int
    rank: int = 0
    pooled: bool = False


_LAYERS = (
    _Spec(128, 3, rank=8, pooled=True),
    _Spec(128, 3, rank=16),
    _Spec(256, 3, rank=16, pooled=True),
    _Spec(256, 3, rank=32),
    _Spec(32, 2, rank=32),
    _Spec(16, 1, pooled=True),
    _Spec(64, 1),
    _Spec(64, 1),
    _Spec(32, 1, pooled=True),
)


class _Convolution(nn.Module):
    """One unpadded convolution, trained with batch norm that folds away."""

    def __init__(self, inputs: int, filters: int, kernel: int, rank: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(inputs, rank, 1, bias=False) if rank else nn.Identity()
        self.core = nn.Conv2d(rank or inputs, rank or filters, kernel, bias=False)
        self.norm = nn.BatchNorm2d(rank or filters)
        self.expand = nn.Conv2d(rank, filters, 1) if rank else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.expand(self.norm(self.core(self.reduce(maps))))
        return result

    def multiplied_out(self) -> nn.Conv2d:
        core = fuse_conv_bn_eval(self.core, self.norm)
        if not isinstance(self.reduce, nn.Conv2d) or not isinstance(self.expand, nn.Conv2d):
            return core
        reduce, expand = self.reduce.weight[..., 0, 0], self.expand.weight[..., 0, 0]
        whole = nn.Conv2d(reduce.shape[1], expand.shape[0], core.kernel_size[0])
        whole.weight = nn.Parameter(torch.einsum("oa,abhw,bi->oihw", expand, core.weight, reduce))
        whole.bias = nn.Parameter(
            expand @ core.get_parameter("bias") + self.expand.get_parameter("bias")
        )
        return whole


class Cnn(nn.Module):
    def __init__(self, size: int = PAPER_SIZE) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(1, 128, 3, padding=1), nn.ReLU(inplace=True)]
        channels = 128
        for spec in _LAYERS:
            layers.append(_Convolution(channels, spec.filters, spec.kernel, spec.rank))
            # Pooling before the ReLU gives the same numbers from a quarter of the work.
            layers += [nn.MaxPool2d(2, ceil_mode=True)] * spec.pooled + [nn.ReLU(inplace=True)]
            channels, size = spec.filters, math.ceil((size - spec.kernel + 1) / (1 + spec.pooled))
        self.features = nn.Sequential(
            *layers,
            nn.Flatten(),
            *(nn.Linear(size * size * channels, 500), nn.ReLU(), nn.Dropout(0.3)),
            *(nn.Linear(500, 100), nn.ReLU(), nn.Dropout(0.3)),
        )
        self.classes = nn.Linear(100, 2)

    def forward(self, equalised: Tensor) -> Tensor:
        """The log-odds of the two-way softmax."""
        scores: Tensor = self.classes(self.features(equalised / 64 - 2))
        return scores[:, 1] - scores[:, 0]

    def paper_layers(self) -> nn.Sequential:
        """The same function as the paper's plain stack of layers."""
        layers = [
            layer.multiplied_out() if isinstance(layer, _Convolution) else copy.deepcopy(layer)
            for layer in self.features
        ]
        return nn.Sequential(*layers, copy.deepcopy(self.classes)).eval()
