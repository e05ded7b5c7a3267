"""The networks against independent readings of their papers. Only some need PyTorch."""

import itertools
import math
from contextlib import suppress

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_screen.anatomy.measures import Measures
from cxr_screen.imaging.reader import read_film
from cxr_screen.runtime.sessions import open_session
from cxr_screen.settings import MODELS
from tests.conftest import library
from tests.forms import GREY, PLAIN


@pytest.fixture(scope="module")
def torch():
    module = library("torch")
    with module.no_grad():
        yield module


def trained(name):
    from training.graphs import GRAPHS
    from training.loop import load_weights

    graph = GRAPHS[name]()
    load_weights(graph, MODELS / f"{name}.safetensors")
    return graph.cpu()


def run(name, tensors):
    session = open_session((MODELS / f"{name}.onnx").read_bytes(), "cpu")
    values = session.run(None, {given.name: tensors[given.name] for given in session.get_inputs()})
    return dict(zip((output.name for output in session.get_outputs()), values, strict=True))


def segmented():
    tensors = {"film": read_film(PLAIN).pixels[None, None]}
    for name in ("locator", "segmenter"):
        tensors |= run(name, tensors)
    return tensors


def paper_gra(roi, references, classes):
    signal = roi.flatten(order="F").astype(float)  # equation 3
    for length, sigma in ((200, 100), (25, 12.5)):  # equation 4
        signal = np.convolve(signal, np.exp(-0.5 * ((np.arange(length) - 1) / sigma) ** 2))[:20_000]
    pooled = signal[199::200] / signal.max()  # equation 5
    differences = pooled - references
    distances = np.sqrt((differences**2).sum(1))  # equation 8
    variance = (differences.max() - differences.min()) ** 2  # equation 9
    grades = np.exp(-0.5 * (distances**2 / variance) ** 2)  # equation 7
    return grades @ classes / grades.sum()  # equation 10


@pytest.mark.parametrize("widening", [0, 0.1, 0.2])
def test_the_gra_graph_computes_the_papers_equations(widening):
    model = onnx.load(MODELS / "gra.onnx")
    held = {
        tuple(tensor.dims): onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer
    }
    # The ROI is the last value clipped before the convolutions' matrix products.
    first_concat = next(i for i, n in enumerate(model.graph.node) if "/signal/" in n.name)
    roi_name = [node for node in model.graph.node[:first_concat] if node.op_type == "Clip"][
        -1
    ].output[0]
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(roi_name))
    tensors = segmented()
    tensors["boxes"][0, 2, 2] += widening
    scores, roi = open_session(model.SerializeToString(), "cpu").run(
        None, {"chest": tensors["chest"], "boxes": tensors["boxes"]}
    )
    assert roi.shape == (1, 1, 100, 200)
    assert scores[0] == pytest.approx(paper_gra(roi[0, 0], held[300, 100], held[300, 3]), abs=1e-4)


def test_clahe_matches_opencv(torch):
    from training.networks.clahe import Clahe

    clahe, film = Clahe(128), cv2.resize(GREY, (128, 128))

    @given(st.integers(0, 2**32 - 1), st.floats(0, 1), st.integers(0, 120))
    def check(seed, contrast, noise):
        image = (
            (film * contrast + np.random.default_rng(seed).normal(40, noise, film.shape))
            .clip(0, 255)
            .astype(np.uint8)
        )
        ours = clahe(torch.tensor(image)[None, None].float())[0, 0].numpy()
        assert np.abs(ours - cv2.createCLAHE(2.0, (4, 4)).apply(image)).max() <= 1

    check()


def test_the_cnn_multiplies_out_to_the_papers_layers(torch):
    graph, tensors = trained("cnn"), segmented()
    paper = graph.network.paper_layers()
    kernels = [
        (layer.out_channels, layer.kernel_size[0])
        for layer in paper
        if isinstance(layer, torch.nn.Conv2d)
    ]
    assert kernels == [(128, 3)] * 3 + [(256, 3)] * 2 + [
        (32, 2),
        (16, 1),
        (64, 1),
        (64, 1),
        (32, 1),
    ]
    full_size = type(graph.network)().eval().paper_layers()
    assert sum(parameter.numel() for parameter in full_size.parameters()) == 2_057_154
    chest, boxes = (torch.tensor(tensors[name]) for name in ("chest", "boxes"))
    scores, served = (
        paper(graph.prepare(chest, boxes) / 64 - 2)[0],
        run("cnn", tensors)["cnn_logit"],
    )
    assert float(scores[1] - scores[0]) == pytest.approx(served[0], abs=0.02)


@pytest.mark.parametrize("inputs", [1, 2, 4, 16])
def test_each_branch_sees_only_its_tile(inputs, torch):
    from training.networks.mi_cnn import MiCnn

    torch.manual_seed(0)
    model, images = MiCnn(inputs).eval(), torch.randn(1, 1, 160, 160).repeat(2, 1, 1, 1)
    images[1, :, :20, -20:] += 5
    fc1 = []
    model.centre.register_forward_hook(lambda _, __, output: fc1.append(output.flatten(1)))
    logit, contributions, _ = model(images)
    changed = (contributions[0] - contributions[1]).abs() > 1e-6
    assert changed.nonzero().flatten().tolist() == [model.columns - 1]
    assert torch.allclose(model.fc3(model.fc2(fc1[0])).diff()[:, 0], logit, atol=1e-5)


def test_the_covid_graph_sees_nothing_outside_the_lungs():
    tensors = segmented()
    before = run("mi_cnn_covid", tensors)["mi_logit"]
    lungs = cv2.resize((tensors["logits"][0, :2].max(0) > 0).astype(np.uint8), (224, 224))
    tensors["chest"][0, 0][cv2.dilate(lungs, np.ones((11, 11))) == 0] = 1
    assert run("mi_cnn_covid", tensors)["mi_logit"] == pytest.approx(before, abs=1e-3)


def test_edges_are_sub_pixel_and_ignore_specks(torch):
    from training.networks.geometry import organ_boxes

    @given(st.floats(0.3, 0.7), st.floats(0.1, 0.2))
    def check(centre, radius):
        axis = (torch.arange(128) + 0.5) / 128
        logits = (radius - torch.hypot(axis - centre, axis[:, None] - 0.5)) * 200
        logits[64, 2] = logits[3, 120] = 9
        box = organ_boxes(logits[None, None])[0, 0].tolist()
        assert (
            math.dist(box, [centre - radius, 0.5 - radius, centre + radius, 0.5 + radius]) < 0.001
        )

    check()


@pytest.mark.usefixtures("torch")
def test_export_rebuilds_the_shipped_graphs_from_the_weights(data, tmp_path):
    from training.export import export

    for weights in MODELS.glob("*.safetensors"):
        (tmp_path / weights.name).symlink_to(weights)
    export(data, tmp_path)
    tensors = segmented()
    for shipped in MODELS.glob("*.onnx"):
        sessions = [
            open_session(path.read_bytes(), "cpu") for path in (shipped, tmp_path / shipped.name)
        ]
        inputs = {argument.name: tensors[argument.name] for argument in sessions[0].get_inputs()}
        assert np.allclose(*(session.run(None, inputs)[0] for session in sessions), atol=0.01)


def test_training_and_serving_share_one_ctr(torch):
    from training.networks.geometry import cardiothoracic_ratio

    outputs = {name: value[0] for name, value in segmented().items()}

    @given(st.lists(st.floats(0, 0.45), min_size=6, max_size=6))
    def check(insets):
        outputs["boxes"][:, 0], outputs["boxes"][:, 2] = insets[:3], np.subtract(1, insets[3:])
        trained_on = float(cardiothoracic_ratio(torch.tensor(outputs["boxes"])[None]))
        assert Measures.of(outputs).ctr == pytest.approx(trained_on, abs=1e-4)

    check()


@pytest.fixture
def train(torch, tmp_path, monkeypatch):
    """Trains one weight, a second a step, and gives each step's random draw and weight."""
    from training import loop

    ticks = itertools.count()
    monkeypatch.setattr(loop, "_clock", lambda: next(ticks))
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 1)

    def steps(stop_at=None, start_with=None):
        model, seen, start = torch.nn.Linear(1, 1), [], None
        if start_with is not None:
            start = tmp_path / "start.safetensors"
            torch.nn.init.constant_(model.weight, start_with)
            loop.save_weights(model, start)
            model.reset_parameters()

        def batch_loss(rng):
            seen.append((rng.random(), model.weight.item()))
            if len(seen) == stop_at:
                raise KeyboardInterrupt
            return model(torch.ones(1, device=loop.DEVICE)).sum()

        run = loop.Run(tmp_path, tmp_path, minutes=0.1, start_from=start)
        with torch.enable_grad(), suppress(KeyboardInterrupt):
            loop.fit(run, model, batch_loss, str, 0.1)
        return seen

    return steps


def test_a_stopped_run_resumes(train):
    first, rest = train(stop_at=4), train()
    assert (rest[0], len(rest)) == (first[3], 3)


def test_a_finished_run_starts_afresh(train):
    assert len(train()) == len(train()) == 6


def test_a_stale_checkpoint_does_not_override_the_starting_weights(train):
    train(stop_at=4, start_with=1)
    steps = train(start_with=7)
    assert (steps[0][1], len(steps)) == (7, 6)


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
    model = torch.nn.Sequential(torch.nn.Conv2d(8, 12, 3), torch.nn.Conv2d(12, 1, 1))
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
    assert not any(map(torch.equal, before, model.parameters()))


def test_narrowing_drops_repeated_channels_and_keeps_the_answer(torch):
    from timm.models._efficientnet_blocks import InvertedResidual, SqueezeExcite

    from training.networks.narrowing import narrow

    torch.manual_seed(0)
    block = InvertedResidual(8, 12, exp_ratio=4, se_layer=SqueezeExcite).eval()
    for layer in (block.conv_pw, block.conv_dw, block.se.conv_expand):
        for values in layer.parameters():
            values[1::2] = values[::2]
    examples, others = torch.randn(2, 16, 8, 14, 14)
    expected = block(others)
    narrow(block, 16, lambda: block(examples))
    assert block.conv_dw.weight.shape == (16, 1, 3, 3)
    assert (block(others) - expected).std() < 0.01 * expected.std()
