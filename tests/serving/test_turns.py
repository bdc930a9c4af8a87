"""Long jobs take turns, and stop when their caller leaves. No test here looks at a clock."""

import asyncio
import socket
import threading
from functools import partial
from queue import SimpleQueue

import httpx
import numpy as np
import pytest
import uvicorn

import semcsi
from semcsi.api import wire
from semcsi.api.effort import encoding_seconds
from semcsi.api.report_parts import report_request
from semcsi.serving.connection import Connection
from semcsi.serving.jobs import HUGE_LANE, LARGE_LANE, REPORT_LANE, Job, Lane
from semcsi.serving.report_jobs import report_job
from semcsi_ue.app import create_app
from support import BINARY

CONFIG = semcsi.ReportConfig(columns=2, rows=2, layout="3gpp", tones=8, scheme="type1")
ONES = np.ones((1024, 1, 8, 8), np.complex64)
WAIT_S = 60


@pytest.fixture(scope="module")
def server():
    config = uvicorn.Config(create_app(), http=Connection, access_log=False, log_level="error")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        running = uvicorn.Server(config)
        (thread := threading.Thread(target=running.run, args=([listener],))).start()
        config.port = listener.getsockname()[1]
        yield config
        running.should_exit = True
        thread.join()


class Steps:
    """Stands before `semcsi.report`: tells each step's samples, and holds it until told to go."""

    def __init__(self):
        self.begun, self.go, self._report = SimpleQueue(), threading.Semaphore(0), semcsi.report

    def __call__(self, channel, **arguments):
        self.begun.put(len(channel))
        assert self.go.acquire(timeout=WAIT_S)
        return self._report(channel, **arguments)


@pytest.fixture
def steps(server, monkeypatch):
    monkeypatch.setattr(semcsi, "report", steps := Steps(), raising=False)
    return steps


def post(server, channel, *headers):
    """An open connection that has asked for these reports."""
    path, body = report_request(CONFIG, channel)
    lines = [f"POST {path} HTTP/1.1", "host: x", f"content-type: {wire.BINARY}", *headers]
    head = "\r\n".join([*lines, f"content-length: {len(body)}", "", ""])
    connection = socket.create_connection(("127.0.0.1", server.port), WAIT_S)
    connection.sendall(head.encode() + body)
    return connection


def until(condition):
    for _ in range(100 * WAIT_S):
        if condition():
            return
        threading.Event().wait(0.01)
    pytest.fail("it never happened")


def test_a_single_report_goes_between_the_steps_of_a_batch(server, steps):
    with post(server, ONES) as batch:
        first = steps.begun.get(timeout=WAIT_S)
        with post(server, ONES[:1]) as single:
            until(lambda: server.app.pipeline.in_flight == 2)
            steps.go.release(2)
            assert single.recv(4096).startswith(b"HTTP/1.1 200")
        assert (first < 128, steps.begun.get()) == (True, 1)
        steps.go.release(len(ONES))
        assert batch.recv(4096).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("headers", [[], ["connection: close"]], ids=["direct", "through ASGI"])
def test_work_stops_when_its_caller_leaves(server, steps, headers):
    pipeline = server.app.pipeline
    with post(server, ONES, *headers):
        steps.begun.get(timeout=WAIT_S)
        post(server, ONES, *headers).close()  # one that is still waiting for its turn
        until(lambda: pipeline.in_flight == 2)
    for _ in range(2):  # by now the event loop has seen both leave
        httpx.get(f"http://127.0.0.1:{server.port}/readyz")
    steps.go.release(2 * len(ONES))
    until(lambda: not pipeline.in_flight and not any(pipeline.buffered))
    assert steps.begun.empty()
    assert 'status="499"' in httpx.get(f"http://127.0.0.1:{server.port}/metrics").text


def test_a_batch_of_pilots_is_encoded_in_steps_whatever_its_axes(encoder, pilots):
    many = np.resize(pilots, (300, 64, 43))
    last = np.moveaxis(many, 0, -1).copy()

    async def scenario():
        transport = httpx.ASGITransport(create_app())
        async with httpx.AsyncClient(transport=transport, base_url="http://ue") as http:
            path = "/v1/encode?shape=64,43,300&order=C&axes=antenna,pilot,batch&layout=sionna"
            sent = await http.post(path, content=last.tobytes(), headers=BINARY)
            last[..., 290] = 0
            return sent, await http.post(path, content=last.tobytes(), headers=BINARY)

    sent, refused = asyncio.run(scenario())
    assert sent.content == wire.dumps(encoder.encode(many, layout="sionna").fields())
    assert "sample 290 is all zero" in refused.text


@pytest.mark.parametrize(
    ("changes", "receivers", "lane", "most"),
    [
        ({"columns": 8, "tones": 52}, 4, REPORT_LANE, 40),
        ({"columns": 4, "history": 32}, 1, REPORT_LANE, 5),
        ({"columns": 64, "tones": 52}, 4, REPORT_LANE, 8),
        ({"columns": 8, "tones": 52, "bits": 4096, "objective": "channel"}, 4, REPORT_LANE, 1),
        ({"columns": 64, "tones": 52, "bits": 4096, "objective": "channel"}, 4, LARGE_LANE, 1),
        ({"columns": 64, "tones": 275, "subband": 1, "bits": 1024, "rank": 4}, 4, HUGE_LANE, 1),
    ],
)
def test_heavy_reports_begin_with_few_samples(changes, receivers, lane, most):
    config = CONFIG.replace(scheme="paths", **changes)
    job = report_job(len, 1024, sum, config, encoding_seconds(config, receivers))
    assert (job.lane, job.first_step <= most) == (lane, True)


def test_steps_shrink_when_they_are_slow_and_cover_each_sample_once(monkeypatch):
    now, spans = [0.0], []

    def run(span):
        now[0] += len(span) * (0.001 if span.start < 200 else 0.05)
        spans.append(span)

    monkeypatch.setattr("semcsi.serving.jobs.perf_counter", lambda: now[0])
    list(Job(run, 600, first_step=4, largest_step=32).in_steps())
    assert [place for span in spans for place in span] == list(range(600))
    assert max(map(len, spans)) == 32
    assert len(spans[-2]) <= 4


def test_a_lane_serves_new_jobs_first_but_starves_no_older_one():
    lane, order, release, done = Lane(), [], threading.Event(), threading.Event()
    started = threading.Event()
    lane.add(lambda: (started.set(), release.wait(WAIT_S)))
    started.wait(WAIT_S)

    def new_and_another():
        order.append("new")
        lane.add(partial(order.append, "newer"))

    lane.add(lambda: (order.append("long"), done.set()), seconds_left=9)
    lane.add(partial(order.append, "short"), seconds_left=1)
    lane.add(new_and_another)
    release.set()
    done.wait(WAIT_S)
    assert order == ["new", "short", "newer", "long"]
