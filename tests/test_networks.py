"""The networks against independent readings of their papers. Only some need PyTorch."""

import math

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
from tests.forms import GREY, PLAIN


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
