"""Operations as REST routes, in JSON or with their large array as bytes."""

import math
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import numpy as np

from semcsi.api import wire
from semcsi.api.report_parts import VARIANCES
from semcsi.errors import InputError
from semcsi.reports import registry
from semcsi.reports.config import ReportConfig
from semcsi.serving import parsing
from semcsi.serving.bodies import read_object
from semcsi.serving.exchange import (
    BINARY_TYPE,
    Head,
    Operation,
    Reader,
    Reply,
    Route,
    Writer,
    json_reply,
)
from semcsi.serving.jobs import Fields, Job
from semcsi.serving.schemas import validate
from semcsi.serving.service import Service

PLAIN_TYPES = "string", "integer", "number", "boolean"
SEND_BYTES = f"send bytes with `Content-Type: {wire.BINARY}`, and their `shape` in the query"


def add_route(service: Service, operation: Operation) -> None:
    takes_bytes, other = bool(operation.arrays), operation.for_reports
    service.add_inference(
        Route(f"/v1/{operation.plan.__name__}", operation, _reader, takes_bytes),
        bodies=[operation.request, other.request] if other else [operation.request],
        example=operation.example,
        reply=operation.reply | other.reply if other else operation.reply,
        parameters=_query_parameters(operation) if takes_bytes else [],
        binary_reply=operation.bulk is not None,
    )


def _reader(head: Head) -> Reader:
    operation, options = head.route.operation, parse_query(head.query)
    bulk = operation.bulk
    write: Writer = partial(_as_bytes, bulk) if bulk and head.says_binary(b"accept") else json_reply
    return (_bytes_reader if head.is_bytes else _json_reader)(operation, options, write)


def _json_reader(operation: Operation, options: Fields, write: Writer) -> Reader:
    arrays = operation.arrays
    advice = SEND_BYTES if arrays else "this route takes only JSON"

    def read(body: bytes) -> tuple[Job, Writer]:
        fields = read_object(body, advice, arrays=bool(arrays))
        del body  # before the parts are joined, which is when memory peaks
        for name in arrays:
            if fields.get(name) is not None or name == arrays[0]:
                fields[name] = parsing.as_channel(fields.get(name), name)
            else:
                fields.pop(name, None)
        for name, option in options.items():
            if name in arrays or fields.setdefault(name, option) != option:
                raise InputError(f"the query and the body disagree on {name!r:.40}")
        if operation.for_reports and wire.is_report(fields):
            return operation.for_reports.job(fields), write
        return operation.job(fields), write

    return read


def _bytes_reader(operation: Operation, options: Fields, write: Writer) -> Reader:
    """The query is checked once for all the requests that share it."""
    of_bytes = {n: options.pop(n) for n in operation.raw_query.model_fields if n in options}
    raw = validate(operation.raw_query, of_bytes)
    arrays, order = raw.arrays(), raw.order or "C"
    if misplaced := options.keys() & set(operation.arrays):
        raise InputError(f"{min(misplaced)} belongs in the body, with its shape in the query")
    request = validate(operation.request, options | {operation.arrays[0]: None})
    operation.check_bytes(arrays[0][0], raw.order, request)
    (shape, dtype), *second = arrays
    end = wire.DTYPES[dtype].itemsize * math.prod(shape)

    def read(body: bytes) -> tuple[Job, Writer]:
        if not second:
            return operation.plan(request, wire.read_binary(body, shape, dtype, order)), write
        first = wire.read_binary(memoryview(body)[:end], shape, dtype, order)
        rest = wire.read_binary(memoryview(body)[end:], *second[0], order)
        return operation.plan(request, first, rest), write

    return read


def _as_bytes(bulk: str, result: Fields, entries: int) -> Reply:
    """The reply's array as the body, and its other single values as headers."""
    if bulk not in result:
        return json_reply(result, entries)
    values = np.ascontiguousarray(result[bulk], "<c8")
    about = {name: value for name, value in result.items() if isinstance(value, str | int | tuple)}
    headers = ""
    for name, value in (about | {"shape": values.shape}).items():
        text = wire.commas(value) if isinstance(value, tuple) else value
        headers += f"x-{name.replace('_', '-')}: {text}\r\n"
    return Reply([values.reshape(-1).view(np.uint8).data], BINARY_TYPE, headers.lower().encode())


def parse_query(query: bytes) -> Fields:
    """Options as JSON would type them."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(dict(pairs)) != len(pairs):
        raise InputError("the query has the same option twice")
    return {name: _typed(name, text) for name, text in pairs}


def _typed(name: str, text: str) -> Any:
    with suppress(ValueError):  # the schema's message names the option
        if name in ("bits", "top_k"):
            return int(text)
        if name in VARIANCES and not text.startswith("["):
            # The plus of an unescaped 1e+03 arrives as a space.
            values = [float(part) for part in text.replace("e ", "e+").split(",")]
            return values if len(values) > 1 else values[0]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return parsing.unnested(text)


def _query_parameters(operation: Operation) -> list[Fields]:
    """For OpenAPI. They have no defaults, which the form would send against its own body."""
    fields = operation.raw_query.model_json_schema()["properties"]
    fields |= operation.request.model_json_schema()["properties"]
    if fields.pop("config", None):
        fields |= ReportConfig.model_json_schema()["properties"]
        for scheme in registry.scheme_names():
            fields |= registry.find(scheme).options.model_json_schema()["properties"]
    parameters = []
    for name, schema in fields.items():
        if name not in operation.arrays:
            kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
            is_plain = len(kinds) == 1 and kinds[0].get("type") in PLAIN_TYPES
            kind = kinds[0] if is_plain else {"type": "string"}
            bare = {key: kind[key] for key in ("type", "enum", "minimum", "maximum") if key in kind}
            description = schema.get("description", "A parameter of a scheme.")
            parameters.append(
                {"name": name, "in": "query", "description": description, "schema": bare}
            )
    return parameters
