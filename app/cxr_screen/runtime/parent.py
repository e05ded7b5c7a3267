"""A worker's end of the pipes to its parent."""

import os
import pickle
import sys
from functools import cache
from typing import Any, BinaryIO


@cache
def outgoing() -> BinaryIO:
    """Takes standard output for itself, since some native decoders print there."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def send(message: object) -> None:
    pickle.dump(message, outgoing(), protocol=5)
    outgoing().flush()


def receive() -> Any:
    return pickle.load(sys.stdin.buffer)


def ask(*question: object) -> Any:
    """In the middle of a call: what its caller's `helper` gives for these arguments, or raises."""
    send(("asked", question))
    if isinstance(answer := receive(), Exception):
        raise answer
    return answer
