import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks.processes import COMMAND
from cxr_screen.errors import StartupError
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.batching import Batcher
from cxr_screen.runtime.engine import CudaMode
from cxr_screen.runtime.graphs import TRUNK
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS
from tests.conftest import eventually
from tests.stress.soak import different_films

KERNELS = json.loads((Path(__file__).parent / "cuda_kernels.json").read_text())


def test_bound_batches_equal_single_runs():
    """The CUDA path's binding and batching, with the CPU as the device."""
    engine = Pipeline(ModelStore(MODELS)).engine
    batcher = engine.batcher("cpu", CudaMode(half=False, capture=False))
    films = [read_film(file).pixels for file in different_films(40)]
    asked = [[engine.branches[n % len(engine.branches)]] for n in range(len(films))]
    with ThreadPoolExecutor(len(films)) as pool:
        batched = list(pool.map(batcher, films, asked))
    for film, (branch,), found in zip(films, asked, batched, strict=True):
        alone = engine.on_cpu(film)
        found, expected = (one.trunk | one.branch(branch) for one in (found, alone))
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            assert np.allclose(found[name], value, atol=1 if value.dtype == np.uint8 else 2e-3), (
                name
            )


def test_a_lone_film_goes_at_once_and_waiting_ones_share_a_batch():
    sizes, release = [], threading.Event()

    def chain(films, _):
        sizes.append(len(films))
        release.wait()
        return {TRUNK: {"value": films * 2}}

    with ThreadPoolExecutor(1) as device, ThreadPoolExecutor(6) as callers:
        batcher = Batcher({1: chain, 8: chain}, device)
        answers = [callers.submit(batcher, np.array([0]), ())]
        eventually(lambda: sizes)
        answers += [callers.submit(batcher, np.array([n]), ()) for n in range(1, 6)]
        eventually(lambda: batcher._waiting.qsize() == 5)
        release.set()
        assert [answer.result().trunk["value"].item() for answer in answers] == [0, 2, 4, 6, 8, 10]
    assert sizes == [1, 8]


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.onnx")), ids=lambda path: path.name)
def test_every_operator_has_a_cuda_kernel(path):
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    graph = model.graph
    assert [opset.version for opset in model.opset_import] == [KERNELS["opset"]]
    types = {
        v.name: v.type.tensor_type.elem_type
        for v in (*graph.input, *graph.value_info, *graph.output)
    }
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    # onnxruntime folds these at load, since the batch size is fixed by then.
    folded = {tensor.name for tensor in graph.initializer} | {""}
    needed = set()
    for node in graph.node:
        if node.op_type == "Shape" or folded.issuperset(node.input):
            folded.update(node.output)
        else:
            needed.add((node.op_type, onnx.TensorProto.DataType.Name(types[node.input[0]]).lower()))
    assert len(needed) > 10
    assert {
        (operator, kind)
        for operator, kind in needed
        if kind not in KERNELS["types"].get(operator, ())
    } == set()


def test_a_changed_model_file_stops_start_up(tmp_path):
    folder = shutil.copytree(MODELS, tmp_path / "models")
    with (folder / "gra.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(StartupError, match=r"gra\.onnx .* checksum"):
        ModelStore(folder)


def test_doctor():
    done = subprocess.run([*COMMAND, "doctor"], capture_output=True, text=True)
    assert done.returncode == 0
    for words in ("device: ", "segmenter: ", "ExecutionProvider", "from the CPU", "films/s"):
        assert words in done.stdout
