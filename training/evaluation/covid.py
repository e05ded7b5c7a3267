"""The COVID-like class, and how often it fires on films that are not COVID-19."""

import numpy as np

from training.data import Row
from training.evaluation.trial import Figures, Trial, share
from training.scores import auc, with_interval


def measure(trial: Trial) -> Figures:
    def fires(rows: list[Row]) -> str:
        return share([reply["class"] == "covid_like" for _, reply in trial.screen("covid", rows)])

    rows, nih = trial.rows("covid"), [row for row in trial.rows("nih") if row.adult]
    sick = [
        row
        for row in (trial.left_out_rows("covid") if trial.left_out else rows)
        if row["label"] == "covid"
    ]
    labelled = sick + [row for row in rows if row["label"] == "normal"]
    pairs = trial.screen("covid", labelled)
    truth = np.array([row["label"] == "covid" for row, _ in pairs])
    classes = np.array([reply["class"] for _, reply in pairs])
    right = classes == np.where(truth, "covid_like", "normal")  # `indeterminate` counts as wrong
    clear = [row for row in nih if row["findings"] == "No Finding"]
    return {
        "refused": len(labelled) - len(pairs),
        "AUC": with_interval(auc, truth, [reply["probability"] for _, reply in pairs]),
        "accuracy": share(right),
        "sensitivity": share(right[truth]),
        "specificity": share(right[~truth]),
        "fires on other disease in `covid`": fires(
            [row for row in rows if row["label"] == "other"]
        ),
        "fires on NIH pneumonia or consolidation": fires(
            [row for row in nih if {"Pneumonia", "Consolidation"} & set(row["findings"].split("|"))]
        ),
        **{
            f"fires on No Finding, {view}": fires([row for row in clear if row["view"] == view])
            for view in ("PA", "AP")
        },
    }
