"""Cardiomegaly and effusion, against radiologists and against NIH's text-mined labels."""

from collections.abc import Callable
from itertools import combinations, compress

import numpy as np
from scipy.special import expit, logit

from cxr_screen.imaging.framing import Pixels
from cxr_screen.validation import figures
from training.calibration.cardiomegaly import decision_from
from training.calibration.fitting import folds
from training.calibration.lungs import effusion_from
from training.data import Row, read_index
from training.evaluation.trial import Figures, Pairs, Reply, Trial, patients, share, text

# Fits on some films, and gives the others' probabilities and the threshold.
Refit = Callable[[Pairs, Pairs], tuple[Pixels, float]]


def definite(pairs: Pairs, finding: str) -> Pairs:
    return [pair for pair in pairs if pair[1][finding]["class"] != "indeterminate"]


def _members(reply: Reply) -> dict[str, float]:
    """`opinion_features`, read back from a reply."""
    result = reply["cardiomegaly"]
    models = result["models"]
    return {
        "ctr": result["ctr"]["value"],
        "gra": 1 - models["gra"]["scores"]["normal"],
        **{
            name: float(logit(np.clip(models[name]["probability"], 1e-4, 1 - 1e-4)))
            for name in ("cnn", "mi_cnn", "encoder")
        },
    }


def _refit_cardiomegaly(known: Pairs, held: Pairs) -> tuple[Pixels, float]:
    decision = decision_from([row for row, _ in known], [_members(reply) for _, reply in known])
    return expit(decision.logits([_members(reply) for _, reply in held])), decision.threshold


def _refit_effusion(known: Pairs, held: Pairs) -> tuple[Pixels, float]:
    def logits(pairs: Pairs) -> Pixels:
        return np.array([reply["effusion"]["models"]["mi_cnn"]["logit"] for _, reply in pairs])

    fitted = effusion_from([row for row, _ in known], logits(known))
    return expit([fitted.fusion.logit({"mi_cnn": x}) for x in logits(held)]), fitted.threshold


def _as_served(pairs: Pairs, finding: str) -> tuple[Pixels, Pixels]:
    results = [reply[finding] for _, reply in pairs]
    flagged = [result["class"] != "normal" for result in results]
    return np.array([result["probability"] for result in results]), np.array(flagged)


def _cross_validated(pairs: Pairs, refit: Refit) -> tuple[Pixels, Pixels]:
    scores, flagged = np.zeros(len(pairs)), np.zeros(len(pairs), bool)
    for held in folds([row for row, _ in pairs]):
        scores[held], threshold = refit(list(compress(pairs, ~held)), list(compress(pairs, held)))
        flagged[held] = scores[held] >= threshold
    return scores, flagged


def _is_positive(row: Row, finding: str) -> bool:
    return row[finding] == "1" or finding.title() in row.findings


def _accuracy(films: Pairs, finding: str, refit: Refit | None = None) -> Figures:
    pairs = definite(films, finding)
    truth, people = [_is_positive(row, finding) for row, _ in pairs], patients(pairs)
    scores, flagged = _cross_validated(pairs, refit) if refit else _as_served(pairs, finding)
    clear = [pair for pair in films if pair[0].unremarkable]

    def undecided(among: Pairs) -> str:
        return share([reply[finding]["class"] == "indeterminate" for _, reply in among], among)

    found: Figures = {
        "AUC": text(figures.auc(truth, scores, people)),
        "sensitivity": text(figures.sensitivity(truth, flagged, people)),
        "specificity": text(figures.specificity(truth, flagged, people)),
        "positives that are right": text(figures.ppv(truth, flagged, people)),
        "indeterminate": undecided(films),
        "indeterminate on unremarkable films": undecided(clear),
    }
    if finding == "cardiomegaly":
        members = [_members(reply) for _, reply in pairs]
        borderline = [reply[finding]["borderline"] for _, reply in pairs]
        found["borderline among positives"] = text(figures.share(borderline, people, flagged))
        found["members' AUC"] = {
            name: round(figures.auc(truth, [row[name] for row in members]).value or 0, 3)
            for name in members[0]
        }
    return found


def against_radiologists(trial: Trial) -> Figures:
    """The served calibration was fitted on these films, so it is fitted again in folds."""
    films = trial.screen([row for row in read_index(trial.data, "read", "val") if row.adult])
    refits = {"cardiomegaly": _refit_cardiomegaly, "effusion": _refit_effusion}
    return {finding: _accuracy(films, finding, refit) for finding, refit in refits.items()}


def _changed(trial: Trial, films: Pairs) -> str:
    """How often `/compare` calls two unremarkable films of one patient different."""
    pairs = [
        (first, second)
        for first, second in combinations([row for row, _ in films if row.unremarkable], 2)
        if first["patient"] == second["patient"]
    ]
    trends = [
        trial.client.post(
            "/compare", files={"prior": first.path.read_bytes(), "file": second.path.read_bytes()}
        ).json()["trend"]
        for first, second in pairs
    ]
    changed, comparable = (
        np.isin(trends, ["larger", "smaller"]),
        np.not_equal(trends, "not_comparable"),
    )
    return text(figures.share(changed, [first["patient"] for first, _ in pairs], comparable))


def against_reports(trial: Trial) -> Figures:
    films = trial.screen([row for row in trial.rows("nih") if row.adult])
    by_view = {view: [p for p in films if p[0]["view"] == view] for view in ("PA", "AP")}
    return {
        **{
            f"{finding}, {view}": _accuracy(pairs, finding)
            for finding in ("cardiomegaly", "effusion")
            for view, pairs in by_view.items()
        },
        "view from the image": share(
            [reply["cardiomegaly"]["view"]["value"] == row["view"] for row, reply in films], films
        ),
        "No Finding PA pairs called changed": _changed(trial, by_view["PA"]),
    }
