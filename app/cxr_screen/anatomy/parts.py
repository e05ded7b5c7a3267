"""The parts of a chest that a film may fail to show, in the order of the segmenter's outputs."""

from typing import Literal, get_args

from cxr_screen.anatomy.values import Caveat

Part = Literal[
    "right_heart",
    "left_heart",
    "right_lung",
    "left_lung",
    "right_wall",
    "left_wall",
    "apices",
    "angles",
    "lower_chest",
]
PARTS: tuple[Part, ...] = get_args(Part)

HEART_BORDERS: frozenset[Part] = frozenset({"right_heart", "left_heart"})
LUNGS: frozenset[Part] = frozenset({"right_lung", "left_lung"})
WALLS: frozenset[Part] = frozenset({"right_wall", "left_wall"})


def _hidden(what: str) -> Caveat:
    return Caveat(code="border_hidden", message=what)


def _cut_off(what: str) -> Caveat:
    return Caveat(code="border_cut_off", message=f"{what} collimated off or out of frame")


# The gravest first. Each message is a clause.
CAUSES: dict[Part, Caveat] = {
    "right_lung": _hidden("the right lung is whited out"),
    "left_lung": _hidden("the left lung is whited out"),
    "right_wall": _cut_off("the right chest wall is"),
    "left_wall": _cut_off("the left chest wall is"),
    "lower_chest": _cut_off("the lower chest is"),
    "right_heart": _hidden("the right heart border is hidden by fluid or dense lung"),
    "left_heart": _hidden("the left heart border is hidden by fluid or dense lung"),
    "angles": _cut_off("the costophrenic angles are"),
    "apices": _cut_off("the upper lungs are"),
}
