"""The COVID-like class, and how often it fires on films that are not COVID-19."""

from cxr_screen.validation import figures
from training.data import Row, read_index
from training.evaluation.classes import definite
from training.evaluation.trial import Figures, Trial, patients, share, text


def measure(trial: Trial) -> Figures:
    def fires(rows: list[Row]) -> str:
        pairs = definite(trial.screen(rows), "covid")
        return share([reply["covid"]["class"] == "covid_like" for _, reply in pairs], pairs)

    def separates(sick: list[Row], well: list[Row]) -> str:
        pairs = definite(trial.screen(sick + well), "covid")
        scores = [reply["covid"]["probability"] for _, reply in pairs]
        return text(figures.auc([row in sick for row, _ in pairs], scores, patients(pairs)))

    rows, nih = trial.rows("covid"), [row for row in trial.rows("nih") if row.adult]
    read = [row for row in read_index(trial.data, "read", "val") if row.adult]
    collection = trial.left_out_rows("covid") if trial.left_out else rows
    sick = [row for row in collection if row["label"] == "covid"]
    normal, read_normal = ([row for row in each if row.unremarkable] for each in (rows, read))
    return {
        "COVID-19 found": fires(sick),
        "indeterminate on COVID-19": share(
            [reply["covid"]["class"] == "indeterminate" for _, reply in trial.screen(sick)]
        ),
        "AUC across collections": separates(sick, normal),
        "AUC within one provider: radiologists' consolidation against their normal": separates(
            [row for row in read if row["consolidation"] == "1"], read_normal
        ),
        "fires on `covid`'s normal films": fires(normal),
        "fires on `covid`'s other disease": fires([r for r in rows if r["label"] == "other"]),
        "fires on radiologists' normal PA films": fires(read_normal),
        "fires on NIH pneumonia or consolidation": fires(
            [row for row in nih if {"Pneumonia", "Consolidation"} & row.findings]
        ),
        **{
            f"fires on No Finding, {view}": fires(
                [row for row in nih if row.unremarkable and row["view"] == view]
            )
            for view in ("PA", "AP")
        },
    }
