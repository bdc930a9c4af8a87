"""The life of an inference request: it is admitted, read, run and answered within the limits."""

import asyncio
import io
import logging
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

from starlette.types import Receive, Scope, Send

from semcsi.api.limits import COMPLEX_BYTES
from semcsi.errors import MalformedError, OverloadedError, SemcsiError, TooLargeError
from semcsi.serving.bodies import inflate
from semcsi.serving.exchange import Head, Reply, Route, Writer, error_reply
from semcsi.serving.jobs import FEEDBACK_LANE, LARGE_LANE, Job, Lane
from semcsi.serving.metrics import Metrics

CHUNK_BYTES = 2**18
LARGE_BODY_BYTES = 2**22
ABANDONED = 499  # the status in the metrics of a request whose caller left, as in nginx
FULL = "the service has buffered all that it may; try again"
Steps = Generator[tuple[str, float | None], None, Reply]
logger = logging.getLogger("semcsi")


@dataclass(frozen=True)
class Limits:
    """Of one worker process."""

    body_bytes: int
    inline_bytes: int
    """A larger body or reply is large. Large JSON is parsed on another thread."""
    large_bytes: int
    """Of all large bodies and replies together."""
    in_flight: int = 256
    long_jobs: int = 96
    """For each lane. All lanes together take twice as many, which leaves room for short ones."""
    small_bytes: int = 24 * 2**20
    """Of all other bodies and replies, which large ones can therefore not shut out."""


@dataclass
class Pipeline:
    """What all the requests of a process share."""

    limits: Limits
    metrics: Metrics = field(default_factory=Metrics)
    in_flight: int = 0
    buffered: list[int] = field(default_factory=lambda: [0, 0])
    """Small, and large."""
    long_jobs: Counter[str] = field(default_factory=Counter)
    lanes: dict[str, Lane] = field(default_factory=dict)

    def lane(self, name: str) -> Lane:
        """Threads may ask at once, and must get the same one."""
        return self.lanes.get(name) or self.lanes.setdefault(name, Lane())

    def refusal(self, body: int, held: int = 0) -> SemcsiError | None:
        """Why a body of this size cannot be taken, if `held` bytes of it are counted already."""
        if body > (most := self.limits.body_bytes):
            return TooLargeError(f"the body is over {most} bytes; send a smaller batch")
        return None if self.has_room(body, held) else OverloadedError(FULL)

    def has_room(self, size: int, held: int) -> bool:
        limits = self.limits
        if size > limits.inline_bytes:
            return self.buffered[1] + size - held <= limits.large_bytes
        return self.buffered[0] + size - held <= limits.small_bytes

    async def __call__(
        self, route: Route, version: str | None, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Serve a request that came through ASGI."""
        head = Head(route, dict(scope["headers"]), scope["query_string"], version)
        answer: asyncio.Queue[Reply] = asyncio.Queue()
        exchange = Exchange(self, head, answer.put_nowait)
        watcher = None
        try:
            exchange.error, more = self.refusal(head.length), True
            while more and not exchange.error:
                message = await receive()
                if message["type"] != "http.request":
                    exchange.error = MalformedError("the connection closed before the body ended")
                exchange.feed(message.get("body", b""))
                more = message.get("more_body", False)
            exchange.submit()
            if exchange.lane:
                watcher = asyncio.create_task(_abandon_on_disconnect(exchange, receive))
            if (reply := await answer.get()).status != ABANDONED:
                await _send(reply, send)
        finally:
            if watcher:
                watcher.cancel()
            exchange.abandoned = True  # if this task was cancelled
            exchange.release()


class Exchange:
    """One request. Call `feed` as its body comes, then `submit`, and `release` once the reply has
    left. Only bytes that have arrived are counted, so a stalled upload holds next to nothing.
    Set `abandoned` when the caller has left, and a long job stops before its next step.
    """

    def __init__(self, pipeline: Pipeline, head: Head, respond: Callable[[Reply], None]) -> None:
        self.pipeline, self.head, self.respond = pipeline, head, respond
        self.started, self.held, self.samples, self.released = perf_counter(), 0, 0, False
        self.body = io.BytesIO()  # it gives its bytes up without a copy
        self.error: Exception | None = None
        self.work: tuple[Job, Writer] | None = None
        self.lane: str | None = None  # that admitted it, if it is long
        self.abandoned = False
        self.loop = asyncio.get_running_loop()

    def feed(self, chunk: bytes | memoryview) -> None:
        size = self.held + len(chunk)
        self.error = self.error or self.pipeline.refusal(size, self.held)
        if not self.error:
            self.body.write(chunk)
            self._hold(size)

    def submit(self) -> None:
        pipeline, head, limits = self.pipeline, self.head, self.pipeline.limits
        pipeline.in_flight += 1
        try:
            if self.error:
                raise self.error
            if pipeline.in_flight > limits.in_flight:
                raise OverloadedError(f"{limits.in_flight} requests are already waiting; try again")
            quick = self.held <= limits.inline_bytes or (head.is_bytes and not head.encoding)
            if quick and (work := self._read(limits.inline_bytes)) and not work[0].lane:
                # First let all else that has arrived be read, so that it can share a batch.
                self.loop.call_soon(self._on_loop)
            else:
                self._off_loop()
        except Exception as error:
            self._finish(self._failure(error))

    def release(self) -> None:
        self._hold(0)
        self.released = True

    def _hold(self, size: int) -> None:
        if self.released:
            return
        buffered, inline_bytes = self.pipeline.buffered, self.pipeline.limits.inline_bytes
        buffered[self.held > inline_bytes] -= self.held
        buffered[size > inline_bytes] += size
        self.held = size

    def _read(self, most_inflated: int) -> tuple[Job, Writer] | None:
        """Turn the body into a job, unless it inflates to more than `most_inflated` bytes."""
        if not self.head.encoding or self._inflate(most_inflated):
            self.work = self.head.read(self._give_up_body())
        return self.work

    def _inflate(self, most: int) -> bool:
        if (body := inflate(self.body.getvalue(), self.head.encoding, most)) is None:
            return False
        if not self.pipeline.has_room(len(body), self.held):
            raise OverloadedError(FULL)
        self.body = io.BytesIO(body)
        if self.lane:  # it may wait for its turn with all that it has inflated
            self.loop.call_soon_threadsafe(self._hold, len(body))
        return True

    def _give_up_body(self) -> bytes:
        """The reader then has the only reference, and can free the text once it is parsed."""
        with self.body:
            return self.body.getvalue()

    def _check_room(self, job: Job) -> None:
        if job.entries and not self.pipeline.has_room(COMPLEX_BYTES * job.entries, self.held):
            raise OverloadedError(FULL)  # earlier replies are still on their way out

    def _on_loop(self) -> None:
        assert self.work
        job, write = self.work
        try:
            self._check_room(job)
            reply = write(job.at_once(), job.entries)
            self.samples = job.samples
        except Exception as error:
            reply = self._failure(error)
        self._finish(reply)

    def _off_loop(self) -> None:
        pipeline = self.pipeline
        # Parsing takes much memory, so the largest bodies are parsed one at a time.
        large = self.head.encoding or self.held > LARGE_BODY_BYTES
        lane = (self.work and self.work[0].lane) or (LARGE_LANE if large else FEEDBACK_LANE)
        waiting, most = pipeline.long_jobs, pipeline.limits.long_jobs
        if waiting[lane] >= most or waiting.total() >= 2 * most:
            raise OverloadedError(f"{waiting.total()} long requests are already waiting; try again")
        waiting[lane] += 1
        self.lane = lane
        pipeline.lane(lane).add(partial(self._step, self._steps(lane)))

    def _steps(self, lane: str) -> Steps:
        """Begin on `lane`. Each pause yields the next step's lane, and the seconds of work left."""
        if not (self.work or self._read(most := self.pipeline.limits.body_bytes)):
            raise TooLargeError(f"the inflated body is over {most} bytes; send a smaller batch")
        assert self.work
        job, write = self.work
        if job.lane and job.lane != lane:
            lane = job.lane
            yield lane, None
        steps = job.in_steps()
        try:
            while True:
                self._check_room(job)
                yield lane, next(steps)
        except StopIteration as end:
            reply = write(end.value, job.entries)
        self.samples = job.samples
        return reply

    def _step(self, steps: Steps) -> None:
        """On a lane's thread."""
        try:
            if not self.abandoned:
                lane, seconds_left = next(steps)
                return self.pipeline.lane(lane).add(partial(self._step, steps), seconds_left)
            steps.close()
            reply = Reply([], status=ABANDONED)
        except StopIteration as end:
            reply = end.value
        except (Exception, SystemExit) as error:  # a user's scheme may call sys.exit
            reply = self._failure(error)
        self.loop.call_soon_threadsafe(self._finish, reply)
        return None

    def _failure(self, error: BaseException) -> Reply:
        self.error = None  # its traceback refers to this exchange, and would keep the body alive
        if not isinstance(error, SemcsiError):
            logger.error("request failed", exc_info=error, extra={"route": self.head.route.path})
            error = SemcsiError("internal error; the service's log has the cause")
        return error_reply(error)

    def _finish(self, reply: Reply) -> None:
        pipeline, reply.seconds = self.pipeline, perf_counter() - self.started
        pipeline.in_flight -= 1
        if self.lane:
            pipeline.long_jobs[self.lane] -= 1
        self.body.close()
        self.work = None
        self._hold(reply.size)
        self.respond(reply)
        pipeline.metrics.record(self.head.route.path, reply.status, self.samples, reply.seconds)


async def _abandon_on_disconnect(exchange: Exchange, receive: Receive) -> None:
    exchange.abandoned = (await receive())["type"] == "http.disconnect"


async def _send(reply: Reply, send: Send) -> None:
    """In pieces, so that a slow reader keeps its bytes counted and other callers get their turn."""
    headers = [tuple(line.split(b": ")) for line in reply.headers().splitlines()]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    piece = b""
    for part in reply.stream or reply.parts:
        for start in range(0, len(part), CHUNK_BYTES):
            if piece:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                await asyncio.sleep(0)
            piece = bytes(part[start : start + CHUNK_BYTES])
    await send({"type": "http.response.body", "body": piece})
