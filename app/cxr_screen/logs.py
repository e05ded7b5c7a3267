"""JSON log lines that hold no patient data."""

import json
import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cxr_screen.errors import Error, InternalError

log = logging.getLogger("cxr-screen")
log.addHandler(logging.NullHandler())  # a library's caller chooses where its lines go


def place_of(error: BaseException) -> dict[str, Any]:
    """An exception's text may quote a header value, so only its type and place are kept."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return {"exception": type(error).__name__, "stack": stack}


@contextmanager
def our_fault() -> Iterator[None]:
    """Logs any error from outside the package's tree, and raises `InternalError` in its place."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        log.exception("screening failed")
        raise InternalError(f"Screening failed: {type(error).__name__}.") from error


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line |= place_of(record.exc_info[1])
        return json.dumps(line)


def configure_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    for logger in (log, logging.getLogger("uvicorn.error")):
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    # These libraries quote names, identifiers and URLs in their logs and warnings.
    for name in ("pydicom", "httpx", "pynetdicom", "python_multipart"):
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False
    warnings.simplefilter("ignore")
