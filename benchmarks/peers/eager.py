"""Our networks and reply as a team would first serve them: PyTorch behind plain FastAPI."""

import inspect
import sys
from collections.abc import Collection
from threading import Semaphore
from typing import Any

import loky
import torch
import uvicorn
from fastapi import FastAPI, UploadFile

from benchmarks.peers.pictures import decode
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.library.pipeline import PLAN, Pipeline
from cxr_screen.runtime.graphs import TRUNK, Array, Outputs, Pass
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS
from training.graphs import GRAPHS
from training.loop import load_weights

app, pipeline = FastAPI(), Pipeline(ModelStore(MODELS))
torch.set_num_threads(1)  # one film to a core gives the most throughput
cores = Semaphore(loky.cpu_count())
networks = {name: kind() for name, kind in GRAPHS.items()}
inputs = {name: list(inspect.signature(net.forward).parameters) for name, net in networks.items()}
for name, network in networks.items():
    load_weights(network, MODELS / f"{name}.safetensors")
    network.cpu()


def run_in_torch(pixels: Array, _: Collection[str]) -> Pass:
    tensors = {"film": torch.from_numpy(pixels)[None, None]}

    @torch.inference_mode()
    def part(name: str) -> Outputs:
        for graph in PLAN[name].names:
            tensors.update(networks[graph](*(tensors[key] for key in inputs[graph])))
        return {key: value[0].numpy() for key, value in tensors.items()}

    return Pass(part(TRUNK), part)


@app.post("/predict")
def predict(file: UploadFile) -> dict[str, Any]:
    with cores:
        screening = pipeline.assess(decode(file.file.read()), ("cardiomegaly",), Overrides())
    return screening.findings["cardiomegaly"].model_dump()


if __name__ == "__main__":
    pipeline.engine.run = run_in_torch
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
