"""What a route's handler gets and gives. Handlers are plain functions that never wait."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from semcsi.api import wire
from semcsi.errors import InputError, OverloadedError, SemcsiError, UnauthorizedError

Headers = Sequence[tuple[bytes, bytes]]
JSON_TYPE, BINARY_TYPE = wire.JSON.encode(), wire.BINARY.encode()


@dataclass(slots=True)
class Request:
    body: bytes
    headers: dict[bytes, bytes]
    query: bytes
    version: str | None = None
    """The model version in the path, if it has one."""

    def says_binary(self, header: bytes) -> bool:
        return BINARY_TYPE in self.headers.get(header, b"").lower()

    def with_query(self, fields: Any) -> Any:
        """A JSON body's `fields`, and the options in the query."""
        if not self.query or not isinstance(fields, dict):
            return fields
        options = parse_query(self.query)
        if clashes := [
            name for name in options if fields.get(name, options[name]) != options[name]
        ]:
            raise InputError(f"the query and the body disagree on {clashes[0]!r:.40}")
        return fields | options


@dataclass(slots=True)
class Reply:
    parts: Sequence[bytes | memoryview]
    samples: int = 0
    content_type: bytes = JSON_TYPE
    headers: Headers = ()
    status: int = 200


# A handler that finds its work to be long returns it undone, to be run off the event loop.
Deferred = Callable[[], Reply]


@dataclass(slots=True)
class Shared:
    """Short work that is finished on the event loop, once all that has arrived has been parsed."""

    finish: Deferred


Handler = Callable[[Request], Reply | Deferred | Shared]


@lru_cache(maxsize=256)
def parse_query(query: bytes) -> dict[str, Any]:
    """Options as JSON would type them. The result is shared, and must not be changed."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    if len(dict(pairs)) != len(pairs):
        raise InputError("the query has the same option twice")
    flags = {"true": True, "false": False}
    return {
        name: int(text)
        if name in ("bits", "top_k") and text.isdecimal() and len(text) < 10
        else flags.get(text, text)
        for name, text in pairs
    }


def json_reply(content: Any, samples: int = 0) -> Reply:
    return Reply([wire.dumps(content)], samples)


def error_reply(error: SemcsiError) -> Reply:
    # A message may quote the caller's text, which need not be valid Unicode.
    reply = json_reply({"error": str(error).encode(errors="replace").decode(), "code": error.code})
    reply.status = error.status
    if isinstance(error, OverloadedError):
        reply.headers = [(b"retry-after", b"1")]
    elif isinstance(error, UnauthorizedError):
        reply.headers = [(b"www-authenticate", b"Bearer")]
    return reply
