"""What a film's row says about it, as targets: 0 to 1, or NaN where it does not say."""

import csv
import math
from functools import cache
from pathlib import Path

from numpy import nan

from cxr_screen.anatomy.parts import HEART_BORDERS, LUNGS
from training.data import Row

_YOUNG_CHILD_YEARS = 3  # `children` are one to five years old
_SELDOM = 0.03
_PA_SOURCES = ("wingspan", "shenzhen", "montgomery")


def signs(row: Row) -> dict[str, float]:
    """Any sign left out is unknown."""
    if row.set == "effusion" and not row.unremarkable:
        return {"Effusion": 1, "Abnormal": 1}
    if row.set == "outlines":  # a quarter of these have tuberculosis, but none has COVID-19
        return {"Covid": 0} if row["source"] in _PA_SOURCES else {}
    if row.set == "covid" and not row.unremarkable:
        return {"Covid": 1} if row["label"] == "covid" else {}
    if row.set == "children":
        return {}
    named = ["Cardiomegaly", "Effusion", "Atelectasis", "Consolidation", "Edema", "Infiltration"]
    named += ["Pneumonia", "Mass", "Pneumothorax", "Pleural_Thickening"]
    only_infiltration = not row.findings & {"Consolidation", "Pneumonia", "Edema"}
    return {name: float(name in row.findings) for name in named} | {
        "Abnormal": float(not row.unremarkable),
        # Of the opacities, `Infiltration` is the one most often mined from a clear film's report.
        "Opacity": (0.7 if only_infiltration else 1)
        if row.opaque
        else 0
        if row.borders_clear
        else nan,
        "Covid": 0 if row.borders_clear else nan,
    }


def ap(row: Row) -> float:
    return 0 if row["source"] in _PA_SOURCES else {"PA": 0, "AP": 1}.get(row["view"], nan)


def years(row: Row) -> float:
    stated = float(row["age"] or nan)
    return _YOUNG_CHILD_YEARS if row.set == "children" else stated if stated < 100 else nan


@cache
def _sorted(name: str) -> dict[str, dict[str, float]]:
    """Model-labelled from contact sheets. Blank is arguable."""
    with Path(__file__).with_name(name).open(newline="") as file:
        rows = {row.pop("film"): row for row in csv.DictReader(file)}
    return {film: {key: float(v or nan) for key, v in row.items()} for film, row in rows.items()}


def child(row: Row) -> float:
    """One up to eight years, falling to zero at fourteen. Sets with no ages hold children too."""
    if math.isnan(age := years(row)):
        return _sorted("children.csv").get(row.key, {"child": 0})["child"]
    return min(max((14 - age) / 6, 0), 1)


def sorted_borders() -> dict[str, dict[str, float]]:
    """Which borders are hidden on the sickest `train` films."""
    return _sorted("hidden_borders.csv")


def hidden(row: Row) -> dict[str, float]:
    if row.key in sorted_borders() or row.borders_clear:
        return sorted_borders().get(row.key, {})
    often = row.set == "effusion" or row.findings & {"Effusion", "Consolidation", "Edema"}
    borders: dict[str, float] = dict.fromkeys(HEART_BORDERS, nan if often else _SELDOM)
    return borders | dict.fromkeys(LUNGS, nan if often else 0)
