"""Pleural effusion, from the segmenter's encoder, read in 16 regions whose parts add up."""

from dataclasses import replace
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from cxr_screen.anatomy.parts import LUNGS, WALLS
from cxr_screen.anatomy.values import SNOMED, Concept, Frozen
from cxr_screen.findings.attribution import GRID, MiCnnAnswer, mi_cnn_answer
from cxr_screen.findings.finding import Evidence
from cxr_screen.findings.lungs import LungFinding, LungResult

_ACTIVATION_SIZE = 40


class EffusionModels(Frozen):
    """Each model's own answer."""

    mi_cnn: MiCnnAnswer = Field(description="Here the 16 inputs share the segmenter's encoder")


class EffusionResult(LungResult):
    """Whether there is fluid round either lung."""

    class_: Literal["normal", "effusion", "indeterminate"] = Field(alias="class")
    models: EffusionModels


class Effusion(LungFinding[EffusionResult]):
    name = "effusion"
    title = "Pleural effusion screening"
    description = "Whether there is a pleural effusion, and the regions' contributions."
    result = EffusionResult
    positive = "effusion"
    present = Concept("60046008", SNOMED, "Pleural effusion")
    absent = Concept.private("NO-EFFUSION", "No pleural effusion")
    subject = "a pleural effusion"
    # A white-out may be fluid, but a collapsed or removed lung looks the same.
    needs = LUNGS | WALLS | {"angles", "lower_chest"}

    def attributed(self, evidence: Evidence) -> Evidence:
        cells = evidence.anatomy.outputs["effusion_map"]
        outputs = {
            "mi_logit": cells.mean(),
            "contributions": cv2.resize(cells, (GRID, GRID), interpolation=cv2.INTER_AREA).ravel()
            / GRID**2,
            "activation": cv2.resize(cells, (_ACTIVATION_SIZE,) * 2),
            "panels": np.array([[0.0, 0, 1, 1]]),
        }
        return replace(evidence, outputs=outputs)

    def features(self, evidence: Evidence) -> dict[str, float]:
        return {"mi_cnn": evidence.anatomy.sign("effusion")}

    def models(self, evidence: Evidence) -> EffusionModels:
        return EffusionModels(mi_cnn=mi_cnn_answer(evidence.outputs))


FINDING = Effusion()
