"""Every accuracy figure, measured through a running HTTP service."""

from pathlib import Path

import httpx

from benchmarks.processes import service
from training.evaluation import cardiomegaly, covid, ctr, guard, steadiness
from training.evaluation.trial import Figures, Trial

_PARTS = {
    "ctr": ctr.measure,
    "cardiomegaly": cardiomegaly.measure,
    "covid": covid.measure,
    "guard": guard.measure,
    "steadiness": steadiness.measure,
}


def evaluate(
    data: Path, models: Path, split: str, only: list[str] | None, left_out: str
) -> Figures:
    with (
        service(CXR_MODELS=models) as server,
        httpx.Client(base_url=server.url, timeout=120) as client,
    ):
        trial = Trial(client, data, split, left_out)
        version = client.get("/models").json()["model_version"]
        return {"model_version": version} | {name: _PARTS[name](trial) for name in only or _PARTS}
