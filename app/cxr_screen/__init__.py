"""Screens chest X-rays. Research software, not a cleared medical device.

>>> import cxr_screen
>>> screening = cxr_screen.screen("film.dcm")
>>> screening.findings["cardiomegaly"].ctr.value

Everything that it raises is a `cxr_screen.Error`; `cxr_screen.errors` draws the tree.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cxr_screen.errors import (
    Error,
    Fault,
    InternalError,
    InvalidRequest,
    NeedsDicom,
    NoOutline,
    NotFrontalChest,
    Refusal,
    StartupError,
    TimedOut,
    TooLarge,
    UnreadableImage,
    UnsupportedFormat,
)

__version__ = "0.1.0"

NAME = "cxr-screen"
NOTICE = "Research software, not a cleared medical device. Not for diagnosis."

__all__ = [
    "NOTICE",
    "Comparison",
    "Error",
    "Fault",
    "InternalError",
    "InvalidRequest",
    "NeedsDicom",
    "NoOutline",
    "NotFrontalChest",
    "Refusal",
    "Result",
    "Screener",
    "Screening",
    "StartupError",
    "TimedOut",
    "TooLarge",
    "UnreadableImage",
    "UnsupportedFormat",
    "__version__",
    "compare",
    "screen",
]

if TYPE_CHECKING:
    from cxr_screen.findings.results import Result
    from cxr_screen.library.comparison import Comparison
    from cxr_screen.library.screener import Screener, compare, screen
    from cxr_screen.library.screening import Screening
else:
    # Loaded on first use, so that `cxr-screen --help` does not wait for NumPy and OpenCV.
    _HOMES = {
        "Comparison": "library.comparison",
        "compare": "library.screener",
        "Result": "findings.results",
        "Screener": "library.screener",
        "screen": "library.screener",
        "Screening": "library.screening",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
