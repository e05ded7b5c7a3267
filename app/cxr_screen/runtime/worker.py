"""A worker process: answers pickled calls until its parent closes the pipe.

The first call makes the worker's state, which every later call gets as its first argument.
"""

import gc
import os
import pickle
import signal
import sys
import warnings
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO

from cxr_screen.errors import Error
from cxr_screen.logs import place_of

_MIB = 1 << 20
_FULL_COLLECTION_EVERY = 1000


def _confine(memory_mib: int, *pipes: int) -> None:
    if sys.platform == "linux":
        import fcntl
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold the film
        with suppress(ValueError, OSError):  # a lower limit is already in force
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mib * _MIB,) * 2)
        with suppress(OSError):
            for pipe in pipes:
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _MIB)


def _attempt(function: Any, *arguments: object) -> tuple[str, Any]:
    try:
        return "returned", function(*arguments)
    except Error as error:
        return "raised", type(error)(str(error))  # without the traceback, which holds the file
    except Exception as error:
        return "failed", place_of(error)


def _send(answer: object, pipe: BinaryIO) -> None:
    pickle.dump(answer, pipe, protocol=5)
    pipe.flush()


def _serve(state: object, answers: BinaryIO) -> None:
    function, *arguments = pickle.load(sys.stdin.buffer)
    _send(_attempt(function, state, *arguments), answers)


def main() -> None:
    # A supervisor may signal every process; the parent still needs this one to finish its work.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # their registry would keep each quoted header value
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # some native decoders print to standard output
    _confine(int(sys.argv[1]), 0, answers.fileno())
    outcome, state = _attempt(*pickle.load(sys.stdin.buffer))
    _send((outcome, None if outcome == "returned" else state), answers)
    # Collecting between films, and only what each one made, frees its pixels at once and cheaply.
    gc.freeze()
    gc.disable()
    with suppress(EOFError):
        for served in count(1):
            _serve(state, answers)
            gc.collect(0 if served % _FULL_COLLECTION_EVERY else 2)


if __name__ == "__main__":
    main()
