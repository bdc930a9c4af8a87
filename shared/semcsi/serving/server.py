"""Runs a service on uvicorn."""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from semcsi.errors import InputError
from semcsi.serving.metrics import MULTIPROCESS_VARIABLE
from semcsi.serving.pipeline import ARRIVED, Limits

KEEP_ALIVE_S = 600  # a simulator may compute for minutes between calls
SHUTDOWN_S = 15
STALL_S = int(Limits.stall_s)
BACKLOG = 2048
ACCEPTS_PER_TURN = 32
MAX_HEADER_BYTES = 2**16


class GuardedProtocol(HttpToolsProtocol):
    """Adds what uvicorn leaves unbounded: unfinished headers, and replies that nobody reads."""

    _header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_in(self.timeout_keep_alive)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux only
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * STALL_S)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        cycle = self.cycle
        in_headers = cycle is None or cycle.scope is not self.scope
        self._header_bytes = self._header_bytes + len(data) if in_headers else 0
        if self._header_bytes > MAX_HEADER_BYTES:
            self.send_400_response("Request headers are too large.")
        elif cycle is None or cycle.response_complete:
            self._close_in(STALL_S if in_headers or cycle.more_body else self.timeout_keep_alive)

    def on_body(self, body: bytes) -> None:
        if not self.cycle.body:
            # uvicorn copies each chunk into a bytearray and out again; empty bytes make both free.
            self.cycle.body = b""  # type: ignore[assignment]
        super().on_body(body)

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.cycle.more_body = False  # uvicorn leaves it set if the request was refused early
        self.scope[ARRIVED] = self.tasks  # type: ignore[literal-required]

    def _close_in(self, seconds: float) -> None:
        """uvicorn cancels this timer when more bytes come."""
        self.timeout_keep_alive_task = self.loop.call_later(
            seconds, self.timeout_keep_alive_handler
        )


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        if record.name == "uvicorn.access" and isinstance(record.args, tuple):
            line |= zip(("client", "method", "path", "http", "status"), record.args, strict=False)
        if route := getattr(record, "route", None):
            line["route"] = route
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonLines}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {name: {"handlers": ["stderr"], "level": "INFO"} for name in ("uvicorn", "semcsi")},
}


def _listen(host: str, port: int) -> list[socket.socket]:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    logging.getLogger("semcsi").info(f"Listening on http://{host}:{listener.getsockname()[1]}")
    # libuv accepts one connection for each socket in a turn of the loop. Under load a turn is long,
    # and a probe would wait for seconds behind a crowd of new callers.
    return [listener, *(listener.dup() for _ in range(ACCEPTS_PER_TURN - 1))]


def serve(
    create: Callable[[], ASGIApp],
    host: str,
    port: int,
    *,
    workers: int = 1,
    access_log: bool = False,
) -> None:
    """Run until SIGINT or SIGTERM, then finish what is in flight.

    Args:
        create: makes the app; it is pickled to each worker.
    """
    # uvicorn raises the signal again once it has drained, and by then all is well.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    app = create()  # here, so that a bad bundle is one message and not one for each worker
    config = uvicorn.Config(
        partial(_settled, create if workers > 1 else lambda: app),
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http=GuardedProtocol,
        ws="none",
        log_config=LOGGING,
        access_log=access_log,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    listeners = _listen(host, port)
    if workers == 1:
        uvicorn.Server(config).run(listeners)
        return
    with tempfile.TemporaryDirectory(prefix="semcsi-metrics-") as shared:
        os.environ[MULTIPROCESS_VARIABLE] = shared
        Multiprocess(config, sockets=listeners).run()


def _settled(create: Callable[[], ASGIApp]) -> ASGIApp:
    app = create()
    # Once glibc has freed a block this large, it stops handing request buffers back to the kernel.
    bytes(2**23)
    gc.collect()
    gc.freeze()  # or each full collection walks all that was imported, for tens of milliseconds
    return app
