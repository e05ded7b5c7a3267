"""The statuses of C-STORE (DICOM PS3.4, B.2.3) and STOW-RS (PS3.18, I.2), sent and read."""

import os
import socket
import ssl
from enum import Enum, IntEnum
from typing import NamedTuple


class Status(IntEnum):
    SUCCESS = 0x0000
    NOT_AS_ITS_CLASS = 0xB007  # a warning: the instance was taken, but is no film that we can use
    OUT_OF_RESOURCES = 0xA700  # the only failure that a retry can cure
    PROCESSING_FAILURE = 0x0110
    CANNOT_UNDERSTAND = 0xC000
    WRONG_STUDY = 0xC409  # the standard leaves Cxxx to each implementation

    @property
    def failed(self) -> bool:
        return self not in (Status.SUCCESS, Status.NOT_AS_ITS_CLASS)


class Fate(Enum):
    STORED = "stored"
    RETRY = "not stored"
    UNSUPPORTED = "not taken"  # no object of its kind is
    REJECTED = "rejected"


class Verdict(NamedTuple):
    """What the destination did with one object."""

    fate: Fate
    reason: str = ""


STORED = Verdict(Fate.STORED)
_DUPLICATE = (0x0111, 45070)  # the second is Azure's
_UNSUPPORTED = (0x0122, 0xA800, 0xC122)  # A800 is DCMTK's
_INVALID_INSTANCE = 0x0117


def verdict_on_failure(code: int) -> Verdict:
    """Only a code that blames the object is final. 0110 is often a full disk or a busy database."""
    reason = f"status {code:04X}"
    if code in _DUPLICATE:
        return STORED
    if code in _UNSUPPORTED:
        return Verdict(Fate.UNSUPPORTED, reason)
    final = code == _INVALID_INSTANCE or code >> 8 == 0xA9 or code >> 12 == 0xC
    return Verdict(Fate.REJECTED if final else Fate.RETRY, reason)


class NoAnswer(Exception):
    """The destination could not be reached, broke off, or fell silent."""

    @classmethod
    def because(cls, error: BaseException) -> NoAnswer:
        """Names the root cause. Libraries' own messages may quote a URL with its password."""
        cause: BaseException | None = error
        while cause:
            match cause:
                case ssl.SSLCertVerificationError():
                    return cls(
                        f"its certificate is not trusted ({cause.verify_message}); "
                        "see CXR_RESULTS_CA_BUNDLE"
                    )
                case ssl.SSLError(reason=str(reason)):
                    return cls(f"TLS failed ({reason}); check the scheme and CXR_RESULTS_CERTFILE")
                case socket.gaierror():
                    return cls("its host name is not known")
                case TimeoutError():
                    return cls("it did not answer in time")
                case ConnectionResetError() | BrokenPipeError():
                    break
                case OSError(errno=int(number)) if not isinstance(cause, ssl.SSLError):
                    return cls(os.strerror(number).lower())
                case BaseExceptionGroup():
                    cause = cause.exceptions[0]
                case _:
                    cause = cause.__cause__ or cause.__context__
        return cls(
            "it broke off, or speaks another protocol; check the port, and whether it is TLS"
        )
