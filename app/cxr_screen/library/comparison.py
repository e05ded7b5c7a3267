"""The change in the heart's size between two films of one patient."""

from collections.abc import Mapping
from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PrivateAttr

from cxr_screen import NOTICE
from cxr_screen.anatomy.values import Caveat, Frozen
from cxr_screen.errors import InvalidRequest
from cxr_screen.findings.cardiomegaly.result import CardiomegalyResult
from cxr_screen.findings.results import INDETERMINATE
from cxr_screen.imaging.film import View
from cxr_screen.library.screening import Screening

if TYPE_CHECKING:
    from PIL.Image import Image

Trend = Literal["larger", "smaller", "unchanged", "not_comparable"]
Reaches = Mapping[View, float]  # half the width of the interval of a change in CTR

_SUMMARIES: dict[Trend, str] = {
    "larger": "The heart is larger than on the prior film",
    "smaller": "The heart is smaller than on the prior film",
    "unchanged": "The heart's size differs no more than repeat films do",
}
_UNCHECKED = Caveat(
    code="patient_unchecked",
    message="A film has no Patient ID, so nothing shows that both are of one patient.",
)
_REVERSED = Caveat(
    code="prior_is_later",
    message="The film given as the prior has the later date, so the change runs back in time.",
)
_OTHER_SPACING = Caveat(
    code="spacing_differs",
    message="The films' pixel spacings are of different kinds, so their millimetres may differ "
    "by magnification alone.",
)


class Comparison(Frozen):
    """How the CTR has changed since a prior film. Every change is the current minus the prior."""

    trend: Trend = Field(description="`larger` or `smaller` only if `interval` excludes zero")
    change: float | None = Field(description="In the CTR; null if `not_comparable`")
    interval: tuple[float, float] | None = Field(
        description="`change`, give or take what repeat films of one patient differ by"
    )
    change_mm: float | None = Field(description="In the heart's width, where both have a spacing")
    summary: str = Field(description="One plain sentence")
    reason: str | None = Field(description="Why the films are `not_comparable`")
    warnings: tuple[Caveat, ...] = Field(description="About the pair; each result has its own")
    prior: CardiomegalyResult
    current: CardiomegalyResult
    notice: str = NOTICE

    _films: tuple[Screening, ...] = PrivateAttr(default=())

    @classmethod
    def of(cls, prior: Screening, current: Screening, reaches: Reaches) -> Self:
        """For doors: compares two films that were screened for cardiomegaly."""
        before, after = prior.findings["cardiomegaly"], current.findings["cardiomegaly"]
        ids = [(s.patient_id if (s := f.film.header.source) else "") for f in (prior, current)]
        if reason := _obstacle(before, after, ids, reaches):
            obstacle = Caveat(code="not_comparable", message=reason)
            fields = dict.fromkeys(["change", "interval", "change_mm"], None) | {
                "trend": "not_comparable",
                "summary": obstacle.explaining("The films cannot be compared"),
                "warnings": (),
            }
        else:
            fields = _change(before, after, reaches[after.view.value], all(ids))
        made = cls.model_validate(fields | {"reason": reason, "prior": before, "current": after})
        made._films = prior, current
        return made

    def report(self, format: str = "json") -> bytes:
        """The bytes that `POST /compare` gives for `json` or `overlay`."""
        if format == "json":
            return self.model_dump_json().encode()
        if format != "overlay":
            raise InvalidRequest("`format` must be one of json, overlay.")
        if not self._can_be_drawn:
            raise InvalidRequest("The films were compared with preview=False, so cannot be drawn.")
        from cxr_screen.reports import side_by_side

        prior, current = self._films
        notes = [self._figures, *(caveat.message for caveat in self.warnings)]
        return side_by_side.write(prior, current, self.summary, notes)

    def overlay(self) -> Image:
        """Both films with their lines, the prior on the left, as a Pillow image."""
        from PIL import Image

        return Image.open(BytesIO(self.report("overlay")))

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `POST /compare`."""
        return self.model_dump(mode="json")

    @property
    def _figures(self) -> str:
        if not self.interval:
            return ""
        low, high = self.interval
        width = "" if self.change_mm is None else f", heart {self.change_mm:+.0f} mm"
        return f"Change in CTR {self.change:+.3f} (interval {low:+.3f} to {high:+.3f}){width}."

    @property
    def _can_be_drawn(self) -> bool:
        return bool(self._films) and all(one.film.preview is not None for one in self._films)

    def __repr__(self) -> str:
        return f"Comparison(trend={self.trend!r}, change={self.change}, interval={self.interval})"

    def _repr_png_(self) -> bytes | None:
        return self.report("overlay") if self._can_be_drawn else None


def _obstacle(
    before: CardiomegalyResult, after: CardiomegalyResult, ids: list[str], reaches: Reaches
) -> str | None:
    if all(ids) and ids[0] != ids[1]:
        return "The films have different Patient IDs."
    for role, result in (("prior", before), ("current", after)):
        if result.class_ == INDETERMINATE:
            return result.warnings[0].explaining(f"The {role} film is indeterminate")
    if before.view.value != after.view.value:
        return (
            f"The prior film is {before.view.value} and the current one is {after.view.value}, "
            "and an AP film magnifies the heart."
        )
    if after.view.value not in reaches:
        return f"These models have no interval for repeat {after.view.value} films."
    return None


def _change(
    before: CardiomegalyResult, after: CardiomegalyResult, reach: float, one_patient: bool
) -> dict[str, Any]:
    change = round(after.ctr.value - before.ctr.value, 4)
    low, high = round(change - reach, 4), round(change + reach, 4)
    trend: Trend = "larger" if low > 0 else "smaller" if high < 0 else "unchanged"
    earlier, later = before.ctr.heart.mm, after.ctr.heart.mm
    change_mm = round(later - earlier, 1) if earlier and later else None
    dates = [result.source.study_date if result.source else None for result in (before, after)]
    reversed_ = bool(dates[0] and dates[1] and dates[0] > dates[1])
    applying = {
        _UNCHECKED: not one_patient,
        _REVERSED: reversed_,
        _OTHER_SPACING: change_mm is not None and before.ctr.spacing != after.ctr.spacing,
    }
    words = _SUMMARIES[trend] + ", which has the later date" * (reversed_ and trend != "unchanged")
    return {
        "trend": trend,
        "change": change,
        "interval": (low, high),
        "change_mm": change_mm,
        "summary": f"{words}: the CTR went from {before.ctr.value:.3f} to {after.ctr.value:.3f}.",
        "warnings": tuple(caveat for caveat, applies in applying.items() if applies),
    }
