"""Overload, faults, keys, metrics and shutdown."""

import asyncio
import json
import signal
import socket
import threading
from dataclasses import replace

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import semcsi
from semcsi.errors import UnauthorizedError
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
    assert (app.pipeline.in_flight, app.pipeline.long_jobs, app.pipeline.buffered) == (0, 0, 0)


def start_upload(url, declared=None):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30)
    head = f"POST {PATH} HTTP/1.1\r\ncontent-type: application/octet-stream\r\n"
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
        app.pipeline._thread.submit(release.wait, 30)
        batch = asyncio.create_task(http.post("/v1/encode?shape=20,64,43", content=BODY * 20))
        assert (await http.post(PATH, content=BODY)).status_code == 200
        assert_error(
            await http.post("/v1/encode?shape=20,64,43", content=BODY * 20), 503, "large requests"
        )
        release.set()
        assert (await batch).status_code == 200

    in_process(scenario, long_jobs=1)


def test_stalled_uploads_are_bounded_and_let_go():
    async def stalling():
        yield BODY
        await asyncio.Event().wait()

    async def scenario(http, _):
        stalled, second = await asyncio.gather(
            http.post(PATH, content=stalling()), http.post(PATH, content=BODY)
        )
        assert_error(stalled, 408, "did not arrive")
        assert_error(second, 503, "buffered")
        assert (await http.post(PATH, content=BODY)).status_code == 200

    in_process(scenario, stall_s=0.2, buffered_bytes=30_000)


def test_an_oversized_body_is_refused_before_it_is_sent(urls, gnb):
    with start_upload(urls[0], declared=10**10) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    assert_error(
        gnb.post("/v1/beam", content=(b" " * 2**16 for _ in range(20))), 413, "body is over"
    )


def test_endless_headers_are_cut_off(urls):
    with socket.create_connection(("127.0.0.1", httpx.URL(urls[0]).port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nx: " + b"y" * 66_000)
        assert connection.recv(4096).startswith(b"HTTP/1.1 400")


def test_sigterm_finishes_what_is_in_flight():
    with child("serve", "ue", "--access-log") as ue:
        start_upload(ue.url).close()  # a client that vanishes
        with start_upload(ue.url) as connection:
            assert httpx.get(f"{ue.url}/readyz").status_code == 200
            ue.process.send_signal(signal.SIGTERM)
            while "Waiting for connections" not in ue.log.read_text():
                assert ue.process.poll() is None
            connection.sendall(BODY[100:])
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert ue.process.wait(30) == 0
        lines = list(map(json.loads, ue.log.read_text().splitlines()))
    assert {line["level"] for line in lines} == {"info"}
    assert any((line.get("path"), line.get("status")) == (PATH, 200) for line in lines)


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
        for path in ("/v1/model", "/metrics", "/v2", "/openapi.json"):
            assert_error(httpx.get(ue.url + path), 401, "API key")
        assert_error(httpx.post(ue.url + PATH, content=BODY, headers=BINARY), 401, "API key")
        assert all(
            httpx.get(ue.url + path).is_success
            for path in ("/healthz", "/readyz", "/v2/health/ready")
        )
        assert "sesame" not in ue.log.read_text()


def test_metrics_add_up_over_workers_and_have_bounded_labels():
    with child("serve", "ue", "--workers", "2") as ue:
        for number in range(30):  # a new connection each time, so that both workers get some
            httpx.post(ue.url + PATH, content=BODY, headers=BINARY, timeout=30, verify=False)
            httpx.post(f"{ue.url}/v2/models/encoder/versions/{number}/infer", verify=False)
        families = text_string_to_metric_families(httpx.get(f"{ue.url}/metrics").text)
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


def test_a_taken_port_is_a_clear_error(urls):
    assert "cannot listen" in refused("serve", "gnb", "--port", httpx.URL(urls[1]).port)
