"""The COVID-like class, from the lungs alone."""

from cxr_screen.imaging.film import Film
from cxr_screen.runtime.chains import Outputs
from cxr_screen.screening import doubts
from cxr_screen.screening.anatomy import Anatomy
from cxr_screen.screening.attribution import mi_cnn_answer, probability_of, regions
from cxr_screen.screening.calibration import Calibration
from cxr_screen.screening.results import CovidModels, CovidResult, LungRegion


def assess(film: Film, outputs: Outputs, calibration: Calibration, version: str) -> CovidResult:
    answer = mi_cnn_answer(outputs)
    probability = probability_of(calibration.covid.logit({"mi_cnn": answer.logit}))
    doubt = doubts.about_the_lungs(film.header, Anatomy.of(outputs))
    return CovidResult(
        class_="indeterminate" if doubt else "covid_like" if probability >= 0.5 else "normal",
        probability=probability,
        reason=doubt.message if doubt else None,
        models=CovidModels(mi_cnn=answer),
        regions=[
            LungRegion(**dict(region), lung="right" if index % 4 < 2 else "left")
            for index, region in enumerate(regions(film, outputs))
        ],
        warnings=[doubt] if doubt else [],
        model_version=version,
    )
