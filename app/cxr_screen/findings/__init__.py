"""The findings. Any module here that defines `FINDING` is one, and nothing else names it."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from cxr_screen.errors import InvalidRequest
from cxr_screen.findings.finding import Finding

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]

FINDINGS: Mapping[str, Finding[Any, Any]] = {
    module.FINDING.name: module.FINDING for module in _MODULES if hasattr(module, "FINDING")
}


def named(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Checked names, once each and in the list's order. None or `all` means every finding."""
    given = ["all"] if names is None else [names] if isinstance(names, str) else names
    asked = {name.strip() for item in given for name in item.split(",")} - {""}
    if not asked or not asked <= {*FINDINGS, "all"}:
        raise InvalidRequest(f"Name one or more findings of {', '.join(FINDINGS)}, or `all`.")
    return tuple(name for name in FINDINGS if asked & {name, "all"})
