"""TorchXRayVision behind plain FastAPI. Its weights are random, which takes the same time."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import loky
import numpy as np
import torch
import torchxrayvision as xrv
import uvicorn
from fastapi import FastAPI, Request
from PIL import Image
from torchxrayvision.baseline_models.chestx_det.ptsemseg.pspnet import pspnet

app = FastAPI()
torch.set_num_threads(1)  # one film to a core gives the most throughput
threads = ThreadPoolExecutor(loky.cpu_count())
classifier = xrv.models.DenseNet(weights=None, num_classes=18).eval()
segmenter = pspnet(14).eval()  # what its PSPNet class wraps, without the download


@torch.inference_mode()
def predict(file: bytes, outline: bool) -> list[float]:
    pixels = xrv.datasets.normalize(np.asarray(Image.open(BytesIO(file)).convert("L")), 255)
    film = torch.from_numpy(pixels)[None, None]
    answer: list[float] = classifier(torch.nn.functional.interpolate(film, 224, mode="area"))[
        0
    ].tolist()
    if outline:
        masks = segmenter(
            torch.nn.functional.interpolate(film / 1024, 512, mode="area").repeat(1, 3, 1, 1)
        )
        answer += (masks[0] > 0).any(1).sum(1).tolist()
    return answer


@app.post("/predict")
async def route(request: Request, outline: bool) -> list[float]:
    return await asyncio.wrap_future(threads.submit(predict, await request.body(), outline))


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
