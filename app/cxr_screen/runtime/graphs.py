"""How the anatomy and each finding declare their graphs, and what running them gives."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Outputs = dict[str, Array]
Hardware = Literal["cpu", "cuda"]

TRUNK = ""  # among the branches' names, the graphs that they all follow


@dataclass(frozen=True)
class Graphs:
    """Files in the models folder, run in order. Each takes earlier ones' tensors by name."""

    names: tuple[str, ...] = ()
    internal: tuple[str, ...] = ()  # large tensors that only later graphs read: never returned
    tolerances: Mapping[str, float] = field(default_factory=dict)  # of CUDA, against the CPU


# The trunk and its branches. A branch sees the trunk's tensors, and no other branch's.
Plan = Mapping[str, Graphs]


class Pass(NamedTuple):
    """One working image's way through the graphs. On the CPU, a branch runs when asked for."""

    trunk: Outputs
    branch: Callable[[str], Outputs]


Runner = Callable[[Array, Collection[str]], Pass]  # of a working image, and the branches wanted
