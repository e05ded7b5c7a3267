"""Probes, metrics, model versions and the upload page. None takes a film, so none needs a key."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from cxr_screen import NOTICE, __version__
from cxr_screen.api.service import Service
from cxr_screen.runtime.sessions import Hardware

WEB = Path(__file__).parents[1] / "web"
_PAGE_POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'"
}

router = APIRouter(tags=["status"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Models(BaseModel):
    version: str
    model_version: str
    device: Hardware
    files: dict[str, str] = Field(description="The SHA-256 of each model file")
    notice: str


@router.get("/health/live")
async def live() -> Health:
    return Health()


@router.get("/health/ready")
async def ready() -> Health:
    """The port opens only after warm-up, and closes first at shutdown, so an answer means ready."""
    return Health()


@router.get("/models")
async def models(request: Request) -> Models:
    screener = Service.of(request).screener
    manifest = screener.store.manifest
    return Models(
        version=__version__,
        model_version=manifest.version,
        device=screener.engine.device,
        files=manifest.sha256,
        notice=NOTICE,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    return Response(
        generate_latest(Service.of(request).metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(WEB / "index.html", headers=_PAGE_POLICY)
