"""The reasons for which a class is `indeterminate`."""

from cxr_screen.imaging.film import Header
from cxr_screen.screening.anatomy import Anatomy
from cxr_screen.screening.results import Caveat

_ADULT_LIMITS_FROM = 12
_AT_THE_EDGE = 0.005
_LEAST_LUNG_BALANCE = 0.3
_WIDEST_HEART = 0.82  # any wider, and the outline has usually run into fluid or collapse


def is_child(header: Header) -> bool:
    return header.age_years is not None and header.age_years < _ADULT_LIMITS_FROM


def about_the_lungs(header: Header, anatomy: Anatomy) -> Caveat | None:
    if is_child(header):
        message = f"The patient is under {_ADULT_LIMITS_FROM}, and adult limits do not apply."
        return Caveat(code="child", message=message)
    if anatomy.lung_balance < _LEAST_LUNG_BALANCE:
        return Caveat(code="border_hidden", message="Most of one lung is hidden or missing.")
    return None


def about_the_ctr(header: Header, anatomy: Anatomy, most_blur: float) -> Caveat | None:
    if doubt := about_the_lungs(header, anatomy):
        return doubt
    if min(anatomy.thorax.left, 1 - anatomy.thorax.right, 1 - anatomy.heart_bottom) < _AT_THE_EDGE:
        return Caveat(
            code="border_cut_off", message="The chest wall or the heart runs off the film."
        )
    if anatomy.blur > most_blur or anatomy.ctr > _WIDEST_HEART:
        return Caveat(
            code="border_hidden", message="A border of the heart or of the chest is hidden."
        )
    return None
