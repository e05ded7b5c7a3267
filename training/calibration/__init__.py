"""Fits calibration.json from the exported graphs' answers on `val`, which no network trains on."""

import json
from pathlib import Path

from cxr_screen.runtime.store import CALIBRATION, write_manifest
from training.calibration import anatomy, cardiomegaly, lungs
from training.calibration.answers import Answers


def calibrate(data: Path, models: Path) -> None:
    answers = Answers.of(data, models)
    limits = anatomy.fit(answers)
    answers = answers.judged_by(limits)
    sections = {
        "anatomy": limits,
        "cardiomegaly": cardiomegaly.fit(answers),
        "covid": lungs.fit_covid(answers),
        "effusion": lungs.fit_effusion(answers),
    }
    text = json.dumps({name: section.model_dump() for name, section in sections.items()}, indent=2)
    (models / CALIBRATION).write_text(text + "\n", newline="\n")
    write_manifest(models)
    print(text)
