"""When a film was taken."""

import re
from contextlib import suppress
from datetime import datetime

from cxr_screen.imaging.elements import Elements

_OFFSET = re.compile("[+-](0[0-9]|1[0-4])[0-5][0-9]$")


def _valid(date: str, time: str) -> str:
    day = re.sub("[./-]", "", date)
    clock = re.match("([0-9]{2}){1,3}", time.replace(":", ""))
    if re.fullmatch("[0-9]{8}", day):
        for written in (day + clock[0].ljust(6, "0") if clock else day, day):
            with suppress(ValueError):
                datetime.fromisoformat(f"{day}T{written[8:] or '00'}")
                return written
    return ""


def time_taken(elements: Elements) -> tuple[str, str]:
    """YYYYMMDD with any HHMMSS, and the offset from UTC. Either may be empty."""
    both, zone = elements.code("AcquisitionDateTime"), elements.code("TimezoneOffsetFromUTC")
    own = _OFFSET.search(both[8:]) if (taken := _valid(both[:8], both[8:])) else None
    for event in ("Acquisition", "Content", "Study"):
        taken = taken or _valid(elements.code(f"{event}Date"), elements.code(f"{event}Time"))
    offset = own or _OFFSET.fullmatch(zone)
    return taken, offset[0] if offset else ""
