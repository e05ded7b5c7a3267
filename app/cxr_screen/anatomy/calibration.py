"""The section `anatomy` of calibration.json."""

from pydantic import BaseModel

from cxr_screen.anatomy.parts import Part


class Calibration(BaseModel):
    least_frontal_logit: float
    least_certainty: float
    child_above: float
    unseen_above: dict[Part, float]
