"""The class and its members, against NIH's labels, on adults."""

import numpy as np

from training.data import Row
from training.evaluation.trial import Figures, Reply, Trial, share
from training.scores import auc, with_interval


def _of_view(pairs: list[tuple[Row, Reply]]) -> Figures:
    truth, replies = [row.enlarged for row, _ in pairs], [reply for _, reply in pairs]
    scores = {
        "fused": [reply["probability"] for reply in replies],
        "CTR": [reply["ctr"]["value"] for reply in replies],
        "GRA": [1 - reply["models"]["gra"]["scores"]["normal"] for reply in replies],
        "CNN": [reply["models"]["cnn"]["probability"] for reply in replies],
        "MI-CNN": [reply["models"]["mi_cnn"]["probability"] for reply in replies],
    }
    decided = [
        (row, reply["class"] == "cardiomegaly")
        for row, reply in pairs
        if reply["class"] != "indeterminate"
    ]
    gra_enlarged = np.array([reply["models"]["gra"]["class"] != "normal" for reply in replies])
    return {
        **{f"AUC, {name}": with_interval(auc, truth, values) for name, values in scores.items()},
        "sensitivity": share([flagged for row, flagged in decided if row.enlarged]),
        "specificity": share([not flagged for row, flagged in decided if not row.enlarged]),
        "No Finding flagged": share(
            [flagged for row, flagged in decided if row["findings"] == "No Finding"]
        ),
        "GRA on the CTR's side of 0.50": share(gra_enlarged == (np.array(scores["CTR"]) > 0.5)),
    }


def measure(trial: Trial) -> Figures:
    rows = trial.rows("nih")
    by_view = {
        view: trial.screen(
            "cardiomegaly", [row for row in rows if row.adult and row["view"] == view], view=view
        )
        for view in ("PA", "AP")
    }
    unaided = trial.screen("cardiomegaly", rows)
    return {
        **{view: _of_view(pairs) for view, pairs in by_view.items()},
        "indeterminate": share(
            [r["class"] == "indeterminate" for pairs in by_view.values() for _, r in pairs]
        ),
        "view from the image, all ages": share(
            [reply["view"]["value"] == row["view"] for row, reply in unaided]
        ),
    }
