"""The multi-input CNN, for 1, 2, 4 or 16 tiles."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MI_SIZE = 160
GRIDS = {1: (1, 1), 2: (1, 2), 4: (2, 2), 16: (4, 4)}
_STRIDE, _POOL, _FC1, _FC2 = 4, 5, 16, 32
_SLOPE = 0.1


class Attribution(NamedTuple):
    logit: Tensor
    contributions: Tensor  # one per tile, row by row; with the bias they add up to the logit
    activation: Tensor  # the strongest last-layer activation at each place


class _Section(nn.Module):
    """A 5x5 convolution, batch norm and leaky ReLU for every branch, as one grouped layer."""

    def __init__(self, branches: int, inputs: int, filters: int, stride: int) -> None:
        super().__init__()
        self.branches, self.stride = branches, stride
        # A branch's filters are a common set plus its own, so all learn from few films.
        self.common = nn.Parameter(torch.randn(filters, inputs, 5, 5) / (25 * inputs) ** 0.5)
        self.own = nn.Parameter(torch.zeros(branches * filters, inputs, 5, 5))
        self.norm = nn.BatchNorm2d(branches * filters)

    def forward(self, maps: Tensor) -> Tensor:
        weight = torch.cat([self.common] * self.branches) + 0.2 * self.own
        maps = F.conv2d(maps, weight, stride=self.stride, padding=2, groups=self.branches)
        return F.leaky_relu(self.norm(maps), _SLOPE, inplace=True)


class MiCnn(nn.Module):
    def __init__(self, inputs: int = 16) -> None:
        super().__init__()
        self.inputs = inputs
        self.rows, self.columns = GRIDS[inputs]
        self.sections = nn.Sequential(
            _Section(inputs, 1, 8, 1), _Section(inputs, 8, 16, 2), _Section(inputs, 16, 32, 2)
        )
        pooled = 32 * (MI_SIZE // _STRIDE // _POOL) ** 2
        self.fc1 = nn.Conv1d(pooled, inputs * _FC1, 1, groups=inputs)
        # Centred outputs make a contribution of zero mean "like the average training film".
        self.centre = nn.BatchNorm1d(inputs * _FC1, affine=False)
        self.fc2 = nn.Linear(inputs * _FC1, _FC2)
        self.fc3 = nn.Linear(_FC2, 2)

    def tile(self, images: Tensor) -> Tensor:
        height, width = MI_SIZE // self.rows, MI_SIZE // self.columns
        tiles = images.reshape(-1, self.rows, height, self.columns, width).transpose(2, 3)
        return tiles.reshape(-1, self.inputs, height, width)

    def bias(self) -> Tensor:
        scores: Tensor = self.fc3(self.fc2.bias)
        return scores[1] - scores[0]

    def forward(self, images: Tensor) -> Attribution:
        maps = self.sections(self.tile(images).contiguous(memory_format=torch.channels_last))
        pooled = F.dropout(F.max_pool2d(maps, _POOL).flatten(1), 0.1, self.training)
        fc1 = self.centre(F.leaky_relu(self.fc1(pooled.unsqueeze(2)), _SLOPE)).flatten(1)
        # FC2 and FC3 are linear, so their product splits the logit exactly.
        product = (self.fc3.weight[1:] - self.fc3.weight[:1]) @ self.fc2.weight
        weighted = F.dropout(fc1, 0.2, self.training) * product
        contributions = weighted.view(-1, self.inputs, _FC1).sum(2)

        side = MI_SIZE // _STRIDE
        shape = self.rows, self.columns, 32, side // self.rows, side // self.columns
        strongest = (
            maps.detach().reshape(-1, *shape).amax(3).transpose(2, 3).reshape(-1, side, side)
        )
        return Attribution(contributions.sum(1) + self.bias(), contributions, strongest)
