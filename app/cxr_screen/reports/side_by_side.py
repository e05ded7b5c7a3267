"""A prior film's overlay beside the current one's, under what the comparison found."""

import re
from collections.abc import Sequence

import numpy as np

from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports import overlay, png
from cxr_screen.reports.canvas import Row, band

_GAP = 8


def _captioned(role: str, assessment: Assessment) -> Pixels:
    picture, source = overlay.draw_rgb(assessment, "none"), assessment.film.header.source
    date = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", source.study_date if source else "")
    caption = f"{role}, {'-'.join(date.groups())}" if date else role
    return np.vstack([band([Row(caption, 22)], picture.shape[1]), picture])


def write(prior: Assessment, current: Assessment, summary: str, notes: Sequence[str]) -> bytes:
    """A PNG. It names no patient."""
    halves = _captioned("Prior", prior), _captioned("Current", current)
    height = max(len(half) for half in halves)
    left, right = (
        np.pad(half, ((0, height - len(half)), (0, gap), (0, 0)))
        for half, gap in zip(halves, (_GAP, 0), strict=True)
    )
    films = np.hstack([left, right])
    banner = band([Row(summary, 28), *(Row(note, 20) for note in notes)], films.shape[1])
    return png.encode(np.vstack([banner, films]))
