"""Builds the ASGI application."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.api import compare, dicomweb, problems, screen, spec, status
from cxr_screen.api.observing import Observing
from cxr_screen.api.replies import PacedReplies
from cxr_screen.exchange.hosting import hosted
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.library.screener import Screener
from cxr_screen.service.metrics import Metrics
from cxr_screen.service.service import Service
from cxr_screen.settings import Settings


def create_app(
    settings: Settings, screener: Screener | None = None, exchange: ExchangeSettings | None = None
) -> FastAPI:
    """The app takes over `screener`, or makes its own when it starts."""
    metrics, exchange = Metrics(), exchange or ExchangeSettings.load()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with (
            screener or await asyncio.to_thread(Screener, settings=settings) as started,
            closing(Service(settings, started, metrics)) as app.state.service,
        ):
            async with hosted(app.state.service, exchange) as app.state.receiver:
                gc.freeze()  # collections then skip everything imported, and stay short
                yield

    app = FastAPIOffline(
        title=NAME,
        version=__version__,
        description=f"Screens chest X-rays. **{NOTICE}**",
        redoc_url=None,
        lifespan=lifespan,
        # Its spans and logs would carry paths and errors' texts to a host's OpenTelemetry agent.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    film_routes: dict[str, tuple[str, ...]] = {}
    for module in (screen, compare, dicomweb, status):
        app.include_router(module.router)
        posts = (route.path for route in module.router.routes if "POST" in route.methods)
        film_routes |= dict.fromkeys(posts, getattr(module, "OUTCOMES", ()))
    app.mount("/web", StaticFiles(directory=status.WEB))
    problems.handle_errors(app)
    spec.complete(app)
    app.add_middleware(PacedReplies, settings=settings)
    app.add_middleware(Observing, metrics=metrics, routes=film_routes)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    return app
