"""A decoder process: answers pickled calls until its parent closes the pipe."""

import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

import cxr_screen.imaging.reader  # noqa: F401  (loaded before the first film arrives)
from cxr_screen.errors import Refusal, UnreadableImage
from cxr_screen.imaging.limits import MIB

_MEMORY_LIMIT = 3072 * MIB


def _confine(*pipes: int) -> None:
    if sys.platform == "linux":
        import fcntl
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the film
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, _MEMORY_LIMIT))
            for pipe in pipes:
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)


def _answer(size: int, function: Any, *arguments: object) -> object:
    data = sys.stdin.buffer.read(size)
    try:
        return function(data, *arguments)
    except Refusal as refusal:
        return type(refusal)(str(refusal))  # without the traceback, which holds the file
    except Exception:
        return UnreadableImage("The file is damaged: its decoder could not read it.")


def main() -> None:
    # A supervisor may signal every process; the parent still needs this one to finish its work.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some native decoders print to standard output
    _confine(0, answers.fileno())
    with suppress(EOFError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers, protocol=5)
            answers.flush()


if __name__ == "__main__":
    main()
