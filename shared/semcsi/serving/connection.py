"""One connection. It adds three things to uvicorn's.

- Bounds on the size of the headers, and on the time that headers and body may take.
- It ignores an offer to upgrade, as Java and curl make for HTTP/2.
- An ordinary POST to an inference route goes straight to the pipeline. uvicorn and FastAPI would
  take several times as long as the model. All other requests are theirs.

It overrides only uvicorn's public methods, and reads none of its state.
"""

import asyncio
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from time import monotonic
from typing import Any

import httptools
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from semcsi.errors import MalformedError, SemcsiError, StalledError
from semcsi.serving.exchange import Head, Reply, error_reply
from semcsi.serving.pipeline import Exchange
from semcsi.serving.service import Service

KEEP_ALIVE_S = 600  # a simulator may compute for minutes between calls
STALL_S = 10.0
MAX_HEADER_BYTES = 2**16
CACHED_HEAD_BYTES = 2**11
UPGRADE = re.compile(rb"\r\n[Uu](?i:pgrade):[^\r]*")
STATUS_LINES = {s.value: f"HTTP/1.1 {s.value} {s.phrase}\r\n".encode() for s in HTTPStatus}


class Connection(HttpToolsProtocol):
    def __init__(self, config: Config, app_state: dict[str, Any], **others: Any) -> None:
        super().__init__(config=config, app_state=app_state, **others)
        self._service: Service | None = None if config.access_log else app_state.get("service")
        self._retire_at = monotonic() + (config.limit_connection_max_age or float("inf"))
        self._awaited: str | None = None  # "headers" or "body", while a request is arriving
        self._deadline = monotonic() + KEEP_ALIVE_S
        self._held = b""  # the start of a request whose turn, or whose end of headers, has not come
        self._header_bytes = 0
        self._parsing = False  # uvicorn has part of a request
        self._delegated = 0  # requests that uvicorn has yet to answer
        self._exchange: Exchange | None = None  # the request that we are serving ourselves
        self._missing = 0  # bytes of its body
        self._unsent = False  # some of its reply has yet to leave
        self._stream: Iterator[bytes] | None = None  # what has yet to be written of that
        self._last = False  # the connection closes after it

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._transport = transport
        transport.set_write_buffer_limits(0)  # so that `resume_writing` tells when a reply has left
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux closes it if a reply is not read
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1e3 * STALL_S))
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._exchange and (self._missing or self._unsent):
            self._done()
        elif self._exchange:
            self._exchange.abandoned = True
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._exchange:
            return self._take(data)
        if not self._parsing:
            data, self._held = self._held + data, b""
            if (end := data.find(b"\r\n\r\n", 0, MAX_HEADER_BYTES)) >= 0:
                if self._serve_directly(data, end + 4):
                    return None
                # A server may ignore the offer (RFC 9110, 7.8), but the parser would take the body
                # for the start of the other protocol.
                data = UPGRADE.sub(b"", data[:end]) + data[end:]
            elif data.lstrip()[:1].isalpha():  # the parser refuses all else, such as TLS
                data, self._held = b"", data
                self._await("headers")
            self._header_bytes = len(self._held)
        elif self._awaited == "headers":  # of a request that was sent right behind another
            self._header_bytes += len(data)
        if self._header_bytes >= MAX_HEADER_BYTES:
            return self._refuse(MalformedError(f"the headers are over {MAX_HEADER_BYTES} bytes"))
        return super().data_received(data)

    # Requests that uvicorn serves

    def on_message_begin(self) -> None:
        self._parsing = True
        self._delegated += 1
        self._await("headers")
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._await("body")
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._parsing = False
        self._await(None)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._delegated -= 1
        super().on_response_complete()

    # Requests that we serve

    def _serve_directly(self, data: bytes, end: int) -> bool:
        if not (service := self._service) or self._delegated:
            return False
        head = (_cached_head if end <= CACHED_HEAD_BYTES else _direct_head)(service, data[:end])
        if not head or service.pipeline.refusal(head.length):
            return False
        self._exchange = Exchange(service.pipeline, head, self._respond)
        self._missing = head.length
        self._take(memoryview(data)[end:])
        return True

    def _take(self, data: bytes | memoryview) -> None:
        assert self._exchange
        missing = self._missing
        if len(data) > missing:  # the next request waits for this one's reply
            self._held += data[missing:]
            self._transport.pause_reading()
        if missing:
            self._exchange.feed(data[:missing])
            self._missing = missing - len(data) if missing > len(data) else 0
            self._await("body" if self._missing else None)
            if not self._missing:
                self._exchange.submit()

    def _respond(self, reply: Reply) -> None:
        self._last = monotonic() > self._retire_at
        self._write(reply)
        self._stream = reply.stream
        self._go_on()

    def _go_on(self) -> None:
        """Once what was written has left: write more, or end the exchange."""
        transport = self._transport
        self._unsent = not transport.is_closing() and transport.get_write_buffer_size() > 0
        if self._unsent:
            return
        if not self._stream or transport.is_closing():
            return self._done()
        piece = next(self._stream, b"")  # the empty chunk is the last
        transport.writelines([b"%x\r\n" % len(piece), piece, b"\r\n"])
        self._stream = self._stream if piece else None
        asyncio.get_running_loop().call_soon(self._go_on)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._unsent:
            self._go_on()

    def _done(self) -> None:
        assert self._exchange
        self._exchange.release()
        self._exchange, self._stream, self._unsent = None, None, False
        if self._last:
            self._transport.close()
        elif self._held:
            asyncio.get_running_loop().call_soon(self._next_request)

    def _next_request(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()
            self.data_received(b"")

    def shutdown(self) -> None:
        self._retire_at, self._last = 0, True
        if not self._exchange:
            super().shutdown()

    def _write(self, reply: Reply) -> None:
        if not self._transport.is_closing():
            end = b"connection: close\r\n\r\n" if self._last else b"\r\n"
            head = STATUS_LINES[reply.status] + reply.headers() + end
            self._transport.writelines([head, *reply.parts])

    # Bounds

    def _await(self, part: str | None) -> None:
        """Each part of a request has one deadline, which further bytes do not put off."""
        if part is None or part != self._awaited:
            self._awaited = part
            self._deadline = monotonic() + (STALL_S if part else KEEP_ALIVE_S)

    def _watch(self) -> None:
        """No new deadline is nearer than `STALL_S`, so one timer serves all the requests."""
        left = self._deadline - monotonic()
        self._timer = asyncio.get_running_loop().call_later(min(abs(left), STALL_S), self._watch)
        if left <= 0 and self._awaited:
            self._refuse(StalledError(f"the {self._awaited} did not arrive within {STALL_S:g} s"))
        elif left <= 0:
            self._transport.close()

    def _refuse(self, error: SemcsiError) -> None:
        self._last = True
        self._write(error_reply(error))
        self._transport.close()


class _HeadParts:
    """What httptools finds in a request line and headers."""

    def __init__(self) -> None:
        self.url = b""
        self.headers: dict[bytes, bytes] = {}

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")


def _direct_head(service: Service, text: bytes) -> Head | None:
    """The head of a POST with a stated length, on a connection that stays open; else None."""
    parser = httptools.HttpRequestParser(parts := _HeadParts())
    with suppress(httptools.HttpParserError, httptools.HttpParserUpgrade):
        parser.feed_data(UPGRADE.sub(b"", text))
        if (
            (parser.get_method(), parser.get_http_version()) == (b"POST", "1.1")
            and parser.should_keep_alive()
            and int(parts.headers.get(b"content-length", 0))
            and b"expect" not in parts.headers
        ):
            path, _, query = parts.url.partition(b"?")
            return service.direct_head(path.decode("latin-1"), parts.headers, query)
    return None


# A caller sends the same head again and again, and each keeps its validated options.
_cached_head = lru_cache(maxsize=256)(_direct_head)
