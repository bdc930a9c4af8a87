"""Overload, faults, keys, metrics and shutdown."""

import asyncio
import json
import signal
import socket
import threading
import time
import tracemalloc
from dataclasses import replace
from functools import partial

import httpx
import numpy as np
import pytest
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

import semcsi
from semcsi.errors import UnauthorizedError
from semcsi.serving import connection as bounds
from semcsi.serving.jobs import FEEDBACK_LANE
from semcsi_console.local import child
from semcsi_ue.app import LIMITS, create_app
from support import BINARY, assert_error, plane_wave, refused, run_json

BODY = plane_wave(3, 13).astype(np.complex64).tobytes()
PATH = "/v1/encode?shape=64,43"


def in_process(scenario, **limits):
    """Run `scenario(http, app)` against a UE with small limits."""
    app = create_app(limits=replace(LIMITS, **limits))

    async def main():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://ue", headers=BINARY
        ) as http:
            await scenario(http, app)

    asyncio.run(main())
    pipeline = app.pipeline
    assert (pipeline.in_flight, pipeline.long_jobs.total(), pipeline.buffered) == (0, 0, [0, 0])


def start_upload(url, declared=None):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30)
    head = f"POST {PATH} HTTP/1.1\r\nhost: x\r\ncontent-type: application/octet-stream\r\n"
    head += f"content-length: {declared or len(BODY)}\r\n\r\n"
    connection.sendall(head.encode() + BODY[:100])
    return connection


def test_too_much_work_is_refused_while_probes_answer():
    async def scenario(http, _):
        *replies, probe = await asyncio.gather(
            *(http.post(PATH, content=BODY) for _ in range(10)), http.get("/readyz")
        )
        assert [reply.status_code for reply in replies] == [200] * 4 + [503] * 6
        assert len({reply.text for reply in replies[:4]}) == 1
        assert replies[-1].headers["retry-after"] == "1"
        assert probe.status_code == 200

    in_process(scenario, in_flight=4)


def test_a_bad_sample_does_not_fail_those_that_arrived_with_it():
    async def scenario(http, _):
        replies = await asyncio.gather(
            *(http.post(PATH, content=b) for b in (BODY, bytes(len(BODY)), BODY))
        )
        assert [reply.status_code for reply in replies] == [200, 422, 200]

    in_process(scenario)


def test_a_long_job_does_not_hold_up_single_callers():
    async def scenario(http, app):
        release = threading.Event()
        app.pipeline.lane(FEEDBACK_LANE).add(partial(release.wait, 30))
        batch = asyncio.create_task(http.post("/v1/encode?shape=20,64,43", content=BODY * 20))
        assert (await http.post(PATH, content=BODY)).status_code == 200
        assert_error(
            await http.post("/v1/encode?shape=20,64,43", content=BODY * 20), 503, "long requests"
        )
        release.set()
        assert (await batch).status_code == 200

    in_process(scenario, long_jobs=1)


def test_stalled_uploads_are_bounded_and_leave_room_for_small_requests():
    async def scenario(http, app):
        resume = asyncio.Event()

        async def stalling():
            yield BODY * 40
            await resume.wait()

        large = "/v1/encode?shape=40,64,43"
        stalled = asyncio.create_task(http.post(large, content=stalling()))
        while not any(app.pipeline.buffered):
            await asyncio.sleep(0)
        assert_error(await http.post(large, content=BODY * 40), 503, "buffered")
        assert (await http.post(PATH, content=BODY)).status_code == 200
        resume.set()
        assert (await stalled).status_code == 200

    in_process(scenario, large_bytes=40 * len(BODY))


@pytest.fixture(scope="module")
def impatient():
    """The configuration of a UE that waits 0.3 s where the real one waits 10. It has the event loop
    that Windows users get, while all other tests run on uvloop.
    """
    config = uvicorn.Config(
        create_app(),
        http=bounds.Connection,
        ws="none",
        loop="asyncio",
        access_log=False,
        log_level="error",
    )
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        patch.setattr(bounds, "STALL_S", 0.3)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        config.port = listener.getsockname()[1]
        yield config
        server.should_exit = True
        thread.join()


PROBE = b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n"


@pytest.mark.parametrize(
    ("start", "late"),
    [
        (b"GET /healthz HTTP/1.1\r\nhost: x\r\nx: ", b"headers"),
        (PROBE + b"GET /healthz HTTP/1.1\r\nhost: x\r\nx: ", b"headers"),
        (b"POST /v1/encode HTTP/1.1\r\nhost: x\r\ncontent-length: 9999\r\n\r\n", b"body"),
        (
            b"POST /v1/encode HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\nfff\r\n",
            b"body",
        ),
        (b"POST /nowhere HTTP/1.1\r\nhost: x\r\ncontent-length: 9999\r\n\r\n", b"body"),
    ],
)
def test_a_trickle_does_not_put_off_the_deadline(impatient, start, late):
    with socket.create_connection(("127.0.0.1", impatient.port), timeout=0.02) as connection:
        connection.sendall(start)
        replies = b""
        for _ in range(1000):
            try:
                replies += connection.recv(4096)
            except TimeoutError:
                connection.sendall(b"y")
            if b"stalled" in replies:
                break
    assert b"HTTP/1.1 408" in replies
    assert b"the %b did not arrive" % late in replies


def test_a_connection_may_rest_between_requests_that_came_in_pieces(impatient):
    with socket.create_connection(("127.0.0.1", impatient.port), timeout=30) as connection:
        for _ in range(2):
            connection.sendall(PROBE[:-1])
            time.sleep(0.01)
            connection.sendall(PROBE[-1:])
            time.sleep(0.4)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_requests_sent_back_to_back_are_answered_in_order(urls, impatient):
    """Long and short ones, with and without uvicorn, and in packets that end anywhere."""

    def post(samples, extra=""):
        head = f"POST /v1/encode?shape={samples},64,43 HTTP/1.1\r\nhost: x\r\n{extra}"
        head += f"content-type: {BINARY['content-type']}\r\n"
        return f"{head}content-length: {samples * len(BODY)}\r\n\r\n".encode() + BODY * samples

    stream = post(20) + post(1) + post(2, "content-encoding: br\r\n") + post(3) + PROBE
    stream += post(21) + post(4, "connection: close\r\n")
    for port, size in ((httpx.URL(urls[0]).port, 1013), (impatient.port, len(stream))):
        with socket.create_connection(("127.0.0.1", port), 30) as connection:
            for start in range(0, len(stream), size):
                connection.sendall(stream[start : start + size])
            _, *replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")
        bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
        assert [len(body.get("embedding", ())) for body in bodies] == [20, 1, 0, 3, 0, 21, 4]


def test_callers_that_vanish_leave_nothing_held(impatient):
    for length, sent in ((9, 5), (len(BODY), len(BODY)), (40 * len(BODY), 40 * len(BODY))):
        head = f"POST /v1/encode?shape={length // len(BODY)},64,43 HTTP/1.1\r\nhost: x\r\n"
        head += f"content-type: {BINARY['content-type']}\r\ncontent-length: {length}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", impatient.port)) as connection:
            connection.sendall(head.encode() + (BODY * 40)[:sent])
            time.sleep(0.01)
    pipeline, deadline = impatient.app.pipeline, time.monotonic() + 30
    while any(pipeline.buffered) or pipeline.in_flight:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_json_of_short_numbers_takes_little_memory():
    row = b"[" + b"1," * 42 + b"1]"
    sample = b"[" + b",".join([row] * 64) + b"]"
    part = b"[" + b",".join([sample] * 200) + b"]"
    body = b'{"pilots":{"real":%b,"imag":%b}}' % (part, part)

    async def scenario(http, _):
        tracemalloc.start()
        reply = await http.post("/v1/encode", content=body, headers={"content-type": ""})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(reply.json()["embedding"]) == 200
        assert peak < 6 * len(body)

    in_process(scenario)


def test_an_oversized_body_is_refused_before_it_is_sent(urls, gnb):
    with start_upload(urls[0], declared=10**10) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    assert_error(
        gnb.post("/v1/beam", content=(b" " * 2**16 for _ in range(20))), 413, "body is over"
    )


@pytest.mark.parametrize(
    ("size", "end", "status"),
    [(66_000, b"", b"400"), (70_000, b"\r\n\r\n", b"400"), (65_000, b"\r\n\r\n", b"200")],
)
def test_the_size_of_the_headers_is_bounded(urls, size, end, status):
    with socket.create_connection(("127.0.0.1", httpx.URL(urls[0]).port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: x\r\nx: " + b"y" * size + end)
        assert connection.recv(4096).startswith(b"HTTP/1.1 " + status)


@pytest.mark.parametrize("options", [[], ["--access-log"]], ids=str)
def test_sigterm_finishes_what_is_in_flight(options):
    with child("serve", "ue", *options) as ue:
        start_upload(ue.url).close()  # a client that vanishes
        with start_upload(ue.url) as connection:
            assert httpx.get(f"{ue.url}/readyz").status_code == 200
            ue.process.send_signal(signal.SIGTERM)
            while "Waiting for connections" not in ue.log.read_text("utf-8"):
                assert ue.process.poll() is None
            connection.sendall(BODY[100:])
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert ue.process.wait(30) == 0
        lines = list(map(json.loads, ue.log.read_text("utf-8").splitlines()))
    assert {line["level"] for line in lines} == {"info"}
    logged = any((line.get("path"), line.get("status")) == (PATH, 200) for line in lines)
    assert logged == bool(options)


def test_the_api_key_guards_all_but_the_probes(monkeypatch, pilots):
    monkeypatch.setenv("SEMCSI_API_KEY", "sesame")
    with child("serve", "ue") as ue:
        assert len(semcsi.Client(ue.url).encode(pilots)) == 20
        assert (
            run_json("loadtest", "--hop", "ue", "--ue-url", ue.url, "--duration", 0.1)["completed"]
            == 20
        )
        with pytest.raises(UnauthorizedError):
            semcsi.Client(ue.url, api_key="sesam").encode(pilots)
        assert httpx.get(f"{ue.url}/metrics", headers={"x-api-key": "sesame"}).status_code == 200
        for path in ("/v1/model", "/metrics", "/v2", "/v2/models/encoder"):
            assert_error(httpx.get(ue.url + path), 401, "needs an API key")
        wrong = httpx.post(ue.url + PATH, content=BODY, headers={"authorization": "Bearer sesam"})
        assert_error(wrong, 401, "the API key is wrong")
        assert wrong.headers["www-authenticate"] == "Bearer"
        document = httpx.get(f"{ue.url}/openapi.json").json()
        assert document["components"]["securitySchemes"]["HTTPBearer"]["scheme"] == "bearer"
        assert document["paths"]["/v1/encode"]["post"]["security"] == [{"HTTPBearer": []}]
        assert_error(httpx.post(ue.url + PATH, content=BODY, headers=BINARY), 401, "API key")
        assert all(
            httpx.get(ue.url + path).is_success
            for path in (
                "/healthz",
                "/readyz",
                "/v2/health/ready",
                "/docs",
                "/docs-assets/favicon.png",
            )
        )
        assert "sesame" not in ue.log.read_text("utf-8")


def test_workers_add_up_their_metrics_and_end_with_their_supervisor():
    with child("serve", "ue", "--workers", "2") as ue:
        for number in range(30):  # a new connection each time, so that both workers get some
            httpx.post(ue.url + PATH, content=BODY, headers=BINARY, timeout=30, verify=False)
            httpx.post(f"{ue.url}/v2/models/encoder/versions/{number}/infer", verify=False)
        families = text_string_to_metric_families(httpx.get(f"{ue.url}/metrics").text)
        ue.process.kill()
        deadline = time.monotonic() + 60
        with pytest.raises(ConnectionError):
            while time.monotonic() < deadline:
                socket.create_connection(("127.0.0.1", httpx.URL(ue.url).port)).close()
                time.sleep(0.1)
    counts = {
        (sample.labels["route"], sample.labels["status"]): sample.value
        for family in families
        for sample in family.samples
        if sample.name == "semcsi_requests_total"
    }
    assert counts == {
        ("/v1/encode", "200"): 30,
        ("/v2/models/encoder/versions/{version}/infer", "400"): 30,
    }


@pytest.mark.parametrize("name", ["PROMETHEUS_MULTIPROC_DIR", "prometheus_multiproc_dir"])
def test_a_missing_folder_for_metrics_is_refused_at_the_start(monkeypatch, tmp_path, name):
    monkeypatch.setenv(name, str(tmp_path / "missing"))
    with pytest.raises(semcsi.InputError, match=name):
        create_app()


def test_old_connections_are_closed_after_a_reply():
    with child("serve", "gnb", "--connection-age", "1") as gnb, httpx.Client() as http:
        http.get(f"{gnb.url}/readyz")
        time.sleep(1)
        assert http.post(f"{gnb.url}/v1/beam", json={}).headers["connection"] == "close"


def test_a_taken_port_is_a_clear_error(urls):
    assert "cannot listen" in refused("serve", "gnb", "--port", httpx.URL(urls[1]).port)
