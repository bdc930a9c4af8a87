"""A light HTTP/1.1 client: prepared bytes out, httptools in. httpx costs more than the service."""

import asyncio
import ssl
from collections import deque
from dataclasses import dataclass
from urllib.parse import urlsplit

import httptools


@dataclass(slots=True)
class Answer:
    status: int
    body: bytes
    server_ms: float | None


class Connection(asyncio.Protocol):
    """One request at a time."""

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._waiter: asyncio.Future[Answer] | None = None
        self._body = b""
        self._server_ms: float | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_exception(ConnectionResetError("the connection closed"))

    def send(self, request: bytes) -> asyncio.Future[Answer]:
        self._waiter = asyncio.get_running_loop().create_future()
        self._body, self._server_ms = b"", None
        self.transport.write(request)
        return self._waiter

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self.transport.abort()

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"server-timing" and value.startswith(b"app;dur="):
            self._server_ms = float(value[8:].partition(b",")[0])

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if not self._parser.should_keep_alive():
            self.transport.close()
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(
                Answer(self._parser.get_status_code(), self._body, self._server_ms)
            )


class Pool:
    """`size` connections to one service, used in turn. A request waits when all are busy."""

    def __init__(self, url: str, size: int) -> None:
        parts = urlsplit(url)
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._address = parts.hostname or "", parts.port or (443 if self._tls else 80)
        self._idle: deque[Connection] = deque()
        self._free = asyncio.Semaphore(size)

    async def _connect(self) -> Connection:
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(Connection, *self._address, ssl=self._tls))[1]

    async def warm(self, count: int) -> None:
        for _ in range(count):
            self._idle.append(await self._connect())

    async def ask(self, request: bytes) -> Answer:
        async with self._free:
            while self._idle and self._idle[0].transport.is_closing():
                self._idle.popleft()
            connection = self._idle.popleft() if self._idle else await self._connect()
            try:
                answer = await connection.send(request)
            except BaseException:
                connection.transport.abort()  # or its late answer would be taken for the next one's
                raise
            self._idle.append(connection)
            return answer

    def close(self) -> None:
        for connection in self._idle:
            connection.transport.abort()
