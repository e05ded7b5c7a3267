"""What every format tells of one finding. Never "normal": nothing else was looked for."""

from dataclasses import dataclass, replace

from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import SNOMED, Concept, Line
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Coded, Measurement, Presentation

PROBABILITY = Concept.private("PROBABILITY", "Probability at even prior odds")
STANDARD_PROBABILITY = Concept("122157", "DCM", "Probability")
METHODS = {
    "model": Concept("8359006", SNOMED, "Automated"),
    "user": Concept("87982008", SNOMED, "Manual"),
}
_PRESENCE = {
    "present": Concept("52101004", SNOMED, "Present"),
    "absent": Concept("272519000", SNOMED, "Absent"),
    "undetermined": Concept("373068000", SNOMED, "Undetermined"),
}
_UNCORRECTED = Coded(
    Concept.private("MAGNIFICATION", "Magnification"),
    Concept.private("UNCORRECTED", "Not corrected for magnification"),
)


def presence_of(subject: Concept, presence: str) -> Coded:
    return Coded(subject, _PRESENCE[presence])


def caption(taken: Measurement) -> str:
    """What is written by a line."""
    length = f" {taken.value:.0f} mm" * (taken.unit == "mm")
    return taken.label + length + " (user)" * (taken.source == "user")


def _rounded(probability: float) -> str:
    """Never to a certainty."""
    words = f"{probability:.2f}"
    return {"0.00": "below 0.01", "1.00": "above 0.99"}.get(words, words)


def _headline(shown: Presentation) -> str:
    detail = ", ".join(shown.qualifiers)
    about = f"{shown.subject.meaning}: " * (shown.presence == "undetermined")
    return about + shown.answer.meaning + (f" ({detail})" if detail else "")


def _as_the_models(taken: Measurement) -> Measurement:
    """Under a code of its own, so that no record holds two values of one concept."""
    code, _, meaning = taken.concept
    concept = Concept.private(f"MODEL-{code}", f"{meaning}, by the model")
    return replace(taken, concept=concept, limits=(), line=None)


@dataclass(frozen=True)
class Statement:
    shown: Presentation
    unaided: Presentation | None  # the model's own, where a user's lines changed it

    @property
    def headline(self) -> str:
        return _headline(self.shown)

    @property
    def probability(self) -> float | None:
        """None where the film could not be judged, since it rests on what could not be seen."""
        return None if self.shown.presence == "undetermined" else self.shown.result.probability

    @property
    def details(self) -> str:
        odds = "" if self.probability is None else f"Probability {_rounded(self.probability)}"
        figures = (f"{words}." for words in (self.shown.figures, odds) if words)
        return " ".join([self.shown.result.summary, *figures])

    @property
    def authorship(self) -> str:
        """Empty unless a user drew lines."""
        if not (own := self.unaided):
            return ""
        drawn = [m.label for m in self.shown.measurements if m.line and m.source == "user"]
        lines = f"the {' and '.join(drawn)} line" + "s" * (len(drawn) > 1) if drawn else "lines"
        figures = own.figures if own.measurements else "No measurement"
        return f"A user drew {lines}. The model's own result: {_headline(own)}. {figures}."

    @property
    def in_millimetres(self) -> bool:
        return any(taken.unit == "mm" for taken in self.shown.measurements)

    @property
    def codes(self) -> list[Coded]:
        presence = presence_of(self.shown.subject, self.shown.presence)
        return [presence, *self.shown.codes, *[_UNCORRECTED] * self.in_millimetres]

    @property
    def measurements(self) -> list[Measurement]:
        """With the model's own value of each that a user changed."""
        changed = {taken.concept for taken in self.shown.measurements if taken.source == "user"}
        own = self.unaided.measurements if self.unaided else ()
        beside = [_as_the_models(taken) for taken in own if taken.concept in changed]
        return [*self.shown.measurements, *beside]


def statements_of(assessment: Assessment) -> list[Statement]:
    unaided = replaced_by(assessment)
    own = {shown.name: shown for shown in unaided.presentations()} if unaided else {}
    return [
        Statement(
            shown, own[shown.name] if own and own[shown.name].result != shown.result else None
        )
        for shown in assessment.presentations()
    ]


def replaced_by(assessment: Assessment) -> Assessment | None:
    """What the same request gives without a user's lines, if they changed anything."""
    unaided = assessment.without_lines()
    return unaided if unaided and unaided.results != assessment.results else None


def masks_of(statements: list[Statement]) -> list[Mask]:
    return list({mask.name: mask for each in statements for mask in each.shown.masks}.values())


def lines_of(statements: list[Statement]) -> list[tuple[Line, Measurement]]:
    return [(m.line, m) for each in statements for m in each.shown.measurements if m.line]
