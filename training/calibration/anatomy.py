"""The guard's limits, and those beyond which a part is unseen or a film is a child's."""

import numpy as np
from numpy.typing import ArrayLike

from cxr_screen.anatomy import guard
from cxr_screen.anatomy.calibration import Calibration
from cxr_screen.anatomy.parts import PARTS
from training.calibration.answers import Answers

_REFUSED_SHARE = 0.002
_TAKEN_FOR_CHILDREN = 0.002  # even below even odds: adult limits would misjudge a missed child
# The most that each part may be unseen on. No limit is set below even odds.
_UNSEEN_ON_NORMAL_FILMS, _UNSEEN_ON_AP_FILMS = 0.004, 0.05


def fit(answers: Answers) -> Calibration:
    def above(values: ArrayLike, share: float) -> float:
        return round(float(np.quantile(np.asarray(values, float), 1 - share)), 2)

    outputs = [answer.anatomy.outputs for answer in answers.all]
    aged = [answer.anatomy.outputs for answer in answers.adults("read", "nih")]
    # By radiologists: a "No Finding" mined from a report may mean only "no change".
    normal = [a.anatomy.outputs for a in answers.adults("read") if a.row.unremarkable]
    ap = [a.anatomy.outputs for a in answers.adults("nih") if a.row["view"] == "AP"]
    frontal = float(np.quantile([o["frontal"] for o in outputs], _REFUSED_SHARE))
    return Calibration(
        least_frontal_logit=round(min(frontal, 1.5), 2),
        least_certainty=round(min(map(guard.certainty, outputs)) - 0.15, 3),
        child_above=above([o["child"] for o in aged], _TAKEN_FOR_CHILDREN),
        unseen_above={
            part: max(
                0,
                above([o["unseen"][index] for o in normal], _UNSEEN_ON_NORMAL_FILMS),
                above([o["unseen"][index] for o in ap], _UNSEEN_ON_AP_FILMS),
            )
            for index, part in enumerate(PARTS)
        },
    )
