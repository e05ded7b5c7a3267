"""A worker process: answers pickled calls until its parent closes the pipe.

The first call makes the worker's state, which every later call gets as its first argument.
"""

import gc
import signal
import sys
import warnings
from contextlib import suppress
from itertools import count
from typing import Any

from cxr_screen.errors import Error
from cxr_screen.logs import place_of
from cxr_screen.runtime import parent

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


def _serve(state: object) -> None:
    function, *arguments = parent.receive()
    parent.send(_attempt(function, state, *arguments))


def main() -> None:
    # A supervisor may signal every process; the parent still needs this one to finish its work.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # their registry would keep each quoted header value
    _confine(int(sys.argv[1]), 0, parent.outgoing().fileno())
    outcome, state = _attempt(*parent.receive())
    parent.send((outcome, None if outcome == "returned" else state))
    # Collecting between films, and only what each one made, frees its pixels at once and cheaply.
    gc.freeze()
    gc.disable()
    with suppress(EOFError):
        for served in count(1):
            _serve(state)
            gc.collect(0 if served % _FULL_COLLECTION_EVERY else 2)


if __name__ == "__main__":
    main()
