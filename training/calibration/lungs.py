"""The probabilities and thresholds of effusion and of the COVID-like pattern."""

import numpy as np
from scipy.special import expit

from cxr_screen.anatomy import doubts
from cxr_screen.findings import covid, effusion
from cxr_screen.findings.calibration import Calibration
from cxr_screen.imaging.framing import Pixels
from training.calibration.answers import Answers
from training.calibration.fitting import as_logistic, as_table, even_errors, platt, soft_label
from training.data import Row

# Not fitted: COVID-19 and normal films come from different hospitals, so a fit would reward the
# member that knows the hospital best.
_COVID_SHARES = {"mi_cnn": 0.2, "encoder": 0.35, "opacity": 0.45}
# Of unremarkable films, at most. `val` fixes the AP share to about 4 points, and 15% is too many.
_FLAGGED_SHARES = {"PA": 0.01, "AP": 0.10}


def effusion_from(rows: list[Row], logits: Pixels) -> Calibration:
    slope, intercept = platt(logits, np.array([soft_label(row, "effusion") for row in rows]))
    truth = np.array([row["effusion"] == "1" for row in rows])
    return Calibration(
        fusion=as_logistic(["mi_cnn"], np.array([slope]), intercept),
        threshold=even_errors(slope * logits + intercept, truth),
    )


def fit_effusion(answers: Answers) -> Calibration:
    read = [
        a for a in answers.adults("read") if not doubts.about(a.anatomy, effusion.FINDING.needs)
    ]
    return effusion_from(
        [a.row for a in read], np.array([a.anatomy.sign("effusion") for a in read])
    )


def fit_covid(answers: Answers) -> Calibration:
    kept = [
        answer
        for answer in answers.adults("read", "nih", "covid")
        if (answer.row.unremarkable or answer.row["label"] == "covid")
        and not doubts.about(answer.anatomy, covid.FINDING.needs)
    ]
    features = [covid.FINDING.features(answer.evidence("covid")) for answer in kept]
    shares = np.array([_COVID_SHARES[name] for name in features[0]])
    scores = as_table(features) @ shares
    slope, intercept = platt(scores, np.array([a.row["label"] == "covid" for a in kept], float))
    views = np.array([answer.row["view"] for answer in kept])
    cut = max(
        np.quantile(scores[views == view], 1 - most) for view, most in _FLAGGED_SHARES.items()
    )
    return Calibration(
        fusion=as_logistic(list(features[0]), slope * shares, intercept),
        threshold=round(float(expit(slope * cut + intercept)), 3),
    )
