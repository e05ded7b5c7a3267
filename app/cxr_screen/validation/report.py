"""The self-contained HTML report. It names no folder, patient ID or known patient's name."""

import re
from collections.abc import Callable
from datetime import date

from jinja2 import Environment, PackageLoader, StrictUndefined

from cxr_screen import NOTICE, __version__
from cxr_screen.findings import FINDINGS
from cxr_screen.validation import charts, tuning
from cxr_screen.validation.accuracy import ENOUGH
from cxr_screen.validation.figures import Figure
from cxr_screen.validation.labels import CTR
from cxr_screen.validation.matching import patient_of
from cxr_screen.validation.study import Mistake, Study

MARK = b'<meta name="generator" content="cxr-screen'

Draw = Callable[[Mistake], str | None]  # an overlay as a data URL


def _discreet(file: str, patient_name: str) -> str:
    """Exports name folders and files after patients."""
    shown = re.split(r"[/\\]", file)[-1]
    for word in sorted(re.findall(r"[^\W\d_]{2,}", patient_name), key=len, reverse=True):
        alone = rf"(?<![^\W\d_]){word}(?![^\W\d_])"  # two letters occur in any name by chance
        shown = re.sub(word if len(word) > 2 else alone, "…", shown, flags=re.IGNORECASE)
    return shown


def _percent(figure: Figure) -> Figure:
    if figure.value is None or figure.interval is None:
        return figure
    low, high = figure.interval
    return figure._replace(value=100 * figure.value, interval=(100 * low, 100 * high))


def render(study: Study, draw: Draw | None = None) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"discreet": _discreet, "percent": _percent}
    environment.globals |= {"enough": ENOUGH, "folds": tuning.FOLDS}
    sections = [
        {
            "name": name,
            "title": "Cardiothoracic ratio" if name == CTR else FINDINGS[name].present.meaning,
            "found": found,
            "charts": charts.of_ctr(study.cases(name), found)
            if name == CTR
            else charts.of_finding(study.cases(name), name, found),
            "worst": [(mistake, draw and draw(mistake)) for mistake in study.worst(name)],
        }
        for name, found in study.figures.items()
    ]
    page = environment.get_template("report.html").render(
        study=study,
        sections=sections,
        patients=len({patient_of(case.film) for case in study.matched.cases}),
        with_films=draw is not None,
        today=date.today(),
        version=__version__,
        notice=NOTICE,
    )
    return page.encode(errors="backslashreplace")
