"""Runs graphs one after another, passing tensors between them by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from cxr_screen.runtime.sessions import Hardware

Array = NDArray[Any]
Outputs = dict[str, Array]

_INPUT = "film"
_INTERNAL = (_INPUT, "logits")  # large, and of use to later graphs only


class Chain:
    """Holds no state, so any number of threads can call it."""

    def __init__(self, sessions: Sequence[ort.InferenceSession]) -> None:
        self._steps = [
            (
                session,
                [i.name for i in session.get_inputs()],
                [o.name for o in session.get_outputs()],
            )
            for session in sessions
        ]

    def __call__(self, films: Array) -> Outputs:
        tensors = {_INPUT: films}
        for session, inputs, outputs in self._steps:
            values = session.run(outputs, {name: tensors[name] for name in inputs})
            tensors.update(zip(outputs, values, strict=True))
        return {name: value for name, value in tensors.items() if name not in _INTERNAL}


class BoundChain:
    """Keeps every tensor on the device at a fixed address. One call at a time."""

    def __init__(
        self,
        sessions: Sequence[ort.InferenceSession],
        hardware: Hardware,
        like: Outputs,
        batch: int,
    ) -> None:
        """`like` gives the shape and type of each tensor that is returned."""
        self._tensors: dict[str, ort.OrtValue] = {}
        self._returned = list(like)
        self._steps = []

        def tensor(argument: Any) -> ort.OrtValue:
            if (name := argument.name) not in self._tensors:
                shape, kind = (
                    (like[name].shape, like[name].dtype)
                    if name in like
                    else (argument.shape, np.float32)
                )
                empty = np.zeros((batch, *shape[1:]), kind)
                self._tensors[name] = ort.OrtValue.ortvalue_from_numpy(empty, hardware)
            return self._tensors[name]

        for session in sessions:
            binding = session.io_binding()
            for argument in session.get_inputs():
                binding.bind_ortvalue_input(argument.name, tensor(argument))
            for argument in session.get_outputs():
                binding.bind_ortvalue_output(argument.name, tensor(argument))
            self._steps.append((session, binding))

    def __call__(self, films: Array) -> Outputs:
        self._tensors[_INPUT].update_inplace(films)
        for session, binding in self._steps:
            binding.synchronize_inputs()
            session.run_with_iobinding(binding)
        return {name: self._tensors[name].numpy().copy() for name in self._returned}
