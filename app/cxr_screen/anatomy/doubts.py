"""The reasons for which a class is `indeterminate`."""

from collections.abc import Collection

from cxr_screen.anatomy.anatomy import ADULT_LIMITS_FROM, Anatomy
from cxr_screen.anatomy.parts import CAUSES, Part
from cxr_screen.anatomy.values import Caveat


def about_the_age(anatomy: Anatomy) -> Caveat | None:
    if not anatomy.is_child:
        return None
    known = anatomy.age_years is not None
    who = f"The patient is under {ADULT_LIMITS_FROM}" if known else "The film looks like a child's"
    return Caveat(code="child", message=f"{who}, and adult limits do not apply.")


def about_the_view(anatomy: Anatomy, needed: Collection[Part]) -> Caveat | None:
    """Names each needed part that cannot be seen, with its side and the cause."""
    causes = [
        cause for part, cause in CAUSES.items() if part in needed and anatomy.unseen[part] > 0
    ]
    if not causes:
        return None
    clauses = ", and ".join(cause.message for cause in causes)
    return Caveat(code=causes[0].code, message=f"{clauses.capitalize()}.")


def about(anatomy: Anatomy, needed: Collection[Part]) -> Caveat | None:
    return about_the_age(anatomy) or about_the_view(anatomy, needed)
