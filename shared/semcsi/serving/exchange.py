"""Requests and replies as bytes, and the operations between them that REST and V2 share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from semcsi.api import wire
from semcsi.errors import OverloadedError, SemcsiError, UnauthorizedError
from semcsi.radio.axes import ByteOrder
from semcsi.serving.jobs import Fields, Job
from semcsi.serving.schemas import RawQuery, Schema, validate

JSON_TYPE, BINARY_TYPE = wire.JSON.encode(), wire.BINARY.encode()
HEADERS = b"content-type: %b\r\n%b\r\nserver-timing: app;dur=%.3f\r\n%b"
STREAMED_ENTRIES = 2**19  # some 14 MB of JSON


@dataclass(frozen=True)
class Operation:
    """One thing that a service does, whichever protocol asks for it."""

    plan: Callable[..., Job]
    """Takes a `request`, and then the `arrays` that were given. Its name is the REST route's, and
    its docstring goes into /docs."""
    request: type[Schema]
    reply: type[Schema]
    example: Fields
    arrays: tuple[str, ...] = ()
    """The request's large complex array, if it has one, and then perhaps an optional second."""
    raw_query: type[RawQuery] = RawQuery
    """Describes those arrays when they come as bytes."""
    check_bytes: Callable[[tuple[int, ...], ByteOrder | None, Any], None] = lambda *_: None
    """For bytes: settles the request's `axes`, given the first array's shape and order."""
    bulk: str | None = None
    """The reply's large complex array, if it may have one."""
    for_reports: Operation | None = None
    """What the same REST route does if it is given a report."""

    def job(self, fields: Fields) -> Job:
        request = validate(self.request, fields)
        if not self.arrays:
            return self.plan(request)
        return self.plan(request, *(fields[name] for name in self.arrays if name in fields))


@dataclass(slots=True)
class Reply:
    parts: list[bytes | memoryview]
    content_type: bytes = JSON_TYPE
    other_headers: bytes = b""
    """Lines as they are sent."""
    status: int = 200
    seconds: float = 0.0

    stream: Iterator[bytes] | None = None
    """In place of `parts`: text that is too large to hold, made as the caller reads it."""
    size: int = 0
    """The bytes that this reply holds."""

    def __post_init__(self) -> None:
        self.size = self.size or sum(map(len, self.parts))

    def headers(self) -> bytes:
        length = b"transfer-encoding: chunked" if self.stream else b"content-length: %d" % self.size
        return HEADERS % (self.content_type, length, 1e3 * self.seconds, self.other_headers)


Writer = Callable[[Fields, int], Reply]
"""Writes a job's result, given the entries of its largest array."""
Reader = Callable[[bytes], tuple[Job, Writer]]
"""Takes a body, and gives its job and writer."""


@dataclass(frozen=True)
class Route:
    """An operation in one protocol."""

    path: str
    operation: Operation
    reader: Callable[[Head], Reader]
    takes_bytes: bool = False
    """The body may be the channel's bytes alone."""


class Head:
    """All of a request but its body. Requests with the same line and headers may share one."""

    def __init__(
        self, route: Route, headers: dict[bytes, bytes], query: bytes, version: str | None
    ) -> None:
        self.route, self.headers, self.query, self.version = route, headers, query, version
        self.length = int(headers.get(b"content-length", 0))
        self.encoding = headers.get(b"content-encoding", b"").lower().removeprefix(b"identity")
        self.is_bytes = route.takes_bytes and self.says_binary(b"content-type")

    def says_binary(self, header: bytes) -> bool:
        return BINARY_TYPE in self.headers.get(header, b"").lower()

    @cached_property
    def read(self) -> Reader:
        return self.route.reader(self)


def json_reply(content: Any, entries: int = 0) -> Reply:
    """`entries` is the size of the largest complex array in `content`."""
    if entries <= 2 * wire.PIECE_ENTRIES:
        return Reply([wire.dumps(content)])
    if entries <= STREAMED_ENTRIES:
        return Reply(list(wire.dump_in_pieces(content)))
    return Reply([], stream=wire.dump_in_pieces(content), size=8 * entries)


def error_reply(error: SemcsiError) -> Reply:
    # A message may quote the caller's text, which need not be valid Unicode.
    reply = json_reply({"error": str(error).encode(errors="replace").decode(), "code": error.code})
    reply.status = error.status
    if isinstance(error, OverloadedError):
        reply.other_headers = b"retry-after: 1\r\n"
    elif isinstance(error, UnauthorizedError):
        reply.other_headers = b"www-authenticate: Bearer\r\n"
    return reply
