"""Ordinary HTTP clients, as they behave by default."""

import gzip
import json
import socket
import subprocess
import time
import zlib

import httpx
import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import semcsi_gnb.app
import semcsi_ue.app
from semcsi.api import wire
from semcsi.errors import InputError
from semcsi.serving import parsing
from support import BINARY, ROOT, as_json, assert_error, plane_wave, program

WAVE = plane_wave(3, 13).astype(np.complex64)
PATH = "/v1/encode?shape=64,43"
CALLERS = ROOT / "tests/serving/callers"


@pytest.fixture
def file(tmp_path):
    WAVE.tofile(path := tmp_path / "pilots.bin")
    return path


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def beams(*command):
    return [json.loads(line)["beam"] for line in output(*command).splitlines()]


def test_java(urls, file):
    assert beams(program("java"), CALLERS / "Beam.java", *urls, file) == [61, 61]


@pytest.mark.parametrize("peer", ["kserve", "mlserver"])
def test_the_clients_of_other_servers(urls, file, peer):
    if not (python := ROOT / f".venv-{peer}" / "bin" / "python").exists():
        pytest.skip(f"run `make .venv-{peer}/ready` first")
    assert beams(python, CALLERS / f"{peer}_beam.py", *urls, file) == [61, 61]


def test_what_those_clients_add_and_read(ue):
    """So that it is tested where they are not installed."""
    codec = {"parameters": {"content_type": "np"}}
    tensor = {"name": "pilots", "datatype": "FP32", "shape": [1, 64, 43, 2], **codec}
    tensor["data"] = WAVE.view("f4").ravel().tolist()
    body = {"model_name": "encoder", "inputs": [tensor], **codec}
    assert ue.post("/v2/models/encoder/infer", json=body).status_code == 200
    assert ue.get("/v2/health/live").json()["live"] is True
    assert ue.get("/v2/health/ready").json()["ready"] is True


def test_curl_offering_http2(urls, file):
    curl = program("curl"), "-sS", "--noproxy", "*", "--http2", "--data-binary"
    sent = output(*curl, f"@{file}", "-H", f"content-type: {wire.BINARY}", urls[0] + PATH)
    assert beams(*curl, sent, f"{urls[1]}/v1/beam") == [61]


@pytest.mark.parametrize("cut", [5, 75, -2])
def test_an_upgrade_is_ignored_wherever_its_packets_end(urls, cut):
    head = f"POST {PATH} HTTP/1.1\r\nhost: x\r\nConnection: Upgrade\r\nUPGRADE: websocket\r\n"
    head += f"content-type: {wire.BINARY}\r\ncontent-length: {WAVE.nbytes}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(urls[0]).port), timeout=30) as connection:
        connection.sendall(head[:cut].encode())
        time.sleep(0.05)
        connection.sendall(head[cut:].encode() + WAVE.tobytes())
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


COMPRESSORS = {
    "gzip": ("gzip", gzip.compress),
    "gzip in two members": ("GZIP", lambda b: gzip.compress(b[:9]) + gzip.compress(b[9:])),
    "deflate": ("deflate", zlib.compress),
    "bare deflate": ("deflate", lambda b: zlib.compress(b, wbits=-15)),
}


@pytest.mark.parametrize(("encoding", "compress"), COMPRESSORS.values(), ids=COMPRESSORS)
def test_compressed_bodies(ue, gnb, encoding, compress):
    headers = {"content-encoding": encoding}
    for count in (1, 40):
        body = compress(WAVE.tobytes() * count)
        sent = ue.post(f"/v1/encode?shape={count},64,43", content=body, headers=headers | BINARY)
        reply = gnb.post("/v1/beam", content=compress(sent.content), headers=headers)
        assert reply.json()["beam"] == [61] * count
    swollen = compress(sent.content + b" " * 2**20)
    assert_error(gnb.post("/v1/beam", content=swollen, headers=headers), 413, "inflated")
    for damaged in (compress(sent.content)[:-1], sent.content):
        assert_error(gnb.post("/v1/beam", content=damaged, headers=headers), 400, "not valid")


def test_a_body_of_another_kind_is_named(ue, gnb):
    assert_error(ue.post(PATH, content=WAVE.tobytes()), 400, f"Content-Type: {wire.BINARY}")
    assert_error(gnb.post("/v1/beam", content=WAVE.tobytes(), headers=BINARY), 400, "only JSON")
    for http, path in ((ue, PATH), (ue, "/v2/models/encoder/infer"), (gnb, "/v1/beam")):
        assert_error(http.post(path, files={"file": WAVE.tobytes()}), 400, "multipart")
        assert_error(http.post(path, content=gzip.compress(b"{}")), 400, "Content-Encoding: gzip")
        assert_error(
            http.post(path, content=b"{}", headers={"content-encoding": "br"}), 422, "gzip"
        )


def test_every_route_reads_json_by_the_same_rules(ue, gnb):
    for http in (ue, gnb):
        for path, item in http.get("/openapi.json").json()["paths"].items():
            if "post" in item and "{" not in path:
                example = json.dumps(item["post"]["requestBody"]["content"][wire.JSON]["example"])
                assert http.post(path, content=example.encode("utf-16")).status_code == 200
                twice = example[:-1] + "," + example[1:]
                assert_error(http.post(path, content=twice), 422, "same field twice")
                assert_error(http.post(path, content=example[:-1] + ',"x":NaN}'), 400, "NaN")


@given(
    values=arrays("f4", array_shapes(max_dims=4, max_side=6), elements=st.floats(-9, 9, width=32)),
    indent=st.sampled_from([None, 1]),
    edit=st.sampled_from(["[", "]", ",", "1", ",1", ",[1]", "],[", "[]", " ", '"', "true", ""]),
    place=st.floats(0, 1),
)
def test_arrays_read_in_pieces_are_those_of_a_plain_parser(values, indent, edit, place):
    def plain(text):
        try:
            nested = np.array(json.loads(text), object)
            assert nested.size and {type(x) for x in nested.flat} <= {int, float}
            return nested.astype("f4").tolist()
        except ValueError, AssertionError:
            return None

    def ours(text):
        try:
            field = parsing.loads_with_arrays(b'{"data":%b}' % text.encode())["data"]
            return parsing.as_numbers(field, "data").tolist()
        except InputError:
            return None

    text = json.dumps(values.tolist(), indent=indent)
    at = 1 + int(place * (len(text) - 1))
    with pytest.MonkeyPatch.context() as patch, np.errstate(over="ignore"):
        patch.setattr(parsing, "PIECE_BYTES", 64)
        assert ours(text) == values.tolist()
        for edited in (text[:at] + edit + text[at:], text[:at] + edit + text[at + 1 :]):
            assert ours(edited) == plain(edited)


def test_test_client_middleware_and_mounting():
    ue, gnb = semcsi_ue.app.create_app(api_key="sesame"), semcsi_gnb.app.create_app()
    ue.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["*"])
    gnb.add_middleware(GZipMiddleware)

    @ue.middleware("http")
    async def stamp(request, call_next):
        reply = await call_next(request)
        reply.headers["x-seen"] = "yes"
        return reply

    body, key = {"pilots": as_json(WAVE)}, {"x-api-key": "sesame"}
    sent = TestClient(ue).post("/v1/encode", json=body, headers=key)
    refused = TestClient(ue).post("/v1/encode", json=body)
    assert [(r.status_code, r.headers["x-seen"]) for r in (sent, refused)] == [
        (200, "yes"),
        (401, "yes"),
    ]
    preflight = {"origin": "http://localhost", "access-control-request-method": "POST"}
    assert TestClient(ue).options("/v1/encode", headers=preflight).status_code == 200
    csi = TestClient(gnb).post("/v1/csi?subcarriers=all", json=sent.json())
    assert csi.headers["content-encoding"] == "gzip"
    assert np.shape(csi.json()["csi"]["real"]) == (64, 512)

    gnb.user_middleware.clear()
    assert TestClient(gnb).post("/v1/beam", json=sent.json()).json()["beam"] == 61
    (outer := FastAPI()).mount("/gnb", gnb)
    assert TestClient(outer).post("/gnb/v1/beam", json=sent.json()).json()["beam"] == 61


def test_the_docs_describe_every_option_and_suggest_none(ue):
    paths = ue.get("/openapi.json").json()["paths"]
    for path, needed in (("encode", {"layout", "bits"}), ("report", {"columns", "noise_power"})):
        options = {p["name"]: p for p in paths[f"/v1/{path}"]["post"]["parameters"]}
        assert options.keys() >= needed | {"axes", "shape", "order"}
        assert all(p["description"] and "default" not in p["schema"] for p in options.values())
