"""What was found in one file, as far as validation needs it."""

from pydantic import BaseModel, ConfigDict, FiniteFloat

from cxr_screen.findings.results import Probability


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True)

    class_: str
    probability: Probability


class Outcome(BaseModel):
    """What is not known is empty."""

    model_config = ConfigDict(frozen=True)

    file: str
    error: str = ""  # its code
    answers: dict[str, Answer] = {}
    ctr: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None  # with its interval's ends
    model_version: str = ""
    site: str = ""

    instance: str = ""
    study: str = ""
    accession: str = ""
    view: str = ""
    # Only a film's header has these.
    patient: str = ""
    name: str = ""
    sex: str = ""
    age: float | None = None
    manufacturer: str = ""
