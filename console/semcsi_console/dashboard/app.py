"""`semcsi dashboard`: serves the pages, and calls the services that it was started with."""

import threading
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from semcsi.api import wire
from semcsi.api.client import Client
from semcsi.errors import InputError, NotFoundError, OverloadedError, SemcsiError, UnreachableError
from semcsi.reports.config import MAX_RANK
from semcsi.serving.server import serve
from semcsi.serving.service import as_response
from semcsi_console.dashboard import campus, reports
from semcsi_console.loadtest.run import DEADLINE_MS, Load, run_load
from semcsi_console.loadtest.traffic import prepare_traffic
from semcsi_console.local import services

LOAD = Load(rate=500, duration_s=3)
HEARTBEAT_TIMEOUT_S = 5


class Link(BaseModel):
    snr_db: float = Field(10, ge=-30, le=60)
    bits: int | None = None


class ReportLink(Link):
    objective: reports.Objective = "rate"
    rank: int = Field(2, ge=1, le=MAX_RANK)


def create_app(ue_url: str, gnb_url: str, api_key: str | None, public: dict[str, str]) -> FastAPI:
    """`public` has the URL at which a browser finds each service."""
    handlers: dict[Any, Any] = {
        SemcsiError: as_response,
        HTTPException: as_response,
        RequestValidationError: _invalid,
    }
    app = FastAPI(openapi_url=None, exception_handlers=handlers)
    client = Client(ue_url, gnb_url, api_key=api_key, retries=1)
    impatient = Client(ue_url, gnb_url, api_key=api_key, timeout=HEARTBEAT_TIMEOUT_S, retries=0)
    # Large jobs run one at a time, which bounds the memory.
    mapping, comparing, testing = threading.Lock(), threading.Lock(), threading.Lock()

    @app.get("/healthz")
    async def alive() -> Response:
        return _json({"status": "ok"})

    @app.get("/docs/{role}")
    async def docs(role: Literal["ue", "gnb"]) -> Response:
        return RedirectResponse(f"{public[role].rstrip('/')}/docs")

    @app.get("/api/services")
    def running() -> Response:
        """The pages' heartbeat. A service may have come back with another bundle."""
        models = {}
        for role, manifest in (("UE", "ue_manifest"), ("gNB", "manifest")):
            try:
                models[role.lower()] = campus.describe(getattr(impatient, manifest))
            except UnreachableError:
                raise UnreachableError(f"The {role} service is not answering.") from None
        return _json(models)

    @app.get("/api/campus/site")
    def site() -> Response:
        with mapping:
            return _json(campus.site() | {"deadline_ms": DEADLINE_MS})

    @app.get("/api/campus/map")
    def whole_map(link: Annotated[Link, Query()]) -> Response:
        with mapping:
            return _json(campus.whole_map(client, link.snr_db, link.bits))

    @app.get("/api/campus/users/{user}")
    def campus_user(user: int, link: Annotated[Link, Query()]) -> Response:
        _check_user(user, campus.USERS)
        return _json(campus.one_user(client, user, link.snr_db, link.bits))

    @app.post("/api/campus/loadtest")
    def loadtest(link: Link) -> Response:
        if not testing.acquire(blocking=False):
            raise OverloadedError("A load test is already running.")
        try:
            traffic = prepare_traffic(
                ue_url, gnb_url, bits=link.bits, snr_db=link.snr_db, api_key=api_key
            )
            return _json(run_load(traffic, LOAD))
        finally:
            testing.release()

    @app.get("/api/reports/setup")
    def setup() -> Response:
        return _json(reports.setup())

    @app.get("/api/reports/curves")
    def rate_against_bits(link: Annotated[ReportLink, Query()]) -> Response:
        with comparing:
            return _json(reports.curves(client, link.objective, link.rank, link.snr_db))

    @app.get("/api/reports/users/{user}")
    def report_user(user: int, link: Annotated[ReportLink, Query()]) -> Response:
        _check_user(user, reports.USERS)
        return _json(reports.one_user(client, user, **link.model_dump()))

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def dashboard(
    ue_url: str | None,
    gnb_url: str | None,
    ue_public_url: str | None,
    gnb_public_url: str | None,
    model: str,
    api_key: str | None,
    host: str,
    port: int,
) -> None:
    with services(model, ue_url, gnb_url, restart=True) as (ue, gnb):
        public = {"ue": ue_public_url or ue, "gnb": gnb_public_url or gnb}
        serve(partial(create_app, ue, gnb, api_key, public), host, port)


def _json(content: object) -> Response:
    return Response(wire.dumps(content), media_type=wire.JSON)


def _check_user(user: int, count: int) -> None:
    if not 0 <= user < count:
        raise NotFoundError(f"users are numbered from 0 to {count - 1}")


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return await as_response(request, InputError(f"{first['loc'][-1]}: {first['msg']}"))
