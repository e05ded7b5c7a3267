"""Every error. Messages name the cause, and never quote the file's contents or name.

Error
├── StartupError
├── Refusal: the file or the request is at fault, so a retry gives the same
│   ├── UnreadableImage, UnsupportedFormat, TooLarge, NotFrontalChest, NeedsDicom, NoOutline
│   └── InvalidRequest, Unauthorized, UploadTimeout, ClientLeft
└── Fault: this software or its host is at fault, so a retry may pass
    └── InternalError, TimedOut, Overloaded, NoDestination, NotReady
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(kw_only=True, frozen=True)
class Problem:
    """An RFC 9457 problem reply."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


def name_faults(faults: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors in one sentence. Its own would echo the values that were sent."""

    def describe(fault: Mapping[str, Any]) -> str:
        names = [part for part in fault["loc"] if isinstance(part, str) and part != "query"]
        unknown = fault["type"] == "extra_forbidden"
        message = "no such option" if unknown else fault["msg"].removeprefix("Value error, ")
        return "".join(f"`{name[:40]}`: " for name in names[:1]) + message.rstrip(".")

    return "; ".join(map(describe, faults)) + "."


class Error(Exception):
    """The base of everything that this package raises. `code` is stable, and `status` is HTTP's."""

    status, code = 500, "internal_error"

    @property
    def problem(self) -> Problem:
        """The error as the service would report it."""
        title = self.code.replace("_", " ").capitalize()
        return Problem(title=title, status=self.status, code=self.code, detail=str(self))


class StartupError(Error):
    """The settings, the models folder or the device do not allow a start."""


class Refusal(Error):
    """The file or the request is at fault, so a retry gives the same."""


class Fault(Error):
    """This software or its host is at fault, so a retry may pass."""


class UnreadableImage(Refusal):
    """The file is missing, empty, cut off or damaged, or is a DICOM with no pixels."""

    status, code = 400, "unreadable_image"


class InvalidRequest(Refusal, ValueError):
    """An argument, a query or a form is wrong."""

    status, code = 400, "invalid_request"


class Unauthorized(Refusal):
    """No valid key was sent."""

    status, code = 401, "unauthorized"


class UploadTimeout(Refusal):
    """The upload was too slow."""

    status, code = 408, "upload_timeout"


class TooLarge(Refusal):
    """The file is past a stated limit."""

    status, code = 413, "too_large"


class UnsupportedFormat(Refusal):
    """The file is in no format that is read, or holds several frames."""

    status, code = 415, "unsupported_format"


class NotFrontalChest(Refusal):
    """The picture is not a frontal chest film."""

    status, code = 422, "not_frontal_chest"


class NeedsDicom(Refusal):
    """A DICOM result was asked of a file that has no patient or study for it to join."""

    status, code = 422, "needs_dicom"


class NoOutline(Refusal):
    """A DICOM Segmentation was asked for, but no organ could be outlined."""

    status, code = 422, "no_outline"


class ClientLeft(Refusal):
    """Nobody waits for the answer any more."""

    status, code = 499, "client_left"


class InternalError(Fault):
    """A bug, or a worker that crashed. The log has the place."""


class TimedOut(Fault):
    """A worker took longer than CXR_DECODE_TIMEOUT."""

    status, code = 503, "timed_out"


class Overloaded(Fault):
    """The service is full."""

    status, code = 503, "overloaded"


class NoDestination(Fault):
    """Results would have nowhere to go."""

    status, code = 503, "no_destination"


class NotReady(Fault):
    """The workers or the GPU keep failing."""

    status, code = 503, "not_ready"
