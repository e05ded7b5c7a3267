"""The networks against independent readings of their papers. Only some need PyTorch."""

import math

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


def segmented():
    film = read_film(PLAIN).pixels[None, None]
    logits, boxes = open_session((MODELS / "segmenter.onnx").read_bytes(), "cpu").run(
        ["logits", "boxes"], {"film": film}
    )
    return {"film": film, "logits": logits, "boxes": boxes}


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
        None, {"film": tensors["film"], "boxes": tensors["boxes"]}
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
    assert sum(parameter.numel() for parameter in paper.parameters()) == 2_057_154
    del tensors["logits"]
    scores = paper(graph.prepare(*map(torch.tensor, tensors.values())) / 64 - 2)[0]
    served = open_session((MODELS / "cnn.onnx").read_bytes(), "cpu").run(None, tensors)[0]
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
    session, tensors = open_session((MODELS / "mi_cnn_covid.onnx").read_bytes(), "cpu"), segmented()
    before = session.run(["mi_logit"], tensors)[0]
    lungs = cv2.resize((tensors["logits"][0, :2].max(0) > 0).astype(np.uint8), (256, 256))
    tensors["film"][0, 0][cv2.dilate(lungs, np.ones((11, 11))) == 0] = 1
    assert session.run(["mi_logit"], tensors)[0] == pytest.approx(before, abs=1e-3)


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


def test_a_stopped_run_resumes(torch, tmp_path, monkeypatch):
    from training import loop

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 1e-9)
    draws = []

    def train(stop_at):
        model = torch.nn.Linear(1, 1)

        def batch_loss(rng):
            draws.append(rng.random())
            if len(draws) == stop_at:
                raise KeyboardInterrupt
            return model(torch.ones(1, device=loop.DEVICE)).sum()

        with torch.enable_grad(), pytest.raises(KeyboardInterrupt):
            loop.fit(loop.Run(tmp_path, tmp_path, minutes=5), model, batch_loss, str, 0.1)

    train(stop_at=4)
    train(stop_at=6)
    assert draws[4] == draws[3]
    assert len(set(draws)) == 5
