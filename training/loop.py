"""The training loop of every network: seeded, resumable and bounded by time."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from cxr_screen.imaging.framing import Pixels

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_CHECKPOINT_SECONDS = 150
_WARM_UP = 0.04


@dataclass(frozen=True)
class Run:
    data: Path
    folder: Path
    minutes: float
    seed: int = 0
    leave_out: str | None = None
    start_from: Path | None = None
    segmenter: Path = Path("models/segmenter.safetensors")

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"


def as_batch(images: Iterable[Pixels]) -> Tensor:
    """Stacks grey images as N x 1 x H x W, with bytes scaled to 0-1."""
    stack = torch.from_numpy(np.stack(list(images))).to(DEVICE).unsqueeze(1)
    return stack / 255 if stack.dtype == torch.uint8 else stack.float()


def as_tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32, device=DEVICE)


def save_weights(model: nn.Module, path: Path) -> None:
    state = model.state_dict()
    save_file(
        {k: (v.half() if v.is_floating_point() else v).contiguous() for k, v in state.items()}, path
    )


def load_weights(model: nn.Module, path: Path) -> None:
    model.load_state_dict(load_file(path))
    model.to(DEVICE).eval()


def _rate_factor(progress: float) -> float:
    return min(progress / _WARM_UP + 0.02, 1) * (0.01 + 0.495 * (1 + math.cos(math.pi * progress)))


def fit(
    run: Run,
    model: nn.Module,
    batch_loss: Callable[[Generator], Tensor],
    validate: Callable[[], str],
    rate: float,
    weight_decay: float = 0.02,
) -> None:
    """One cycle of AdamW spread over the run's minutes. A stopped run goes on where it was."""
    run.folder.mkdir(parents=True, exist_ok=True)
    checkpoint = run.folder / "checkpoint.pt"
    if run.start_from:
        load_weights(model, run.start_from)
    model.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 0.02  # batches are small and mixed, so statistics need a long memory
    optimiser = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.98), weight_decay=weight_decay)
    step, spent, budget = 0, 0.0, run.minutes * 60
    if checkpoint.exists():
        saved = torch.load(checkpoint, DEVICE)
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        step, spent = saved["step"], saved["spent"]

    with tqdm(total=round(budget), initial=int(spent), unit="s", mininterval=10) as bar:
        while spent < budget:
            model.train()
            losses, pause = [], min(spent + _CHECKPOINT_SECONDS, budget)
            while spent < pause:
                began = time.monotonic()
                optimiser.param_groups[0]["lr"] = rate * _rate_factor(spent / budget)
                loss = batch_loss(np.random.default_rng([run.seed, step]))
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 2.0)
                optimiser.step()
                losses.append(loss.item())
                step, spent = step + 1, spent + time.monotonic() - began
                bar.update(int(min(spent, budget)) - bar.n)
            state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "step": step, "spent": spent}, checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
            save_weights(model, run.weights)
            model.eval()
            with torch.no_grad():
                bar.write(f"step {step}: loss {np.mean(losses):.4f}, {validate()}")
    model.eval()
