"""Rebuilds every ONNX graph from the weights in a models folder, and checks it against PyTorch."""

import copy
import inspect
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from cxr_screen.runtime.sessions import open_session
from cxr_screen.runtime.store import write_manifest
from training.data import read_film, read_index
from training.graphs import GRAPHS, CnnGraph, Outputs
from training.loop import as_batch, load_weights

OPSET = 17
_FILMS_CHECKED = 4
# Rounding to whole grey levels, in CLAHE and in `outlines`, can fall either way.
_TOLERANCES = {"outlines": 1.0, "cnn_logit": 0.02}
_TOLERANCE, _HALF_TOLERANCE = 2e-3, 0.05


def _to_onnx(graph: nn.Module, inputs: Outputs, outputs: list[str]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            graph,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in [*inputs, *outputs]},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter writes source paths into the file
        )
    model = onnx.load_from_string(file.getvalue())
    onnx.checker.check_model(model, full_check=True)
    return file.getvalue()


def _check(
    name: str, exported: bytes, inputs: Outputs, expected: Outputs, tolerance: float
) -> None:
    session = open_session(exported, "cpu", batch=_FILMS_CHECKED)
    found = session.run(list(expected), {key: value.numpy() for key, value in inputs.items()})
    gaps = {
        key: float(np.abs(value - expected[key].float().numpy()).max())
        for key, value in zip(expected, found, strict=True)
    }
    for key, gap in gaps.items():
        if not gap <= max(_TOLERANCES.get(key, 0), tolerance):
            raise SystemExit(f"{name}: `{key}` differs from PyTorch by {gap:.4f}")
    print(f"{name} agrees with PyTorch")


class _SpelledOutHardswish(nn.Module):
    """onnxruntime's table has no CUDA kernel for HardSwish, but has both of its parts."""

    def forward(self, values: Tensor) -> Tensor:
        return values * nn.functional.hardsigmoid(values)


def _spell_out_hardswish(graph: nn.Module) -> None:
    for name, module in list(graph.named_modules()):
        if isinstance(module, nn.Hardswish):
            graph.set_submodule(name, _SpelledOutHardswish())


def _halved(graph: CnnGraph) -> CnnGraph:
    """Only the CNN's layers: edges, crops and histograms need single precision."""
    halved = copy.deepcopy(graph)
    halved.network.half()
    return halved


@torch.no_grad()
def export(data: Path, models: Path) -> None:
    rows = read_index(data, "nih", "val")[:_FILMS_CHECKED]
    tensors: dict[str, Tensor] = {"film": as_batch(map(read_film, rows)).cpu()}
    for name, kind in GRAPHS.items():
        graph = kind()
        load_weights(graph, models / f"{name}.safetensors")
        graph.cpu()
        inputs = {key: tensors[key] for key in inspect.signature(graph.forward).parameters}
        outputs: Outputs = graph(**inputs)
        _spell_out_hardswish(graph)
        variants = {f"{name}.onnx": (graph, _TOLERANCE)}
        if isinstance(graph, CnnGraph):
            variants[f"{name}.half.onnx"] = _halved(graph), _HALF_TOLERANCE
        for file, (module, tolerance) in variants.items():
            exported = _to_onnx(module, inputs, list(outputs))
            _check(file, exported, inputs, outputs, tolerance)
            (models / file).write_bytes(exported)
        tensors |= outputs
    write_manifest(models)
