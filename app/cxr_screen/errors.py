"""Every refusal. Messages name the cause, and never quote the file's contents or name."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class Problem:
    """An RFC 9457 problem reply."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str


class StartupError(Exception):
    """The service cannot start as configured."""


class Refusal(Exception):
    status = 500
    code = "internal_error"

    @property
    def problem(self) -> Problem:
        title = self.code.replace("_", " ").capitalize()
        return Problem(title=title, status=self.status, code=self.code, detail=str(self))


class UnreadableImage(Refusal):
    status, code = 400, "unreadable_image"


class InvalidRequest(Refusal):
    status, code = 400, "invalid_request"


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class UploadTimeout(Refusal):
    status, code = 408, "upload_timeout"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class UnsupportedFormat(Refusal):
    status, code = 415, "unsupported_format"


class NotFrontalChest(Refusal):
    status, code = 422, "not_frontal_chest"


class NeedsDicom(Refusal):
    status, code = 422, "needs_dicom"


class ClientLeft(Refusal):
    status, code = 499, "client_left"


class Overloaded(Refusal):
    status, code = 503, "overloaded"


class NoDestination(Refusal):
    status, code = 503, "no_destination"
