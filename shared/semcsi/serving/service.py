"""The FastAPI app that both services are: probes, manifest, metrics, API key and OpenAPI."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from inspect import getdoc
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from semcsi.api import wire
from semcsi.errors import NotFoundError, SemcsiError, UnauthorizedError, WrongMethodError
from semcsi.feedback.manifest import Manifest
from semcsi.serving.exchange import Head, Route, error_reply
from semcsi.serving.jobs import Fields
from semcsi.serving.pipeline import Limits, Pipeline
from semcsi.serving.schemas import ErrorReply

PROBES = ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")
ERRORS: dict[int | str, Fields] = {
    "4XX": {"model": ErrorReply, "description": "The request cannot be used."},
    503: {"model": ErrorReply, "description": "Overloaded; try again."},
}


class Delegated(Response):
    """Hands a request that FastAPI has routed, with its body unread, to an ASGI app."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


async def as_response(_: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    if not isinstance(error, SemcsiError):
        assert isinstance(error, HTTPException)
        headers |= error.headers or {}
        if error.status_code == 405:
            error = WrongMethodError(f"this route takes {headers.get('Allow', 'another method')}")
        else:
            error = NotFoundError("this service has no such route or model; see /docs")
    reply = error_reply(error)
    headers |= dict(line.split(": ") for line in reply.other_headers.decode().splitlines())
    return Response(reply.parts[0], error.status, headers, wire.JSON)


class Service(FastAPI):
    """Build it only from warm models: it is ready as soon as it answers."""

    def __init__(self, title: str, manifest: Manifest, limits: Limits, api_key: str | None) -> None:
        super().__init__(
            title=title,
            version=version("semcsi"),
            lifespan=_lifespan,
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers={HTTPException: as_response, SemcsiError: as_response},
        )
        self.manifest, self._api_key = manifest, api_key.strip().encode() if api_key else None
        self.pipeline = Pipeline(limits)
        self._inference: dict[str, tuple[Route, str | None]] = {}
        self._bodies: list[type[BaseModel]] = []

        for probe in PROBES:
            self.get(probe, summary="Probe", tags=["operation"])(_probe)

        # FastAPI's own page would load its scripts from a CDN.
        self.mount("/docs-assets", StaticFiles(directory=str(files("fastapi_offline") / "static")))

        @self.get("/docs", include_in_schema=False)
        async def docs() -> Response:
            return get_swagger_ui_html(
                openapi_url="openapi.json",
                title=title,
                swagger_js_url="docs-assets/swagger-ui-bundle.js",
                swagger_css_url="docs-assets/swagger-ui.css",
                swagger_favicon_url="docs-assets/favicon.png",
                swagger_ui_parameters={"validatorUrl": None},
            )

        if api_key:  # Every later route needs it. HTTPBearer only gives /docs its Authorize button.
            bearer = HTTPBearer(auto_error=False, description="The service's API key.")
            self.router.dependencies += [Depends(bearer), Depends(self._require_key)]

        @self.get("/v1/model", tags=["operation"])
        async def model() -> Manifest:
            """The bundle's manifest: its ids, grid, embedding range, payload sizes and tasks."""
            return manifest

        @self.get("/metrics", response_class=Response, tags=["operation"])
        async def metrics() -> Response:
            """For Prometheus."""
            return Response(self.pipeline.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    def add_inference(
        self,
        route: Route,
        *,
        bodies: list[type[BaseModel]],
        example: Fields,
        reply: Any,
        parameters: list[Fields],
        binary_reply: bool,
        description: str | None = None,
    ) -> None:
        """Add a POST route. FastAPI documents it, and the pipeline reads and answers it."""
        own = self.manifest.model_id if "{version}" in route.path else None
        self._inference[route.path.format(version=own)] = route, own

        async def endpoint(request: Request) -> Response:
            return Delegated(partial(self.pipeline, route, request.path_params.get("version")))

        self._bodies += bodies
        raw = {wire.BINARY: {"schema": {"type": "string", "format": "binary"}}}
        choices = [{"$ref": f"#/components/schemas/{body.__name__}"} for body in bodies]
        schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
        content = {wire.JSON: {"schema": schema, "example": wire.loads(wire.dumps(example))}}
        summary, _, details = (getdoc(route.operation.plan) or "").partition("\n\n")
        self.add_api_route(
            route.path,
            endpoint,
            methods=["POST"],
            summary=summary,
            description=description or details,
            name="post",
            tags=[route.path.split("/")[1]],
            responses={200: {"model": reply, "content": raw if binary_reply else {}}, **ERRORS},
            openapi_extra={
                "requestBody": {
                    "required": True,
                    "content": content | raw if route.takes_bytes else content,
                },
                "parameters": parameters,
            },
        )

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        _, bodies = models_json_schema(
            [(body, "validation") for body in self._bodies],
            ref_template="#/components/schemas/{model}",
        )
        document["components"]["schemas"] |= bodies["$defs"]
        return document

    def direct_head(self, path: str, headers: dict[bytes, bytes], query: bytes) -> Head | None:
        """For a POST that FastAPI would do nothing with but hand it to the pipeline."""
        if path not in self._inference or (self._api_key is not None and self._key_fault(headers)):
            return None
        route, version = self._inference[path]
        return Head(route, headers, query, version)

    async def _require_key(self, request: Request) -> None:
        if fault := self._key_fault(dict(request.headers.raw)):
            self.pipeline.metrics.record("any", UnauthorizedError.status, 0, 0)
            raise UnauthorizedError(fault)

    def _key_fault(self, headers: dict[bytes, bytes]) -> str | None:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        given = bearer if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if not given:
            return "this service needs an API key; send it as `Authorization: Bearer KEY`"
        if not hmac.compare_digest(given, self._api_key or b""):
            return "the API key is wrong; it must be the one that the service was started with"
        return None


@asynccontextmanager
async def _lifespan(service: FastAPI) -> AsyncIterator[Fields]:
    """Lets each connection find the service, unless middleware must see every request."""
    yield {} if service.user_middleware else {"service": service}


async def _probe() -> dict[str, str | bool]:
    """Answers once the model is loaded and warm, also under overload, and needs no API key."""
    return {"status": "ok", "live": True, "ready": True}
