"""Runs a plan's graphs, passing tensors between them by name."""

from collections.abc import Callable, Collection

import numpy as np

from cxr_screen.runtime.graphs import TRUNK, Array, Hardware, Outputs, Pass, Plan
from cxr_screen.runtime.sessions import ort

Opener = Callable[[str], ort.InferenceSession]


class _Step:
    def __init__(self, session: ort.InferenceSession) -> None:
        self.session = session
        self.inputs = [argument.name for argument in session.get_inputs()]
        self.outputs = [argument.name for argument in session.get_outputs()]


def _steps(plan: Plan, open_graph: Opener) -> dict[str, list[_Step]]:
    return {part: [_Step(open_graph(name)) for name in plan[part].names] for part in plan}


class Chains:
    """Holds no state, so any number of threads can call it."""

    def __init__(self, plan: Plan, open_graph: Opener) -> None:
        self._plan, self._steps = plan, _steps(plan, open_graph)
        (image,) = self._steps[TRUNK][0].session.get_inputs()
        self._input: str = image.name
        self.image_size: int = image.shape[-1]

    def _run(self, part: str, given: Outputs) -> Outputs:
        made: Outputs = {}
        for step in self._steps[part]:
            known = given | made
            values = step.session.run(step.outputs, {name: known[name] for name in step.inputs})
            made.update(zip(step.outputs, values, strict=True))
        return made

    def _returned(self, part: str, made: Outputs) -> Outputs:
        return {name: v[0] for name, v in made.items() if name not in self._plan[part].internal}

    def __call__(self, pixels: Array, _: Collection[str] = ()) -> Pass:
        image = {self._input: pixels[None, None]}
        trunk = self._run(TRUNK, image)
        return Pass(
            self._returned(TRUNK, trunk),
            lambda part: self._returned(part, self._run(part, image | trunk)),
        )

    def examples(self, pixels: Array) -> dict[str, Outputs]:
        """Every tensor of every part, for its shape and type."""
        image = {self._input: pixels[None, None]}
        trunk = image | self._run(TRUNK, image)
        return {part: trunk if part == TRUNK else self._run(part, trunk) for part in self._plan}


class BoundChains:
    """Keeps every tensor on the device at a fixed address. One call at a time."""

    def __init__(
        self,
        plan: Plan,
        open_graph: Opener,
        hardware: Hardware,
        examples: dict[str, Outputs],
        batch: int,
    ) -> None:
        def allocate(example: Array) -> ort.OrtValue:
            empty = np.zeros((batch, *example.shape[1:]), example.dtype)
            return ort.OrtValue.ortvalue_from_numpy(empty, hardware)

        own = {part: {n: allocate(v) for n, v in examples[part].items()} for part in plan}
        self._tensors = own  # bindings do not keep their tensors alive
        self._returned: dict[str, list[str]] = {part: [] for part in plan}
        self._bound: dict[str, list[tuple[ort.InferenceSession, ort.IOBinding]]] = {}
        steps = _steps(plan, open_graph)
        self._image = own[TRUNK][steps[TRUNK][0].inputs[0]]
        for part in plan:
            known, self._bound[part] = own[TRUNK] | own[part], []
            for step in steps[part]:
                binding = step.session.io_binding()
                for name in step.inputs:
                    binding.bind_ortvalue_input(name, known[name])
                for name in step.outputs:
                    binding.bind_ortvalue_output(name, known[name])
                self._bound[part].append((step.session, binding))
                self._returned[part] += [n for n in step.outputs if n not in plan[part].internal]

    def __call__(self, films: Array, branches: Collection[str]) -> dict[str, Outputs]:
        self._image.update_inplace(films)
        parts = (TRUNK, *branches)
        for part in parts:
            for session, binding in self._bound[part]:
                binding.synchronize_inputs()
                session.run_with_iobinding(binding)
        return {
            part: {name: self._tensors[part][name].numpy().copy() for name in self._returned[part]}
            for part in parts
        }
