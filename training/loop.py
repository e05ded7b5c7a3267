"""The training loop of every network: seeded, resumable and bounded by time."""

import math
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from cxr_screen.imaging.framing import Pixels
from training.corpus import Corpus
from training.feeding import Draw, Tensors, batches
from training.optimiser import Optimiser

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"
BATCH_SCALE = 5 if ON_GPU else 1  # a GPU takes as long over a small batch as over a large one
_BFLOAT16 = ON_GPU or torch.cpu._is_avx512_bf16_supported()
# On a CPU the budget is core time, so that a busy machine trains as much as a quiet one.
_clock = time.monotonic if ON_GPU else time.process_time
_CHECKPOINT_SECONDS = 240
_WARM_UP = 0.04
_AVERAGED_SHARE = 0.04  # of the run


@dataclass(frozen=True)
class Run:
    data: Path
    folder: Path
    minutes: float
    seed: int = 0
    leave_out: tuple[str, ...] = ()
    start_from: Path | None = None
    models: Path = Path("models")
    corpus: Path = Path("runs/corpus")
    workers: int = 0  # processes that prepare batches

    def __post_init__(self) -> None:
        torch.manual_seed(self.seed)

    def open_corpus(self) -> Corpus:
        return Corpus(self.data, self.corpus, self.leave_out)

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.pt"

    @property
    def origin(self) -> str:
        """What a checkpoint must share with this run to be its earlier part."""
        start = sha256(self.start_from.read_bytes()).hexdigest() if self.start_from else None
        return str((self.seed, self.leave_out, start))

    def earlier_part(self) -> dict[str, Any] | None:
        """The state in which this same run was stopped, if it was."""
        saved = torch.load(self.checkpoint, DEVICE) if self.checkpoint.exists() else None
        return saved if saved and saved["origin"] == self.origin else None


def as_batch(images: Iterable[Pixels]) -> Tensor:
    """Stacks grey images as N x 1 x H x W, with bytes scaled to 0-1."""
    stack = torch.from_numpy(np.stack(list(images))).to(DEVICE).unsqueeze(1)
    return stack / 255 if stack.dtype == torch.uint8 else stack.float()


def as_tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32, device=DEVICE)


def reduced_precision() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=_BFLOAT16)


def known_loss(logits: Tensor, labels: Tensor, smoothing: float = 0.005) -> Tensor:
    """Binary cross-entropy, summed over labels and averaged over films. NaN is unknown."""
    targets = labels.nan_to_num() * (1 - 2 * smoothing) + smoothing
    losses = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (losses * labels.isfinite()).sum() / len(logits)


def twin_loss(answers: Tensor, twins: int) -> Tensor:
    """How far the last `twins` answers are from those just before them, which they must follow."""
    first, second = answers[-2 * twins :].float().split(twins)
    return nn.functional.smooth_l1_loss(second, first.detach(), beta=0.5)


def save_weights(model: nn.Module, path: Path) -> None:
    state = model.state_dict()
    save_file(
        {k: (v.half() if v.is_floating_point() else v).contiguous() for k, v in state.items()}, path
    )


def load_weights(model: nn.Module, path: Path) -> None:
    model.load_state_dict(load_file(path))
    model.to(DEVICE, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _rate_factor(progress: float) -> float:
    return min(progress / _WARM_UP + 0.02, 1) * (0.02 + 0.49 * (1 + math.cos(math.pi * progress)))


def _follow(averaged: nn.Module, model: nn.Module, share: float) -> None:
    old, new = (
        [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        for module in (averaged, model)
    )
    with torch.no_grad():
        torch._foreach_lerp_(old, new, share)


def fit[Model: nn.Module](
    run: Run,
    model: Model,
    draw: Draw,
    loss_of: Callable[[Tensors], Tensor],
    validate: Callable[[Model], str],
    rate: float,
    weight_decay: float = 0.05,
    most_steps: float = math.inf,
) -> int:
    """One cycle of the rate over the run's minutes, ending in a running average of the weights.

    A stopped run goes on where it was. A finished one leaves no checkpoint, so it starts afresh.
    Gives the number of steps.
    """
    run.folder.mkdir(parents=True, exist_ok=True)
    checkpoint, origin = run.checkpoint, run.origin
    if run.start_from:
        load_weights(model, run.start_from)
    model.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    averaged = deepcopy(model).eval()
    optimiser = Optimiser(model, weight_decay)
    kept: dict[str, Any] = {"model": model, "average": averaged, "optimiser": optimiser}
    step, spent, budget = 0, 0.0, run.minutes * 60
    if saved := run.earlier_part():
        for name, part in kept.items():
            part.load_state_dict(saved[name])
        step, spent = saved["step"], saved["spent"]
    fed = batches(draw, run.seed, step, run.workers, DEVICE)

    with tqdm(total=round(budget), initial=int(spent), unit="s", mininterval=30) as bar:
        while spent < budget:
            model.train()
            losses, pause = [], min(spent + _CHECKPOINT_SECONDS, budget)
            while spent < pause:
                began = _clock()
                loss = loss_of(next(fed))
                loss.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 2.0, foreach=True)
                optimiser.advance(rate * _rate_factor(spent / budget))
                losses.append(loss.item())
                # The first step loads kernels, which could use up a short run's warm-up.
                seconds = max(_clock() - began, budget / most_steps) if step else 0
                _follow(averaged, model, -math.expm1(-seconds / (_AVERAGED_SHARE * budget)))
                step, spent = step + 1, spent + seconds
                bar.update(int(min(spent, budget)) - bar.n)
            state = {name: part.state_dict() for name, part in kept.items()}
            unfinished = checkpoint.with_suffix(".new")
            torch.save({**state, "step": step, "spent": spent, "origin": origin}, unfinished)
            unfinished.replace(checkpoint)
            save_weights(averaged, run.weights)
            with torch.no_grad():
                bar.write(f"step {step}: loss {np.mean(losses):.4f}, {validate(averaged)}")
    checkpoint.unlink(missing_ok=True)
    model.load_state_dict(averaged.state_dict())
    model.eval()
    return step
