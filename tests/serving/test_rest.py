import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import orjson
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from semcsi.api import wire
from semcsi_console.local import services
from support import BINARY, SIZES, as_json, assert_error, from_json, plane_wave

WAVE = plane_wave(3, 13).astype(np.complex64)


@pytest.fixture(scope="module")
def feedback(ue):
    return ue.post("/v1/encode", json={"pilots": as_json(WAVE)}).json()


@pytest.mark.parametrize("bits", SIZES)
def test_rest_equals_in_process(ue, gnb, encoder, decoder, pilots, bits):
    local, options = encoder.encode(pilots, layout="sionna", bits=bits), {"layout": "sionna"}
    options |= {"bits": bits} if bits else {}
    sent = ue.post("/v1/encode", json={"pilots": as_json(pilots), **options}).json()
    query = options | {"shape": "20,64,43"}
    assert (
        ue.post("/v1/encode", params=query, content=pilots.tobytes(), headers=BINARY).json() == sent
    )
    if bits:
        assert (sent["payload"], "embedding" in sent) == (local.payload, False)
        assert {len(payload) for payload in sent["payload"]} == {bits // 4}
    else:
        assert (np.float32(sent["embedding"]) == local.embedding).all()

    beams = gnb.post("/v1/beam", json=sent | {"top_k": 3, "precoder": True}).json()
    assert beams["beam"] == decoder.beam(local).tolist()
    assert beams["candidates"] == decoder.candidates(local, 3).beams.tolist()
    np.testing.assert_allclose(from_json(beams["precoder"]), decoder.precoder(local), atol=1e-7)
    by_subband = from_json(gnb.post("/v1/beam?subbands=true", json=sent).json()["precoder"])
    assert (by_subband.astype(np.complex64) == decoder.precoder(local, subbands=True)).all()
    assert gnb.post("/v1/rank", json=sent).json()["rank"] == decoder.rank(local).tolist()
    reply = gnb.post("/v1/csi", json=sent).json()
    assert reply["timing"] == ("first_path" if bits else "absolute")
    assert (from_json(reply["csi"]).astype(np.complex64) == decoder.csi(local)).all()
    raw = gnb.post("/v1/csi?subcarriers=all", json=sent, headers={"accept": BINARY["content-type"]})
    assert raw.headers["x-shape"] == "20,64,512"
    assert raw.content == decoder.csi(local, subcarriers="all").tobytes()


def test_only_two_dimensions_give_a_single_result(ue, gnb, feedback):
    assert gnb.post("/v1/beam", json=feedback).json()["beam"] == 61
    assert from_json(gnb.post("/v1/csi", json=feedback).json()["csi"]).shape == (64, 43)
    for body in (
        {"pilots": as_json(WAVE[None])},
        {"pilots": as_json(WAVE.T[:, None]), "axes": "pilot,antenna"},
        {"pilots": WAVE[None, ..., None].view("f4").tolist()},
    ):
        sent = ue.post("/v1/encode", json=body).json()
        assert gnb.post("/v1/beam", json=sent).json()["beam"] == [61]


def test_the_batch_is_first_unless_the_caller_says_otherwise(ue, gnb):
    def beams(query, content):
        sent = ue.post(f"/v1/encode?{query}", content=content, headers=BINARY)
        return gnb.post("/v1/beam", json=sent.json()).json()["beam"]

    last = np.stack([WAVE, plane_wave(1, 2), WAVE], axis=-1).astype(np.complex64)
    assert beams("shape=64,43,3&order=F", last.tobytes("F")) == [61, 18, 61]
    assert beams("shape=64,43,3&order=C&axes=antenna,pilot,batch", last.tobytes()) == [61, 18, 61]
    assert beams("shape=64,43&order=F", WAVE.tobytes("F")) == 61
    unstated = ue.post("/v1/encode?shape=64,43,3", content=last.tobytes("F"), headers=BINARY)
    assert_error(unstated, 422, "order=F")
    assert_error(ue.post("/v1/encode", json={"pilots": as_json(last)}), 422, "add axes=")


def test_a_simulators_shape_needs_its_layout(ue):
    body = {"pilots": as_json(WAVE[None, None])}
    assert_error(ue.post("/v1/encode", json=body), 422, 'layout="deepmimo"')
    raw = ue.post("/v1/encode?shape=1,1,64,43", content=WAVE.tobytes(), headers=BINARY)
    assert_error(raw, 422, 'layout="deepmimo"')
    assert ue.post("/v1/encode?layout=deepmimo", json=body).json()["layout"] == "deepmimo"


@pytest.mark.parametrize("content_type", ["", "text/plain", "application/x-www-form-urlencoded"])
def test_json_is_read_whatever_the_content_type(ue, gnb, feedback, content_type):
    headers = {"content-type": content_type}
    body = json.dumps({"pilots": as_json(WAVE)}).encode("utf-8-sig")
    assert ue.post("/v1/encode", content=body, headers=headers).json() == feedback
    assert gnb.post("/v1/beam", content=json.dumps(feedback), headers=headers).json()["beam"] == 61


def with_entry(text):
    body = as_json(WAVE)
    body["imag"][5][7] = "HERE"
    return json.dumps({"pilots": body}).replace('"HERE"', text)


BAD_PILOTS = {
    "nan": (with_entry("NaN"), 400, "NaN"),
    "null": (with_entry("null"), 422, "only numbers"),
    "string": (with_entry('"1"'), 422, "only numbers"),
    "bool": (with_entry("true"), 422, "only numbers"),
    "overflow": (with_entry("1e39"), 422, "too large for float32"),
    "underflow": (json.dumps({"pilots": as_json(WAVE.astype(complex) * 1e-60)}), 422, "too small"),
    "double overflow": (with_entry("1e999"), 400, "not valid JSON"),
    "long row": (with_entry("1, 2"), 422, "ragged"),
    "list as number": (with_entry("[1]"), 422, "ragged"),
    "rows that even out": ('{"pilots": [[1, 2], [3], [4, 5, 6]]}', 422, "ragged"),
    "zero": (
        json.dumps({"pilots": as_json(np.array([WAVE, 0 * WAVE]))}),
        422,
        "sample 1 is all zero",
    ),
    "shape": (json.dumps({"pilots": as_json(WAVE[:32])}), 422, "shape [32, 43]"),
    "parts": (json.dumps({"pilots": {"real": [[1, 2]], "imag": [[1]]}}), 422, "but imag"),
    "empty": ('{"pilots": {"real": [], "imag": []}}', 422, "empty"),
    "truncated": (with_entry("1")[:9000], 400, "not valid JSON"),
    "deep": ('{"pilots":' + "[" * 50000 + "]" * 50000 + "}", 400, "not valid JSON"),
    "less deep": ('{"pilots":' + "[" * 500 + "1" + "]" * 500 + "}", 422, "axes"),
    "deep option": (
        with_entry("1")[:-1] + ',"bits":' + "[" * 1000 + "]" * 1000 + "}",
        400,
        "nested",
    ),
    "misspelt": (with_entry("1")[:-1] + ',"layuot":"sionna"}', 422, "unknown field 'layuot'"),
    "twice": (with_entry("1")[:-1] + ',"bits":16,"bits":32}', 422, "twice"),
    "layout": (with_entry("1")[:-1] + ',"layout":"matlab"}', 422, "'3gpp', 'deepmimo', 'sionna'"),
    "bits": (with_entry("1")[:-1] + ',"bits":24}', 422, "[16, 32, 64, 128]"),
    "bare NaN": (with_entry("1")[:-1] + ',"bits":NaN}', 400, "NaN"),
    "nothing": ("", 400, "not valid JSON"),
    "no pilots": ("{}", 422, "needs"),
}


@pytest.mark.parametrize(("body", "status", "text"), BAD_PILOTS.values(), ids=BAD_PILOTS)
def test_bad_json_pilots(ue, body, status, text):
    assert_error(ue.post("/v1/encode", content=body), status, text)


@pytest.mark.parametrize(
    ("query", "body", "text"),
    [
        ("", WAVE, "needs ?shape="),
        ("shape=1,64,43", WAVE.astype(complex), "got 44032 bytes"),
        ("shape=1,64,43", WAVE[:-1], "got 21672 bytes"),
        ("shape=-1,64,43", WAVE, "lengths with commas"),
        ("shape=0,64,43", WAVE[:0], "empty"),
        ("shape=64,43&lay=1", WAVE, "unknown field 'lay'"),
        ("shape=64,43&bits=16&bits=32", WAVE, "twice"),
        ("shape=64,43", WAVE * np.float32("nan"), "sample 0 has NaN"),
    ],
)
def test_bad_binary_pilots(ue, query, body, text):
    assert_error(ue.post(f"/v1/encode?{query}", content=body.tobytes(), headers=BINARY), 422, text)


@pytest.mark.parametrize("route", ["beam", "csi", "rank"])
@pytest.mark.parametrize(
    ("change", "status", "text"),
    [
        ({"model_id": ...}, 422, "model_id"),
        ({"model_id": "\ud800" * 999}, 409, "from model"),
        ({"model_id": "0123"}, 409, "from model '0123'"),
        ({"embedding": [1e6] * 8}, 422, "value 0 of sample 0"),
        ({"embedding": [1e300] * 8}, 422, "value 0 of sample 0"),
        ({"embedding": [float("nan")] * 8}, 400, "NaN"),
        ({"embedding": [None] * 100000}, 422, "valid number"),
        ({"embedding": [0.1] * 7}, 422, "8 values"),
        ({"embedding": [[0.1] * 8, [0.1]]}, 422, "ragged"),
        ({"embedding": []}, 422, "8 values"),
        ({"embedding": [[0.1] * 8] * 1025, "power_db": ...}, 413, "at most 1024"),
        ({"embedding": ...}, 422, "either"),
        ({"payload": "abcd"}, 422, "not both"),
        ({"embedding": ..., "payload": "abcdef"}, 422, "24 bits"),
        ({"embedding": ..., "payload": "abcd", "bits": 32}, 422, "8 hex digits"),
        ({"embedding": ..., "payload": "0x12"}, 422, "hex digits"),
        ({"embedding": ..., "payload": []}, 422, "empty"),
        ({"power_db": [1, 2]}, 422, "2 values for 1"),
        ({"power_db": [None]}, 422, "power_db.list.0"),
        ({"topk": 3}, 422, "unknown field 'topk'"),
    ],
)
def test_bad_feedback(gnb, feedback, route, change, status, text):
    body = {name: value for name, value in (feedback | change).items() if value is not ...}
    assert_error(gnb.post(f"/v1/{route}", content=json.dumps(body)), status, text)


def test_layout_is_required_only_where_it_matters(gnb, feedback):
    bare = {name: feedback[name] for name in ("model_id", "embedding")}
    assert gnb.post("/v1/beam", json=bare).json()["beam"] == 61
    assert_error(gnb.post("/v1/beam?precoder=true", json=bare), 422, "layout is missing")
    assert_error(gnb.post("/v1/csi", json=bare), 422, "layout is missing")
    assert_error(gnb.post("/v1/csi?layout=sionna", json=feedback), 422, "disagree")
    assert_error(gnb.post("/v1/csi", json=feedback | {"power_db": 900}), 422, "power_db")
    csi = from_json(gnb.post("/v1/csi?layout=3gpp", json=bare).json()["csi"])
    assert np.mean(abs(csi) ** 2) == pytest.approx(1, rel=1e-4)


def test_limits_of_batch_and_reply(ue, gnb):
    def encode(count):
        return ue.post(
            f"/v1/encode?shape={count},64,43", content=WAVE.tobytes() * count, headers=BINARY
        )

    sent = encode(1024).json()
    assert gnb.post("/v1/beam", json=sent).json()["beam"] == [61] * 1024
    assert_error(gnb.post("/v1/csi?subcarriers=all", json=sent), 413, "at most 128")
    assert_error(encode(1025), 413, "at most 1024")
    assert_error(encode(2000), 413, "body is over")


@pytest.mark.parametrize("headers", [{}, {"connection": "close"}], ids=str)
def test_large_json_is_written_as_it_is_read(gnb, encoder, decoder, pilots, headers):
    feedback = encoder.encode(pilots[:17])
    sent = wire.dumps(feedback.fields())
    reply = gnb.post("/v1/csi?subcarriers=all", content=sent, headers=headers)
    assert reply.headers["transfer-encoding"] == "chunked"
    csi = from_json(orjson.loads(reply.content)["csi"]).astype(np.complex64)
    assert (csi == decoder.csi(feedback, subcarriers="all")).all()


def test_unknown_routes_and_methods(ue):
    assert_error(ue.post("/v1/beam"), 404, "no such route")
    assert_error(ue.get("/v1/encode"), 405, "POST")


def test_callers_at_once_each_get_their_own_answer(ue, encoder, pilots):
    def ask(number):
        sample, layout = pilots[number % 20], ("3gpp", "sionna")[number % 2]
        body = (0 * sample if number % 7 == 0 else sample).tobytes()
        reply = ue.post(f"/v1/encode?shape=64,43&layout={layout}", content=body, headers=BINARY)
        if number % 7 == 0:
            return "sample 0 is all zero" in reply.text
        return (
            np.float32(reply.json()["embedding"]) == encoder.encode(sample, layout=layout).embedding
        ).all()

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(ask, range(400)))


@given(
    shape=st.lists(st.sampled_from([0, 1, 2, 43, 64, 10**11]), max_size=4),
    pattern=st.binary(min_size=1, max_size=24),
    size=st.sampled_from([0, 8, 22016, 44032]),
)
def test_no_binary_body_crashes_the_ue(ue, shape, pattern, size):
    query, body = {"shape": ",".join(map(str, shape))}, (pattern * size)[:size]
    for params in (query, {"shape": "64,43"}):
        assert ue.post("/v1/encode", params=params, content=body, headers=BINARY).status_code in (
            200,
            422,
        )


def test_a_site_specific_model_says_so_everywhere():
    with services("paper") as (ue, gnb):
        sent = httpx.post(f"{ue}/v1/encode", json={"pilots": as_json(WAVE), "bits": 32}).json()
        replies = [
            httpx.post(f"{gnb}/v1/{route}", json=sent).json() for route in ("beam", "csi", "rank")
        ]
        assert all(
            reply["site_specific"] for reply in [sent, *replies, httpx.get(f"{ue}/v1/model").json()]
        )
        assert replies[1]["timing"] == "absolute"


@pytest.mark.parametrize("role", ["ue", "gnb"])
def test_openapi_examples_work_and_the_docs_need_no_cdn(request, role):
    http = request.getfixturevalue(role)
    version = http.get("/v1/model").json()["model_id"]
    posts = {
        path: item["post"]
        for path, item in http.get("/openapi.json").json()["paths"].items()
        if "post" in item
    }
    assert len(posts) >= 3
    for path, operation in posts.items():
        example = operation["requestBody"]["content"]["application/json"]["example"]
        assert http.post(path.format(version=version), json=example).status_code == 200, path
    assert "://" not in http.get("/docs").text
    assert http.get("/docs-assets/swagger-ui-bundle.js").status_code == 200


@pytest.mark.parametrize("service", [0, 1])
def test_schemathesis_finds_no_server_error(urls, service):
    schema = schemathesis.openapi.from_url(f"{urls[service]}/openapi.json")
    for operation in (result.ok() for result in schema.get_all_operations()):
        modes = schemathesis.GenerationMode if operation.method.lower() == "post" else ["positive"]
        cases = [
            operation.as_strategy(generation_mode=schemathesis.GenerationMode(m)) for m in modes
        ]

        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(st.one_of(cases))
        def check(case):
            case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])

        check()
