"""What a person or a patient's record is told. Never "normal": nothing else was looked for."""

from collections.abc import Iterable, Sequence

from cxr_screen import NOTICE
from cxr_screen.anatomy.values import Concept
from cxr_screen.findings.presentation import Measurement, Presentation

NOT_ANALYSED = Concept.private("NOT-ANALYSED", "Not analysed")
_PROBABILITY = Concept.private("PROBABILITY", "Probability at even prior odds")
_SEVERAL = Concept.private("SCREENING", "Chest X-ray screening")


def procedure(procedures: Iterable[Concept]) -> Concept:
    """Of a report that holds these."""
    first, *others = procedures
    return _SEVERAL if others else first


def probability(shown: Presentation) -> Measurement:
    return Measurement(_PROBABILITY, shown.result.probability, "1")


def headline(shown: Presentation, among_others: bool = False) -> str:
    detail = ", ".join(shown.qualifiers)
    about = f"{shown.subject.meaning}: " * (among_others and shown.presence == "undetermined")
    return about + shown.answer.meaning + (f" ({detail})" if detail else "")


def figures(shown: Presentation) -> str:
    return ". ".join(filter(None, [shown.figures, f"Probability {shown.result.probability:.2f}"]))


def caveats(findings: Sequence[Presentation]) -> list[str]:
    return list(dict.fromkeys(c.message for shown in findings for c in shown.result.warnings))


def conclusion(findings: Sequence[Presentation]) -> str:
    answers = (f"{headline(shown, len(findings) > 1)}. {figures(shown)}." for shown in findings)
    return " ".join([*answers, *caveats(findings), "Nothing else was looked for.", NOTICE])
