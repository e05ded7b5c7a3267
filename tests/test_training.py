"""The training loop, its parts, and the one command that runs every step."""

import csv
import itertools
import os
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_screen import Screener
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS
from tests.forms import PLAIN


@pytest.fixture
def train(torch, tmp_path, monkeypatch):
    """Trains one weight, a second for each later step, and gives each step's draw and weight."""
    from training import loop

    ticks = itertools.count()
    monkeypatch.setattr(loop, "_clock", lambda: next(ticks))
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 1)

    def steps(stop_at=None, start_with=None, workers=0):
        model, seen, start = torch.nn.Linear(1, 1), [], None
        if start_with is not None:
            start = tmp_path / "start.safetensors"
            torch.nn.init.constant_(model.weight, start_with)
            loop.save_weights(model, start)
            model.reset_parameters()

        def loss(batch):
            seen.append((batch["drawn"].item(), model.weight.item()))
            if len(seen) == stop_at:
                raise KeyboardInterrupt
            return model(torch.ones(1, device=loop.DEVICE)).sum()

        run = loop.Run(tmp_path, tmp_path, minutes=0.1, start_from=start, workers=workers)
        with torch.enable_grad(), suppress(KeyboardInterrupt):
            loop.fit(run, model, lambda rng: [{"drawn": rng.random()}], loss, str, 0.1)
        return seen

    return steps


def test_a_stopped_run_resumes(train):
    first, rest = train(stop_at=4), train()
    assert (rest[0], len(rest)) == (first[3], 4)


def test_a_finished_run_starts_afresh(train):
    assert len(train()) == len(train()) == 7


def test_workers_give_the_same_batches(train):
    assert train(workers=2) == train()


def test_a_stale_checkpoint_does_not_override_the_starting_weights(train):
    train(stop_at=4, start_with=1)
    steps = train(start_with=7)
    assert (steps[0][1], len(steps)) == (7, 7)


def test_an_orthogonalised_matrix_has_even_singular_values(torch):
    from training.optimiser import orthogonalised

    @given(st.integers(0, 2**32 - 1), st.integers(8, 20), st.booleans())
    def check(seed, rows, tall):
        matrix = torch.tensor(np.random.default_rng(seed).normal(0, 30, (rows, 60)))
        matrix = matrix.T if tall else matrix
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        values = left.T @ orthogonalised(matrix) @ right.T
        assert torch.allclose(values, values.diag().diag(), atol=1e-6)
        assert 0.6 < values.diag().min() <= values.diag().max() < 1.25

    check()


def test_the_optimiser_fits_every_kind_of_weight_and_resumes(torch):
    from training.optimiser import Optimiser

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(8, 16, 3), torch.nn.Conv2d(16, 1, 1))
    images, before = torch.randn(4, 8, 4, 4), [p.clone() for p in model.parameters()]
    saved = None
    for _ in range(2):
        optimiser = Optimiser(model, 0)
        if saved:
            optimiser.load_state_dict(saved)
        for _ in range(60):
            with torch.enable_grad():
                (loss := (model(images) - 1).square().mean()).backward()
            optimiser.advance(0.003)
        saved = optimiser.state_dict()
    assert loss < 0.01
    assert not any(map(torch.equal, before, model.parameters(), strict=True))


@pytest.mark.parametrize("gated", [True, False])
def test_narrowing_drops_repeated_channels_and_keeps_the_answer(torch, gated):
    from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite

    from training.networks.narrowing import narrow

    torch.manual_seed(0)
    block = InvertedResidual(8, 12, exp_ratio=4, se_layer=SqueezeExcite if gated else None).eval()
    for layer in (block.conv_pw, block.conv_dw, block.se.conv_expand if gated else block.se):
        for values in layer.parameters():
            values[1::2] = values[::2]
    examples, others = torch.randn(2, 16, 8, 14, 14)
    expected = block(others)
    assert torch.equal(narrow(block, 16, examples), block(examples))
    assert block.conv_dw.weight.shape == (16, 1, 3, 3)
    assert (block(others) - expected).std() < 0.01 * expected.std()


def small_copy(data, folder):
    """A few films of each kind. The GRA needs 300 references, and calibration some pairs."""
    wanted = {("nih", "train"): 200, ("nih", "val"): 12, ("read", "val"): 10}
    for index in data.glob("*/index.csv"):
        name, groups = index.parent.name, {}
        for row in csv.DictReader(index.read_text().splitlines()):
            kind = map(row.get, ("source", "label", "kind", "view", "abnormal"))
            sick = row["split"] == "val" and (row.get("cardiomegaly"), row.get("effusion"))
            clear = row["split"] == "val" and row.get("findings") == "No Finding"
            groups.setdefault((row["split"], sick, clear, *kind), []).append(row)
        rows = [r for key, group in groups.items() for r in group[: wanted.get((name, key[0]), 2)]]
        shutil.copytree(index.parent, folder / name, copy_function=os.symlink)
        (copy := folder / name / "index.csv").unlink()
        with copy.open("w", newline="") as file:
            table = csv.DictWriter(file, rows[0])
            table.writeheader()
            table.writerows(rows)
    return folder


@pytest.mark.usefixtures("torch")
def test_a_corpus_hands_out_no_film_of_a_source_that_is_left_out(data, tmp_path):
    from training.corpus import Corpus

    def blank(films):
        return np.zeros_like(films), np.zeros(len(films), bool), np.zeros(len(films))

    def sources(*left_out):
        corpus = Corpus(small, tmp_path, left_out)
        return {case.row["source"] for split in ("train", "val") for case in corpus.cases(split)}

    small = small_copy(data, tmp_path / "data")
    Corpus(small, tmp_path).build(blank)
    assert sources() - sources("montgomery", "hannover") == {"montgomery", "hannover"}


@pytest.mark.usefixtures("torch")
def test_one_command_retrains_a_folder_that_the_service_can_use(data, tmp_path):
    models = shutil.copytree(MODELS, tmp_path / "models")
    folders = ["--data", small_copy(data, tmp_path / "data"), "--models", models]
    command = [sys.executable, "-m", "training", "all", "--scale", "0.0002", *folders]
    subprocess.run(
        [*command, "--runs", tmp_path / "runs"],
        check=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    shipped, retrained = (ModelStore(folder).checksums for folder in (MODELS, models))
    assert [name for name in shipped if shipped[name] == retrained[name]] == []
    with Screener(workers=1, models=models) as screener:
        assert 0.35 < screener.screen(PLAIN).findings["cardiomegaly"].ctr.value < 0.65
