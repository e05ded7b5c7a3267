"""The words of a whole report."""

from collections.abc import Iterable, Sequence

from cxr_screen import NOTICE
from cxr_screen.anatomy.values import Concept
from cxr_screen.reports.statements import Statement

NOT_ANALYSED = Concept.private("NOT-ANALYSED", "Not analysed")
CLOSING = f"Nothing else was looked for. {NOTICE}"
_SEVERAL = Concept.private("SCREENING", "Chest X-ray screening")
_UNCORRECTED = "Millimetres are not corrected for magnification."
_LONGEST_DESCRIPTION = 64


def procedure(procedures: Iterable[Concept]) -> Concept:
    """Of a report that holds these."""
    first, *others = procedures
    return _SEVERAL if others else first


def caveats(statements: Sequence[Statement]) -> list[str]:
    messages = [caveat.message for each in statements for caveat in each.shown.result.warnings]
    messages += [_UNCORRECTED for each in statements if each.in_millimetres]
    said = " ".join(each.shown.result.summary for each in statements).lower()
    return [words for words in dict.fromkeys(messages) if words.lower() not in said]


def conclusion(statements: Sequence[Statement]) -> str:
    answers = (part for s in statements for part in (f"{s.headline}.", s.details, s.authorship))
    return " ".join(filter(None, [*answers, *caveats(statements), CLOSING]))


def fitted(choices: Sequence[str], by_user: bool = False) -> str:
    """The first that fits a series' description."""
    end = " (user's lines, research)" if by_user else " (research)"
    room = _LONGEST_DESCRIPTION - len(end)
    return next((words for words in choices if len(words) <= room), choices[-1][:room]) + end


def series_description(statements: Sequence[Statement]) -> str:
    """For triage from a study list: what is present comes first, and then what is undetermined."""
    present = [each.shown.answer.meaning for each in statements if each.shown.presence == "present"]
    unsure = sum(each.shown.presence == "undetermined" for each in statements)
    rest = [f"{unsure} indeterminate"] * bool(unsure)
    notable = [each for each in statements if each.shown.presence != "absent"] or statements
    notable = sorted(notable, key=lambda each: each.shown.presence != "present")
    choices = [", ".join(each.headline for each in notable)]
    if present or unsure:
        counted = [f"{len(present)} findings present"] * bool(present)
        choices += [", ".join([*present, *rest]), ", ".join([*counted, *rest])]
    elif len(statements) > 1:
        choices = [f"None of {len(statements)} findings"]
    return fitted(choices, any(each.unaided for each in statements))
