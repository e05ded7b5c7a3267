"""Fits calibration.json from the exported graphs' answers on films they never trained on."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from cxr_screen.imaging import reader
from cxr_screen.imaging.film import View
from cxr_screen.imaging.framing import Pixels
from cxr_screen.runtime.chains import Outputs
from cxr_screen.runtime.engine import Engine
from cxr_screen.runtime.store import ModelStore, write_manifest
from cxr_screen.screening import calibration, guard
from cxr_screen.screening.anatomy import Anatomy
from cxr_screen.screening.calibration import Calibration, Logistic, ViewScale
from cxr_screen.screening.cardiomegaly import fusion_features
from cxr_screen.settings import Task
from training.data import Row, read_index

_PA_LIMITS, _PA_ENLARGED_ABOVE = (0.42, 0.50, 0.55, 0.60), 0.58
_HIDDEN_SHARE = 0.01  # of adult films; cut-off borders bring the total nearer the 3% allowed
_FLAGGED_SHARE: dict[View, float] = {"PA": 0.12, "AP": 0.15}  # of "No Finding" films
_COVERAGE = 0.9
_RIDGE = 0.01


class Answer(NamedTuple):
    row: Row
    outputs: Outputs
    anatomy: Anatomy


def _answers(engine: Engine, task: Task, rows: Iterable[Row]) -> list[Answer]:
    answers = []
    for row in tqdm(list(rows), task, mininterval=10):
        outputs = engine.run(task, reader.read_film(row.path.read_bytes()).pixels)
        answers.append(Answer(row, outputs, Anatomy.of(outputs)))
    return answers


def _fit_logistic(
    features: list[dict[str, float]], truth: Pixels, groups: Pixels, ridge: float
) -> Logistic:
    """Both classes weigh the same in each group, and no member's weight may be negative."""
    names = list(features[0])
    table = np.array([[*row.values(), 1.0] for row in features])
    weights = np.array(
        [
            np.mean(groups == g) / 2 / np.sum((groups == g) & (truth == t))
            for g, t in zip(groups, truth, strict=True)
        ]
    )
    # The measurement is what travels between hospitals, so only the learned members are shrunk.
    shrunk = np.array([name not in ("ctr", "ap") for name in names] + [False])

    def loss(values: Pixels) -> float:
        margins = table @ values * np.where(truth, 1, -1)
        return float(weights @ np.logaddexp(0, -margins) + ridge * np.sum(values[shrunk] ** 2))

    bounds = [(None, None) if name == "ap" else (0, None) for name in names] + [(None, None)]
    *fitted, intercept = np.round(
        minimize(loss, np.zeros(len(bounds)), bounds=bounds).x, 4
    ).tolist()
    return Logistic(weights=dict(zip(names, fitted, strict=True)), intercept=intercept)


def _fit_views(nih: list[Answer]) -> tuple[Logistic, dict[View, ViewScale]]:
    views: list[View] = ["AP" if a.row["view"] == "AP" else "PA" for a in nih]
    features = [
        fusion_features(a.outputs, a.anatomy.ctr, view) for a, view in zip(nih, views, strict=True)
    ]
    fusion = _fit_logistic(
        features, np.array([a.row.enlarged for a in nih]), np.array(views), _RIDGE
    )
    probability = 1 / (1 + np.exp([-fusion.logit(row) for row in features]))
    ctr = np.array([a.anatomy.ctr for a in nih])
    clear = {
        v: np.array([a.row["findings"] == "No Finding" and a.row["view"] == v for a in nih])
        for v in _FLAGGED_SHARE
    }

    # AP limits are the PA ones, moved by how much larger unremarkable hearts measure on AP films.
    shifts = {
        "PA": 0.0,
        "AP": round(float(np.median(ctr[clear["AP"]]) - np.median(ctr[clear["PA"]])), 2),
    }
    scales = {}
    for view, share in _FLAGGED_SHARE.items():
        small, normal, mild, moderate = (round(limit + shifts[view], 2) for limit in _PA_LIMITS)
        enlarged = round(_PA_ENLARGED_ABOVE + shifts[view], 2)
        score = np.where(ctr <= normal, 0, np.where(ctr > enlarged, 1, probability))[clear[view]]
        threshold = round(float(np.quantile(score, 1 - share)), 3)
        scales[view] = ViewScale(
            band_limits=(small, normal, mild, moderate),
            enlarged_above=enlarged,
            threshold=threshold,
        )
    return fusion, scales


def _fit_interval(outlined: list[Answer]) -> tuple[float, float]:
    """Split-conformal scaling of a reach that grows with the edges' blur."""
    errors = np.array([abs(a.anatomy.ctr - float(a.row["ctr"])) for a in outlined])
    blur = np.array([a.anatomy.blur for a in outlined])
    floor = float(np.median(blur)) / 2
    level = min(_COVERAGE * (1 + 1 / len(errors)), 1)
    scale = float(np.quantile(errors / (floor + blur), level))
    return round(scale * floor, 5), round(scale, 4)


def calibrate(data: Path, models: Path) -> None:
    engine = Engine(ModelStore(models), "cpu")
    held = [
        row for row in read_index(data, "nih", "train", "val") if row.kept_for_fusion and row.adult
    ]
    nih = _answers(engine, "cardiomegaly", held)
    outlined = _answers(engine, "covid", read_index(data, "outlines", "val"))
    covid = _answers(engine, "covid", read_index(data, "covid", "val"))

    most_blur = float(np.quantile([a.anatomy.blur for a in nih], 1 - _HIDDEN_SHARE))
    fusion, views = _fit_views([a for a in nih if a.anatomy.blur <= most_blur])
    floor, per_blur = _fit_interval(outlined)
    labelled = [a for a in covid if a.row["label"] != "other"]
    features = [{"mi_cnn": float(a.outputs["mi_logit"])} for a in labelled]
    truth = np.array([a.row["label"] == "covid" for a in labelled])
    frontal = [a.outputs for a in nih + outlined + covid if a.row["split"] == "val"]

    fitted = Calibration(
        least_frontal_logit=round(
            min(float(np.quantile([o["frontal"] for o in frontal], 0.002)), 2), 2
        ),
        least_certainty=round(
            float(np.quantile([guard.certainty(o) for o in frontal], 0.001)) - 0.15, 3
        ),
        most_edge_blur=round(most_blur, 4),
        interval_floor=floor,
        interval_per_blur=per_blur,
        views=views,
        fusion=fusion,
        covid=_fit_logistic(features, truth, np.zeros(len(truth)), ridge=0),
    )
    text = fitted.model_dump_json(indent=2)
    (models / calibration.FILE).write_text(text + "\n", newline="\n")
    write_manifest(models)
    print(text)
