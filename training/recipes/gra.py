"""Chooses the gray-relational classifier's references from real films."""

import time

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from training.corpus import Case
from training.graphs import GraGraph
from training.loop import DEVICE, Run, save_weights
from training.networks.crops import heart_roi
from training.networks.gra import FeatureSignal, class_scores, classes_of
from training.recipes.batches import plain_batches

_ROUNDS = 30
_SWAPS_PER_ROUND = 400


def signals_and_ctr(cases: list[Case]) -> tuple[Tensor, Tensor]:
    signal = FeatureSignal().to(DEVICE)
    pairs = [
        (signal(heart_roi(batch.chests, batch.boxes)), batch.ctr) for batch in plain_batches(cases)
    ]
    return torch.cat([pair[0] for pair in pairs]), torch.cat([pair[1] for pair in pairs])


def choose_references(
    signals: Tensor, classes: Tensor, count: int, seed: int, seconds: float
) -> list[int]:
    """Swaps references one at a time, while the other films' classes grow more likely."""
    rng, deadline = np.random.default_rng(seed), time.monotonic() + seconds
    chosen = rng.choice(len(signals), count, replace=False).tolist()
    squared = torch.cdist(signals, signals) ** 2

    def loss(sums: Tensor) -> float:
        scores = sums / sums.sum(1, keepdim=True).clamp(min=1e-12)
        margin = 2 * (scores * classes).sum(1) - 1
        side = (2 * scores[:, 0] - 1) * (2 * classes[:, 0] - 1)
        return float((-8 * side).sigmoid().mean() + 0.3 * (-8 * margin).sigmoid().mean())

    for _ in tqdm(range(_ROUNDS), "choosing", mininterval=10):
        # Equation 9's spread barely changes with a swap, so it is renewed once a round.
        references = signals[chosen]
        spread = (signals - references.amin(0)).amax(1) - (signals - references.amax(0)).amin(1)
        grades = torch.exp(-0.5 * (squared / spread**2) ** 2).fill_diagonal_(0)
        sums = grades[chosen].T @ classes[chosen]
        best = loss(sums)
        for slot, new in rng.integers((count, len(signals)), size=(_SWAPS_PER_ROUND, 2)).tolist():
            old = chosen[slot]
            trial = sums + grades[new].outer(classes[new]) - grades[old].outer(classes[old])
            if new not in chosen and (value := loss(trial.clamp(min=0))) < best:
                chosen[slot], sums, best = new, trial, value
        if time.monotonic() > deadline:
            break
    return list(chosen)


@torch.no_grad()
def train(run: Run) -> None:
    corpus = run.open_corpus()

    def load(split: str) -> tuple[Tensor, Tensor]:
        signals, ctr = signals_and_ctr([c for c in corpus.cases(split, "nih") if c.trusted])
        return signals, classes_of(ctr)

    signals, classes = load("train")
    graph = GraGraph()
    gra = graph.network
    chosen = choose_references(signals, classes, len(gra.references), run.seed, run.minutes * 60)
    gra.references, gra.classes = signals[chosen], classes[chosen]
    run.folder.mkdir(parents=True, exist_ok=True)
    save_weights(graph, run.weights)

    held, held_classes = load("val")
    normal = class_scores(held, gra.references, gra.classes).argmax(1) == 0
    agreement = (normal == held_classes[:, 0]).float().mean()
    print(f"val agreement with the CTR's side of 0.50: {agreement:.3f}")
