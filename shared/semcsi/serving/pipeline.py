"""The life of an inference request, in bare ASGI: admit it, read it, run it, answer it."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from time import perf_counter

from starlette.types import Receive, Scope, Send

from semcsi.errors import MalformedError, OverloadedError, SemcsiError, StalledError, TooLargeError
from semcsi.serving.exchange import Deferred, Handler, Reply, Request, Shared, error_reply
from semcsi.serving.metrics import Metrics

CHUNK_BYTES = 2**18
# Our server sets this in the scope of a request that it has read whole, to the set of all its
# running requests. That saves a timer, and a turn of the event loop when there is no other.
ARRIVED = "semcsi.arrived"
NO_WAIT = nullcontext()
logger = logging.getLogger("semcsi")


@dataclass(frozen=True)
class Limits:
    """Of one worker process."""

    body_bytes: int
    inline_bytes: int
    """A larger body is handled on another thread, so that single callers need not wait for it."""
    in_flight: int = 256
    long_jobs: int = 32
    buffered_bytes: int = 128 * 2**20
    stall_s: float = 10.0
    """For a body to arrive."""


class Pipeline:
    def __init__(self, limits: Limits, metrics: Metrics) -> None:
        self.limits, self.metrics = limits, metrics
        self.in_flight = self.long_jobs = self.buffered = 0
        self._thread = ThreadPoolExecutor(1, "long-jobs")

    async def __call__(
        self,
        route: str,
        handler: Handler,
        version: str | None,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        started, held = perf_counter(), 0
        try:
            try:
                headers = dict(scope["headers"])
                body = await self._read(
                    int(headers.get(b"content-length", 0)), ARRIVED in scope, receive
                )
                held = len(body)
                self.buffered += held
                reply = await self._run(
                    handler,
                    Request(body, headers, scope["query_string"], version),
                    alone=len(scope.get(ARRIVED, ())) == 1,
                )
            except SemcsiError as error:
                reply = error_reply(error)
            except Exception:
                logger.exception("request failed", extra={"route": route})
                reply = error_reply(SemcsiError("internal error; the service's log has the cause"))
            seconds, size = perf_counter() - started, sum(map(len, reply.parts))
            self.metrics.record(route, reply.status, reply.samples, seconds)
            held += size
            self.buffered += size
            await send_reply(reply, send, seconds)
        finally:
            self.buffered -= held

    def _check_room(self, body: int, more: int) -> None:
        if body > self.limits.body_bytes:
            raise TooLargeError(
                f"the body is over {self.limits.body_bytes} bytes; send a smaller batch"
            )
        if self.buffered + more > self.limits.buffered_bytes:
            raise OverloadedError("the service has buffered all that it may; try again")

    async def _read(self, declared: int, arrived: bool, receive: Receive) -> bytes:
        """Only bytes that have arrived are counted, so a stalled upload holds next to nothing."""
        self._check_room(declared, declared)
        chunks, size = [], 0
        try:
            async with NO_WAIT if arrived else asyncio.timeout(self.limits.stall_s):
                while True:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise MalformedError("the connection closed before the body ended")
                    chunks.append(chunk := message["body"])
                    size += len(chunk)
                    self.buffered += len(chunk)
                    self._check_room(size, 0)
                    if not message["more_body"]:
                        return b"".join(chunks)
        except TimeoutError:
            raise StalledError(
                f"the body did not arrive within {self.limits.stall_s:g} s"
            ) from None
        finally:
            self.buffered -= size

    async def _run(self, handler: Handler, request: Request, alone: bool) -> Reply:
        if self.in_flight >= self.limits.in_flight:
            raise OverloadedError(f"{self.in_flight} requests are already waiting; try again")
        self.in_flight += 1
        try:
            if len(request.body) > self.limits.inline_bytes:
                return await self._off_loop(lambda: _finished(handler(request)))
            outcome = handler(request)
            # Let all else that has arrived be counted; the queue is otherwise out of sight.
            if not alone:
                await asyncio.sleep(0)
            if isinstance(outcome, Shared):
                return outcome.finish()
            return outcome if isinstance(outcome, Reply) else await self._off_loop(outcome)
        finally:
            self.in_flight -= 1

    async def _off_loop(self, job: Deferred) -> Reply:
        def start() -> Reply:
            self._check_room(0, 0)  # earlier replies may still be on their way out
            return job()

        if self.long_jobs >= self.limits.long_jobs:
            raise OverloadedError(f"{self.long_jobs} large requests are already waiting; try again")
        self.long_jobs += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, start)
        finally:
            self.long_jobs -= 1


def _finished(outcome: Reply | Deferred | Shared) -> Reply:
    assert not isinstance(outcome, Shared), "shared work belongs on the event loop"
    return outcome if isinstance(outcome, Reply) else outcome()


async def send_reply(reply: Reply, send: Send, seconds: float = 0.0) -> None:
    size = sum(map(len, reply.parts))
    headers = [
        (b"content-type", reply.content_type),
        (b"content-length", b"%d" % size),
        (b"server-timing", b"app;dur=%.3f" % (1e3 * seconds)),
        *reply.headers,
    ]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    if size <= CHUNK_BYTES:
        await send({"type": "http.response.body", "body": b"".join(reply.parts)})
        return
    # In pieces, so that a slow reader keeps its bytes counted and other callers get their turn.
    for part in reply.parts:
        for start in range(0, len(part), CHUNK_BYTES):
            piece = memoryview(part)[start : start + CHUNK_BYTES]
            await send({"type": "http.response.body", "body": piece, "more_body": True})
            await asyncio.sleep(0)
    await send({"type": "http.response.body"})
