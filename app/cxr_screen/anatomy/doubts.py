"""The reasons for which a class is `indeterminate`."""

from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.values import Caveat

_ADULT_LIMITS_FROM = 12
_AT_THE_EDGE = 0.005
_LEAST_LUNG_BALANCE = 0.3
_WIDEST_HEART = 0.82  # any wider, and the outline has usually run into fluid or collapse


def is_child(anatomy: Anatomy) -> bool:
    return anatomy.age_years is not None and anatomy.age_years < _ADULT_LIMITS_FROM


def about_the_lungs(anatomy: Anatomy) -> Caveat | None:
    if is_child(anatomy):
        message = f"The patient is under {_ADULT_LIMITS_FROM}, and adult limits do not apply."
        return Caveat(code="child", message=message)
    if anatomy.measures.lung_balance < _LEAST_LUNG_BALANCE:
        return Caveat(code="border_hidden", message="Most of one lung is hidden or missing.")
    return None


def about_the_ctr(anatomy: Anatomy, most_blur: float) -> Caveat | None:
    if doubt := about_the_lungs(anatomy):
        return doubt
    found = anatomy.measures
    if min(found.thorax.left, 1 - found.thorax.right, 1 - found.heart_bottom) < _AT_THE_EDGE:
        return Caveat(
            code="border_cut_off", message="The chest wall or the heart runs off the film."
        )
    if found.blur > most_blur or found.ctr > _WIDEST_HEART:
        return Caveat(
            code="border_hidden", message="A border of the heart or of the chest is hidden."
        )
    return None
