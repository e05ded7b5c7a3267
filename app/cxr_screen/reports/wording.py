"""What a person or a patient's record is told. Never "normal": nothing else was looked for."""

from typing import NamedTuple

from cxr_screen.screening.results import CardiomegalyResult, Result
from cxr_screen.settings import Task

SNOMED, PRIVATE_SCHEME = "SCT", "99CXRSCREEN"
TITLES: dict[Task, str] = {
    "cardiomegaly": "Cardiomegaly screening",
    "covid": "COVID-like pattern screening",
}


class Concept(NamedTuple):
    value: str
    scheme: str
    meaning: str


def _private(value: str, meaning: str) -> Concept:
    return Concept(value, PRIVATE_SCHEME, meaning)


CTR = _private("CTR", "Cardiothoracic ratio")
CTR_LOW = _private("CTR-LOW", "Cardiothoracic ratio, lower 90% limit")
CTR_HIGH = _private("CTR-HIGH", "Cardiothoracic ratio, upper 90% limit")
HEART_WIDTH = _private("HEART-WIDTH", "Transverse cardiac diameter")
THORAX_WIDTH = _private("THORAX-WIDTH", "Internal thoracic diameter")
PROBABILITY = _private("PROBABILITY", "Probability at even prior odds")
NOT_ANALYSED = _private("NOT-ANALYSED", "Not analysed")
_INDETERMINATE = _private("INDETERMINATE", "Indeterminate")
_CARDIOMEGALY = {
    "normal": _private("NO-CARDIOMEGALY", "No cardiomegaly"),
    "cardiomegaly": Concept("8186001", SNOMED, "Cardiomegaly"),
}
_COVID = {
    "normal": _private("NO-COVID-LIKE", "No COVID-like pattern"),
    "covid_like": _private("COVID-LIKE", "COVID-like pattern"),
}


def procedure(task: Task) -> Concept:
    return _private(task.upper(), TITLES[task])


def finding(result: Result) -> Concept:
    findings = _CARDIOMEGALY if isinstance(result, CardiomegalyResult) else _COVID
    return findings.get(result.class_, _INDETERMINATE)


def headline(result: Result) -> str:
    notes = []
    if isinstance(result, CardiomegalyResult):
        notes = [result.level or "", "borderline" * result.borderline]
    detail = ", ".join(filter(None, notes))
    return finding(result).meaning + (f" ({detail})" if detail else "")


def figures(result: Result) -> str:
    probability = f"Probability {result.probability:.2f}"
    if not isinstance(result, CardiomegalyResult):
        return probability
    low, high = result.ctr.interval
    ctr = f"CTR {result.ctr.value:.3f} (90% interval {low:.2f}-{high:.2f})"
    return f"{ctr}, {result.view.value} view. {probability}"


def conclusion(result: Result) -> str:
    caveats = [caveat.message for caveat in result.warnings]
    return " ".join(
        [
            f"{headline(result)}.",
            f"{figures(result)}.",
            *caveats,
            "Nothing else was looked for.",
            result.notice,
        ]
    )
