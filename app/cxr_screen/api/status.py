"""Probes, metrics, model versions and the upload page. None takes a film, so none needs a key."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from cxr_screen import NOTICE, __version__
from cxr_screen.api import problems
from cxr_screen.api.uploads import service_of
from cxr_screen.errors import NotReady
from cxr_screen.findings import FINDINGS
from cxr_screen.reports.formats import FORMATS
from cxr_screen.runtime.graphs import Hardware

WEB = Path(__file__).parents[1] / "web"
_POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'self'"

router = APIRouter(tags=["status"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class FindingInfo(BaseModel):
    name: str
    title: str
    positive: str = Field(description="The class that means that it is present")
    classes: dict[str, str] = Field(description="Each class, in the words to show a person")


class Models(BaseModel):
    version: str
    model_version: str
    site: str | None = Field(description="The CXR_SITE file in use, as NAME@DIGEST")
    device: Hardware
    files: dict[str, str] = Field(description="The SHA-256 of each model file")
    findings: list[FindingInfo]
    formats: dict[str, str] = Field(description="The media type of each format")
    notice: str


@router.get("/health/live", responses=problems.documented(NotReady))
async def live(request: Request) -> Health:
    """Fails once readiness has failed for two minutes."""
    await service_of(request).health.check_live()
    return Health()


@router.get("/health/ready", responses=problems.documented(NotReady))
async def ready(request: Request) -> Health:
    """The port opens only after warm-up. It fails while a worker or GPU fault persists."""
    await service_of(request).health.check_ready()
    return Health()


@router.get("/models")
async def models(request: Request) -> Models:
    screener = service_of(request).screener
    return Models(
        version=__version__,
        model_version=screener.model_version,
        site=screener.site.name,
        device=screener.device,
        files=screener.store.checksums,
        findings=[
            FindingInfo(
                name=name,
                title=finding.title,
                positive=finding.positive,
                classes={class_: answer.meaning for class_, answer in finding.answers.items()},
            )
            for name, finding in FINDINGS.items()
        ],
        formats={name: form.media_type for name, form in FORMATS.items()},
        notice=NOTICE,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    return Response(
        generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(WEB / "index.html", headers={"Content-Security-Policy": _POLICY})
