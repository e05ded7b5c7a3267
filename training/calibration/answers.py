"""What the service's own code makes of each `val` film, before any limit is applied."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from tqdm import tqdm

from cxr_screen.anatomy import examine
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.calibration import Calibration
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.anatomy.parts import PARTS
from cxr_screen.errors import NotFrontalChest
from cxr_screen.findings.finding import Evidence
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import PLAN
from cxr_screen.runtime.engine import Engine
from cxr_screen.runtime.graphs import Outputs
from cxr_screen.runtime.store import ModelStore
from training.data import Row, read_index

_SETS = ("read", "nih", "outlines", "covid", "children")
_NO_LIMITS = Calibration(
    least_frontal_logit=-math.inf,
    least_certainty=0,
    child_above=math.inf,
    unseen_above=dict.fromkeys(PARTS, 0),
)


class Answer(NamedTuple):
    row: Row
    anatomy: Anatomy
    outputs: dict[str, Outputs]

    def evidence(self, finding: str) -> Evidence:
        return Evidence(self.anatomy, self.outputs[finding], "")


@dataclass(frozen=True)
class Answers:
    all: list[Answer]

    @classmethod
    def of(cls, data: Path, models: Path) -> Self:
        engine, answers = Engine(ModelStore(models), PLAN), []
        rows = [row for name in _SETS for row in read_index(data, name, "val")]
        for row in tqdm(rows, "screening", mininterval=30):
            film = read_film(row.path.read_bytes())
            with suppress(NotFrontalChest):
                anatomy, found = examine.examine(film, engine.on_cpu, Overrides(), _NO_LIMITS)
                answers.append(Answer(row, anatomy, {n: found.branch(n) for n in engine.branches}))
        return cls(answers)

    def judged_by(self, limits: Calibration) -> Self:
        judged = [a._replace(anatomy=replace(a.anatomy, calibration=limits)) for a in self.all]
        return replace(self, all=judged)

    def adults(self, *sets: str) -> list[Answer]:
        return [a for a in self.all if a.row.set in (sets or _SETS) and a.row.adult]
