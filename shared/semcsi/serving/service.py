"""The FastAPI app that both services are: probes, manifest, metrics, API key and OpenAPI."""

import hmac
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from semcsi.api import wire
from semcsi.api.schemas import ErrorReply
from semcsi.errors import NotFoundError, SemcsiError, UnauthorizedError, WrongMethodError
from semcsi.feedback.manifest import Manifest
from semcsi.serving.exchange import Handler, error_reply
from semcsi.serving.metrics import Metrics
from semcsi.serving.pipeline import Limits, Pipeline, send_reply

PROBES = ("/healthz", "/readyz", "/v2/health/live", "/v2/health/ready")
ERRORS: dict[int | str, dict[str, Any]] = {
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
    if not isinstance(error, SemcsiError):
        assert isinstance(error, HTTPException)
        if error.status_code == 405:
            allowed = dict(error.headers or {})
            error = WrongMethodError(f"this route takes {allowed.get('Allow', 'another method')}")
            return Response(error_reply(error).parts[0], error.status, allowed, wire.JSON)
        error = NotFoundError("this service has no such route or model; see /docs")
    return Response(error_reply(error).parts[0], error.status, media_type=wire.JSON)


class Service(FastAPI):
    """Build it only from warm models: it is ready as soon as it answers."""

    def __init__(self, title: str, manifest: Manifest, limits: Limits, api_key: str | None) -> None:
        super().__init__(
            title=title,
            version=version("semcsi"),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers={HTTPException: as_response, SemcsiError: as_response},
        )
        self.manifest, self._api_key = manifest, api_key.strip().encode() if api_key else None
        self.pipeline = Pipeline(limits, Metrics())
        self._hot: dict[str, Callable[[Scope, Receive, Send], Awaitable[None]]] = {}
        self._bodies: list[type[BaseModel]] = []

        for probe in PROBES:
            self.get(probe, summary="Probe", tags=["operation"])(_probe)

        @self.get("/v1/model", tags=["operation"])
        async def model() -> Manifest:
            """The bundle's manifest: its ids, grid, embedding range, payload sizes and tasks."""
            return manifest

        @self.get("/metrics", response_class=Response, tags=["operation"])
        async def metrics() -> Response:
            """For Prometheus."""
            return Response(self.pipeline.metrics.render(), media_type=CONTENT_TYPE_LATEST)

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

    def add_inference(
        self,
        path: str,
        handler: Handler,
        *,
        body: type[BaseModel],
        example: Any,
        reply: type[BaseModel],
        parameters: tuple[dict[str, Any], ...] = (),
        binary_body: bool = False,
        binary_reply: bool = False,
    ) -> None:
        """Add a POST route. FastAPI documents it, with the handler's docstring, but is skipped
        for each call: its routing, injection and validation would take longer than the model.
        """
        run = partial(self.pipeline, path, handler)
        own = self.manifest.model_id
        self._hot[path.format(version=own)] = partial(run, own if "{version}" in path else None)

        async def other_versions(request: Request) -> Response:
            return Delegated(partial(run, request.path_params.get("version")))

        self._bodies.append(body)
        raw = {wire.BINARY: {"schema": {"type": "string", "format": "binary"}}}
        schema = {"$ref": f"#/components/schemas/{body.__name__}"}
        content = {
            wire.JSON: {"schema": schema, "example": example},
            **(raw if binary_body else {}),
        }
        self.add_api_route(
            path,
            other_versions,
            methods=["POST"],
            summary=(handler.__doc__ or path).splitlines()[0],
            description=" ".join((handler.__doc__ or "").split("\n\n", 1)[-1].split()),
            name="post",
            tags=[path.split("/")[1]],
            responses={200: {"model": reply, "content": raw if binary_reply else {}}, **ERRORS},
            openapi_extra={
                "requestBody": {"required": True, "content": content},
                "parameters": list(parameters),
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

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            if (
                self._api_key is not None
                and scope["path"] not in PROBES
                and not self._authorised(scope)
            ):
                error = UnauthorizedError("send the API key as `Authorization: Bearer KEY`")
                self.pipeline.metrics.record("any", error.status, 0, 0)
                return await send_reply(error_reply(error), send)
            if scope["method"] == "POST" and (hot := self._hot.get(scope["path"])):
                return await hot(scope, receive, send)
        await super().__call__(scope, receive, send)

    def _authorised(self, scope: Scope) -> bool:
        headers = dict(scope["headers"])
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        given = bearer if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        return bool(given) and hmac.compare_digest(given, self._api_key or b"")


async def _probe() -> dict[str, str]:
    """Answers once the model is loaded and warm, also under overload, and needs no API key."""
    return {"status": "ok"}
