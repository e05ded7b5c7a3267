"""The exported modules. Each takes tensors by name from those before it, and names its own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cxr_screen.imaging.framing import WORKING_SIZE
from training.networks import crops
from training.networks.clahe import Clahe
from training.networks.cnn import SERVED_SIZE, Cnn
from training.networks.geometry import LEFT_LUNG, RIGHT_LUNG, organ_boxes
from training.networks.gra import Gra
from training.networks.locator import CHEST_SIZE, GLANCE_SIZE, Locator, placement, resample
from training.networks.mi_cnn import MI_SIZE, MiCnn
from training.networks.segmenter import MASK_SIZE, SERVED_SIGNS, SIGNS, Segmenter

Outputs = dict[str, Tensor]

_EDGE_REACH = 0.12  # of the image's width: how far from an edge doubt still counts against it


class LocatorGraph(Locator):
    def forward(self, film: Tensor) -> Outputs:
        pose = self.pose(F.avg_pool2d(film, WORKING_SIZE // GLANCE_SIZE))
        matrix = placement(pose)
        return {
            "chest": resample(film, matrix, CHEST_SIZE),
            "placement": matrix,
            "frontal": pose.frontal,
            "inverted": pose.inverted,
            "mirrored": pose.mirrored,
            "turns": pose.turns,
        }


class SegmenterGraph(Segmenter):
    def forward(self, chest: Tensor) -> Outputs:
        maps = self.encode(chest)
        logits, traits, signs = self.outline(maps), self.judge(maps), self.sign_maps(maps)
        boxes = organ_boxes(logits)
        cover = logits.sigmoid()
        return {
            "logits": logits,
            "boxes": boxes,
            "outlines": (logits * 16 + 128).clamp(0, 255).to(torch.uint8),
            "certainty": (cover * cover).flatten(2).sum(2) / (cover.flatten(2).sum(2) + 1),
            **_edges(cover, boxes),
            "ap": traits.ap,
            "child": traits.child,
            "chest_mirrored": traits.mirrored,
            "log_error": traits.log_error,
            "unseen": traits.unseen,
            **{f"{name.lower()}_map": signs[:, SIGNS.index(name)] for name in SERVED_SIGNS},
        }


def _edges(cover: Tensor, boxes: Tensor) -> Outputs:
    """For each organ's left and right edge: the height it is at, and how blurred it is."""
    positions = (torch.arange(MASK_SIZE, device=cover.device) + 0.5) / MASK_SIZE
    sides = torch.cat([boxes[..., :1], boxes[..., 2:3]], 2)
    distance = (positions - sides.unsqueeze(3)).abs()
    touching = (1 - distance * (MASK_SIZE / 1.5)).clamp(min=0) @ cover.transpose(2, 3)
    touching = touching * touching * touching + 1e-9
    profile = cover.amax(2, keepdim=True)
    doubt = profile * (1 - profile) * (distance < _EDGE_REACH).float()
    return {
        "edge_heights": (touching * positions).sum(3) / touching.sum(3),
        "edge_blur": doubt.sum(3) / MASK_SIZE,
    }


class GraGraph(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = Gra()

    def forward(self, chest: Tensor, boxes: Tensor) -> Outputs:
        return {"gra_scores": self.network(crops.heart_roi(chest, boxes))}


class CnnGraph(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.clahe = Clahe(SERVED_SIZE)
        self.network = Cnn(SERVED_SIZE)

    def prepare(self, chest: Tensor, boxes: Tensor) -> Tensor:
        thorax = crops.thorax_crop(chest, crops.thorax_panel(boxes), SERVED_SIZE)
        equalised: Tensor = self.clahe(crops.as_grey_levels(thorax))
        return equalised.to(self.network.classes.weight.dtype)

    def forward(self, chest: Tensor, boxes: Tensor) -> Outputs:
        return {"cnn_logit": self.network(self.prepare(chest, boxes)).float()}


class _MiCnnGraph(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = MiCnn(16)

    def attribute(self, image: Tensor, panels: list[Tensor]) -> Outputs:
        """`panels` are the boxes that lie side by side in the image."""
        logit, contributions, activation = self.network(image)
        return {
            "mi_logit": logit,
            "contributions": contributions,
            "activation": activation,
            "panels": torch.stack(panels, 1),
        }


class CardiomegalyMiCnnGraph(_MiCnnGraph):
    def forward(self, chest: Tensor, boxes: Tensor) -> Outputs:
        panel = crops.thorax_panel(boxes)
        return self.attribute(crops.thorax_crop(chest, panel, MI_SIZE), [panel])


class CovidGraph(_MiCnnGraph):
    def forward(self, chest: Tensor, logits: Tensor, boxes: Tensor) -> Outputs:
        panels = [boxes[:, RIGHT_LUNG], boxes[:, LEFT_LUNG]]
        return self.attribute(crops.lung_crops(chest, logits, boxes), panels)


GRAPHS: dict[str, type[nn.Module]] = {
    "locator": LocatorGraph,
    "segmenter": SegmenterGraph,
    "gra": GraGraph,
    "cnn": CnnGraph,
    "mi_cnn_cardiomegaly": CardiomegalyMiCnnGraph,
    "mi_cnn_covid": CovidGraph,
}
