"""Every accuracy figure, measured through a running HTTP service."""

from pathlib import Path

import httpx

from benchmarks.processes import service
from training.evaluation import classes, covid, ctr, guard, steadiness, unseen
from training.evaluation.trial import Figures, Trial

PARTS = {
    "ctr": ctr.measure,
    "radiologists": classes.against_radiologists,
    "nih": classes.against_reports,
    "covid": covid.measure,
    "guard": guard.measure,
    "unseen": unseen.measure,
    "steadiness": steadiness.measure,
}


def evaluate(
    data: Path, models: Path, split: str, only: list[str] | None, left_out: list[str]
) -> Figures:
    with (
        service(CXR_MODELS=models) as server,
        httpx.Client(base_url=server.url, timeout=120) as client,
    ):
        trial = Trial(client, data, split, left_out)
        version = client.get("/models").json()["model_version"]
        return {"model_version": version} | {name: PARTS[name](trial) for name in only or PARTS}
