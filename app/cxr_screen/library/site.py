"""A site's own thresholds and baseline: the file that `validate --tune` writes, for CXR_SITE."""

from dataclasses import dataclass, field
from datetime import date
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from cxr_screen.errors import StartupError
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.results import Probability


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Baseline(_Strict):
    """What the site's results should look like, at its thresholds."""

    shares: dict[str, Probability]  # of each class
    patients: PositiveInt  # behind those shares


class Tuned(_Strict):
    threshold: Probability
    baseline: Baseline | None = None
    # How the threshold was chosen: a record for people.
    wanted: dict[str, float] = {}
    prevalence: Probability | None = None
    cross_validated: dict[str, Any] = {}


class SiteFile(_Strict):
    version: Literal[1]  # of this layout
    model_version: str
    fitted: date
    findings: dict[str, Tuned]


@dataclass(frozen=True)
class Site:
    """`Site()` is no site: the models' own thresholds hold."""

    name: str | None = None  # the file's name and a digest of what it says
    findings: dict[str, Tuned] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None, model_version: str) -> Self:
        if path is None:
            return cls()
        try:
            file = SiteFile.model_validate_json(path.read_text("utf-8-sig"))
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8")
            raise StartupError(f"CXR_SITE: {path} cannot be read: {cause}.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the file"
            raise StartupError(
                f"CXR_SITE: {path} is not a site file of this release ({place}: {fault['msg']})."
            ) from error
        if file.model_version != model_version:
            raise StartupError(
                f"CXR_SITE: {path} was fitted on models {file.model_version}, not on "
                f"{model_version}. Unset CXR_SITE, and run `cxr-screen validate --tune` again."
            )
        if unknown := file.findings.keys() - FINDINGS.keys():
            raise StartupError(f"CXR_SITE: {path} names no finding in `{min(unknown)}`.")
        digest = sha256(file.model_dump_json().encode()).hexdigest()[:12]
        return cls(f"{path.name}@{digest}", file.findings)

    def calibrated(self, name: str, section: dict[str, Any]) -> dict[str, Any]:
        """A finding's section of calibration.json, with the site's threshold if it has one."""
        tuned = self.findings.get(name)
        return section | {"threshold": tuned.threshold} if tuned else section
