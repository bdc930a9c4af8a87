"""Reports through REST and V2."""

import asyncio
import gc
import json
import lzma
import threading
import tracemalloc
from functools import partial

import httpx
import numpy as np
import pytest
import tritonclient.http as triton
from fastapi.testclient import TestClient

import semcsi
import semcsi_gnb.app
from semcsi.api import wire
from semcsi.api.limits import report_batch
from semcsi.radio.types import as_pairs, from_pairs
from semcsi.reports.framing import framing_of
from semcsi.serving.jobs import REPORT_LANE
from semcsi_console.local import child
from semcsi_ue.app import create_app
from support import BINARY, ROOT, as_json, assert_error, from_json, infer, plane_wave

FIELDS = {"columns": 4, "rows": 2, "polarisations": 2, "layout": "sionna", "tones": 22}
CHANNEL = from_pairs(np.random.default_rng(0).normal(size=(2, 3, 2, 16, 22, 2)))
SIGNS = """
import numpy as np

class Signs:
    def encode(self, channel, config):
        return ["".join("01"[int(x < 0)] for x in h[0, :, 0].real) for h in channel]

    def decode(self, payloads, config):
        signs = np.array([[1 - 2 * int(bit) for bit in bits] for bits in payloads])
        return np.repeat(signs[:, None, :, None], config.subbands, axis=1)

class Broken(Signs):
    def encode(self, channel, config):
        return 1 / 0

from pydantic import BaseModel

class Picked(Signs):
    class Options(BaseModel):
        tones_to_add: list[int] = [0]
        flip: bool = False

    def encode(self, channel, config):
        added = channel[..., config.tones_to_add].sum(axis=-1, keepdims=True)
        return super().encode(-added if config.flip else added, config)
"""


def post_bytes(http, channel, layout_of_bytes="C", **query):
    query = FIELDS | {"shape": ",".join(map(str, channel.shape))} | query
    content = channel.tobytes(layout_of_bytes)
    return http.post("/v1/report", params=query, content=content, headers=BINARY)


@pytest.mark.parametrize(
    "options",
    [
        {"bits": 90, "rank": 2},
        {"rank": "auto", "objective": "sgcs"},
        {"scheme": "etype2", "combination": 4, "rank": 2},
        {"scheme": "type1", "denoise": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("channel", [CHANNEL, CHANNEL[0, 0]], ids=["batch", "one"])
def test_rest_equals_in_process(ue, gnb, options, channel):
    local = semcsi.report(channel, semcsi.ReportConfig(**FIELDS | options), noise_power=0.1)
    body = {"channel": as_json(channel), "config": FIELDS | options, "noise_power": 0.1}
    sent = ue.post("/v1/report", json=body).json()
    assert sent == local.to_json()
    assert post_bytes(ue, channel, **options, noise_power=0.1).json() == sent

    weights = semcsi.precoders(local)
    reply = gnb.post("/v1/precoders", json=sent).json()
    assert np.array_equal(from_json(reply["precoders"]).astype(np.complex64), weights)
    least = {name: sent[name] for name in ("format", "config", "payload")}
    raw = gnb.post("/v1/precoders?as_specified=true", json=least, headers={"accept": wire.BINARY})
    assert wire.parse_shape(raw.headers["x-shape"]) == weights.shape
    assert raw.content == semcsi.precoders(local, as_specified=True).tobytes()


def test_axes_byte_order_history_and_noise_for_each_sample(ue):
    config, noise = semcsi.ReportConfig(**FIELDS, rank="auto"), [1e-3, 1.0, 1e3]
    expected = semcsi.report(CHANNEL[0], config, noise_power=noise).to_json()
    last = np.moveaxis(CHANNEL[0], 0, -1)
    query = {"axes": "rx,port,tone,batch", "rank": "auto", "noise_power": "1e-3,1,1e+03"}
    for order in "CF":
        assert post_bytes(ue, last, order, **query, order=order).json() == expected
    assert_error(post_bytes(ue, last, "F", **query), 422, "order=F")
    body = {"channel": as_pairs(CHANNEL[0]).tolist(), "noise_power": noise}
    assert ue.post("/v1/report", params=FIELDS | {"rank": "auto"}, json=body).json() == expected
    predicted = semcsi.report(CHANNEL, config.replace(rank=1, history=3, ahead=0.5))
    assert post_bytes(ue, CHANNEL, history=3, ahead=0.5).json() == predicted.to_json()


@pytest.mark.parametrize("binary", [False, True])
def test_v2_equals_in_process(urls, binary):
    ue, gnb = (triton.InferenceServerClient(url.removeprefix("http://")) for url in urls)
    options, noise = FIELDS | {"rank": 2}, np.array([0.5, 1, 2])
    local = semcsi.report(CHANNEL[0], semcsi.ReportConfig(**options), noise_power=noise)
    tensors = {"channel": as_pairs(CHANNEL[0]), "noise_power": noise}
    sent = infer(ue, "report", tensors, binary, parameters=options)
    for name in ("bits", "rank", "cqi", "subband_cqi"):
        assert np.array_equal(sent.as_numpy(name), getattr(local, name))
    payload = triton.InferInput("payload", [3], "BYTES")
    payload.set_data_from_numpy(sent.as_numpy("payload"), binary_data=binary)
    reply = gnb.infer("precoders", [payload], parameters=sent.get_response()["parameters"])
    assert np.array_equal(from_pairs(reply.as_numpy("precoders")), semcsi.precoders(local))


def three_ways(urls, ue, channel, fields, **arguments):
    """The report from REST with a JSON body, REST with a binary one, and V2."""
    covariance = arguments.pop("interference", None)
    arrays = {"channel": channel} | ({} if covariance is None else {"interference": covariance})
    body = {name: as_json(values) for name, values in arrays.items()}
    yield ue.post("/v1/report", json=body | {"config": FIELDS | fields} | arguments).json()

    listed = {
        n: wire.commas(v) if isinstance(v, list) else v for n, v in (fields | arguments).items()
    }
    query = FIELDS | listed | {"shape": wire.commas(channel.shape)}
    query |= {} if covariance is None else {"interference_shape": wire.commas(covariance.shape)}
    for order in "CF":
        content = b"".join(values.tobytes(order) for values in arrays.values())
        options = query | {"order": order}
        yield ue.post("/v1/report", params=options, content=content, headers=BINARY).json()

    tensors = {name: as_pairs(values) for name, values in arrays.items()}
    tensors |= {n: np.array(v) for n, v in arguments.items() if isinstance(v, list)}
    parameters = FIELDS | {name: value for name, value in listed.items() if name not in tensors}
    sent = infer(v2(urls[0]), "report", tensors, parameters=parameters)
    outputs = (output["name"] for output in sent.get_response()["outputs"])
    columns = {
        name: sent.as_numpy(name).astype(str if name == "payload" else int) for name in outputs
    }
    yield {name: values.tolist() for name, values in columns.items()}


def v2(url):
    return triton.InferenceServerClient(url.removeprefix("http://"))


def ask_v2(url, model, tensors, parameters):
    """With inputs of text or integers."""
    inputs = []
    for name, values in tensors.items():
        kind = "BYTES" if values.dtype == object else "INT64"
        inputs.append(triton.InferInput(name, list(values.shape), kind).set_data_from_numpy(values))
    return v2(url).infer(model, inputs, parameters=parameters)


INTERFERERS = CHANNEL[1, ..., :6].transpose(0, 3, 1, 2)  # one covariance for each subband
NEW_ARRAY = {"layout": list(range(16))[::-1], "calibration": np.linspace(0, 300, 16).tolist()}
NEW_BAND = {"subband": 2, "precoders_per_cqi": 2, "first_subband": 3, "cqi_table": "64qam"}


@pytest.mark.parametrize(
    ("channel", "fields", "arguments"),
    [
        (CHANNEL[0], {}, {"estimate_noise": [0.5, 1, 2]}),
        (CHANNEL[0] * np.float32([[[[1]]], [[[0]]], [[[1]]]]), {}, {"noise_power": 1}),
        (
            CHANNEL[0],
            {"rank": "auto"},
            {"noise_power": 0.5, "interference": INTERFERERS @ INTERFERERS.conj().mT},
        ),
        (CHANNEL[0, ..., :6].transpose(0, 3, 2, 1), {"rank": 2}, {"eigenvectors": True}),
        (CHANNEL[0], NEW_ARRAY | NEW_BAND | {"rank": "auto", "max_rank": 1}, {"noise_power": 0.5}),
    ],
    ids=["estimate_noise", "no paths", "interference", "eigenvectors", "configuration"],
)
def test_every_argument_arrives_in_every_protocol(urls, ue, channel, fields, arguments):
    config = semcsi.ReportConfig(**FIELDS | fields)
    expected = semcsi.report(channel, config, **arguments).to_json()
    for sent in three_ways(urls, ue, channel, fields, **arguments):
        assert "payload" in sent, sent
        assert sent.items() <= expected.items()


def test_a_configuration_with_lists_comes_back_to_the_gnb(urls, gnb):
    local = semcsi.report(CHANNEL[0], semcsi.ReportConfig(**FIELDS | NEW_ARRAY))
    parameters = FIELDS | {name: wire.commas(values) for name, values in NEW_ARRAY.items()}
    sent = infer(v2(urls[0]), "report", {"channel": as_pairs(CHANNEL[0])}, parameters=parameters)
    payload, parameters = {"payload": sent.as_numpy("payload")}, sent.get_response()["parameters"]
    reply = ask_v2(urls[1], "precoders", payload, parameters)
    assert np.array_equal(from_pairs(reply.as_numpy("precoders")), semcsi.precoders(local))
    raw = gnb.post("/v1/precoders", json=local.to_json(), headers={"accept": wire.BINARY})
    assert raw.headers["x-layout"] == wire.commas(NEW_ARRAY["layout"])


def test_the_channel_of_a_report(urls, ue, gnb):
    sent = post_bytes(ue, CHANNEL[0], objective="channel", bits=256).json()
    expected = semcsi.csi(semcsi.Report.from_json(sent))
    assert expected.shape == CHANNEL[0].shape
    reply = gnb.post("/v1/csi", json=sent).json()
    assert np.array_equal(from_json(reply["csi"]).astype(np.complex64), expected)
    raw = gnb.post("/v1/csi", json=sent, headers={"accept": wire.BINARY})
    assert (raw.headers["x-shape"], raw.content) == ("3,2,16,22", expected.tobytes())

    payload = {"payload": np.array(sent["payload"], object)}
    parameters = sent["config"] | {"format": sent["format"]}
    reply = ask_v2(urls[1], "channel", payload, parameters)
    assert np.array_equal(from_pairs(reply.as_numpy("csi")), expected)
    with pytest.raises(triton.InferenceServerException, match="ask `channel`"):
        ask_v2(urls[1], "csi", payload, parameters)

    largest = {"receivers": 4, "columns": 64, "tones": 512}
    body = {"format": "any", "config": sent["config"] | largest, "payload": ["00"] * 9}
    assert_error(gnb.post("/v1/csi", json=body), 413, "at most 8 at")
    body["config"]["tones"] += 1
    for route in ("csi", "precoders"):
        assert_error(gnb.post(f"/v1/{route}", json=body), 413, "one sample has")


def test_indices_both_ways(urls, gnb):
    config = semcsi.ReportConfig(**FIELDS, scheme="etype2", combination=3, rank="auto")
    local = semcsi.report(CHANNEL[0], config, noise_power=0.1)
    sent, named = local.to_json(), semcsi.indices(local)
    assert gnb.post("/v1/indices", json=sent).json() == {"indices": named}
    body = {"config": sent["config"], "indices": named}
    assert gnb.post("/v1/from_indices", json=body).json() == sent

    tensors = {"payload": np.array(local.payload, object), "cqi": local.cqi}
    tensors["subband_cqi"] = local.subband_cqi
    reply = ask_v2(urls[1], "indices", tensors, sent["config"] | {"format": local.format})
    texts = reply.as_numpy("indices")
    assert list(map(json.loads, texts)) == named
    reply = ask_v2(urls[1], "from_indices", {"indices": texts}, sent["config"])
    assert reply.as_numpy("payload").astype(str).tolist() == local.payload
    assert reply.get_response()["parameters"]["format"] == local.format

    other = semcsi.report(CHANNEL[0], semcsi.ReportConfig(**FIELDS)).to_json()
    assert_error(gnb.post("/v1/indices", json=other), 422, "has no indices")
    assert_error(gnb.post("/v1/csi", json=other), 422, "holds no channel")
    assert_error(gnb.post("/v1/from_indices", json=body | {"indices": [7]}), 422, "must be a dict")


def test_reports_that_an_earlier_release_stored_decode_as_in_process(gnb, client):
    stored = json.loads(
        lzma.decompress((ROOT / "tests/released/0.2.0/reports.json.xz").read_bytes())
    )
    for case in stored:
        content = {name: case["report"][name] for name in ("format", "config")}
        content["payload"] = case["report"]["payload"][:2]
        local = semcsi.Report.from_json(content)
        expected = semcsi.precoders(local)
        reply = gnb.post("/v1/precoders", json=content, headers={"accept": wire.BINARY})
        assert reply.content == expected.tobytes(), reply.text[:200]
        assert np.array_equal(client.precoders(local), expected)


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ({"interference_shape": "3,1,2,2"}, "got 0 bytes"),
        ({"interference": "1"}, "belongs in the body"),
        ({"dtype": "complex128"}, "but complex128 of shape"),
        ({"estimate_noise": -1}, "estimate_noise"),
        ({"layout": "0,1"}, "the array has 16"),
        ({"tones": 23}, "tones is 23"),
        ({"colums": 4}, "unknown field 'colums'"),
        ({"columns": 200}, "the limit is 256"),
        ({"bits": 8}, "16 to 1024"),
        ({"rank": "auto"}, "needs noise_power"),
        ({"noise_power": "nan"}, "noise_power"),
        ({"noise_power": "1,2"}, "one for each sample"),
        ({"scheme": "mine.py:Signs"}, "the known ones are"),
    ],
)
def test_bad_requests_for_a_report(ue, query, text):
    assert_error(post_bytes(ue, CHANNEL[0], **query), 422, text)


@pytest.mark.parametrize(
    ("change", "status", "text"),
    [
        ({"format": "other"}, 409, "format 'other'"),
        ({"payload": ["zz"]}, 422, "sample 0"),
        ({"payload": [["00"], "00"]}, 422, "ragged"),
        ({"payload": [0]}, 422, "not hex"),
        ({"config": FIELDS | {"rank": 2}}, 409, "another `config`"),
        ({"config": {}}, 422, "config.columns"),
        ({"payload": ["00"] * 1025}, 413, "at most 1024"),
    ],
)
def test_bad_reports(ue, gnb, change, status, text):
    sent = post_bytes(ue, CHANNEL[0, 0]).json()
    assert_error(gnb.post("/v1/precoders", json=sent | change), status, text)


def test_too_much_work_is_refused_by_both_services(ue, gnb):
    wide = FIELDS | {"columns": 64, "tones": 275, "subband": 1, "rank": 4, "bits": 1024}
    assert report_batch(semcsi.ReportConfig(**wide)) == 1
    assert_error(post_bytes(ue, np.ones((2, 1, 256, 275), "c8"), **wide), 413, "at most 1 at")
    assert_error(post_bytes(ue, np.ones((8, 256, 275), "c8"), **wide), 413, "one sample has")
    body = {"format": "any", "config": wide, "payload": ["00", "00"]}
    assert_error(gnb.post("/v1/precoders", json=body), 413, "at most 1 at")


def test_ever_new_configurations_leave_no_arrays_behind():
    def ask(tones):
        options = [{}, {"scheme": "etype2", "combination": 2}, {"scheme": "type1"}][tones % 3]
        channel = np.resize(CHANNEL, (1, 16, tones))
        sent = post_bytes(ue, channel, tones=tones, subband=16, noise_power=0.1, **options)
        assert gnb.post("/v1/precoders", content=sent.content).is_success, sent.text

    with TestClient(create_app()) as ue, TestClient(semcsi_gnb.app.create_app()) as gnb:
        tracemalloc.start()
        # `paths` keeps its tables for the last 32 arrays and bands. Those are filled first.
        for subbands in range(20, 60):
            array = {"columns": 4, "rows": 2, "layout": "3gpp", "tones": subbands, "subband": 1}
            channel = np.resize(CHANNEL, (1, 16, subbands))
            semcsi.precoders(semcsi.report(channel, semcsi.ReportConfig(**array)))
        # So are the framings of the last 256 configurations.
        for tones in range(300, 556):
            framing_of(semcsi.ReportConfig(**FIELDS, subband=16).replace(tones=tones))
        held = []
        for tones in (range(260, 230, -1), range(230, 200, -1)):
            list(map(ask, tones))
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    # Bounded caches of URLs and shapes, the client's too, are still filling at 2 kB for each
    # request. One channel's worth for each configuration would be over 25 kB.
    assert (held[1] - held[0]) / 30 < 4000


def test_a_long_report_holds_up_no_feedback():
    app, release = create_app(), threading.Event()
    wave = plane_wave(3, 13).astype(np.complex64).tobytes()

    async def scenario():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://ue"
        ) as http:
            app.pipeline.lane(REPORT_LANE).add(partial(release.wait, 60))
            report = asyncio.create_task(post_bytes(http, CHANNEL))
            for count in (1, 40):
                path = f"/v1/encode?shape={count},64,43"
                assert (await http.post(path, content=wave * count, headers=BINARY)).is_success
            assert not report.done()
            release.set()
            assert (await report).is_success

    asyncio.run(scenario())


def test_schemes_of_your_own_with_any_bundle_and_several_workers(tmp_path):
    (file := tmp_path / "mine.py").write_text(SIGNS, "utf-8")
    options = "--model", "paper", "--scheme", f"{file}:Signs", "--scheme", f"{file}:Broken"
    options += "--scheme", f"{file}:Picked"
    with (
        child("serve", "ue", *options, "--workers", "2") as ue,
        child("serve", "gnb", *options) as gnb,
        httpx.Client(base_url=ue.url, timeout=120) as http,
    ):
        sent = post_bytes(http, CHANNEL[0], scheme="Signs", denoise=False).json()
        assert (sent["format"].partition("/")[0], sent["bits"]) == ("Signs", [16] * 3)
        weights = from_json(httpx.post(f"{gnb.url}/v1/precoders", json=sent).json()["precoders"])
        np.testing.assert_allclose(
            weights[:, 0, :, 0], np.sign(CHANNEL[0, :, 0, :, 0].real) / 4, atol=1e-6
        )
        broken = post_bytes(http, CHANNEL[0], scheme="Broken").json()["error"]
        assert "Broken.encode failed at mine.py, line 14: ZeroDivisionError" in broken
        assert_error(post_bytes(http, CHANNEL[0], scheme=f"{file}:Signs"), 422, "known ones")

        fields = {"scheme": "Picked", "tones_to_add": [3, 5], "flip": True}
        client, signs = (
            semcsi.Client(ue.url, gnb.url),
            -np.sign((CHANNEL[0, :, 0, :, 3] + CHANNEL[0, :, 0, :, 5]).real),
        )
        report = client.report(CHANNEL[0], semcsi.ReportConfig(**FIELDS | fields))
        np.testing.assert_allclose(client.precoders(report)[:, 0, :, 0], signs / 4, atol=1e-6)
        flat = fields | {"tones_to_add": "[3,5]"}
        assert post_bytes(http, CHANNEL[0], **flat).json() == report.to_json()
        sent = infer(
            v2(ue.url), "report", {"channel": as_pairs(CHANNEL[0])}, parameters=FIELDS | flat
        )
        payload = {"payload": sent.as_numpy("payload")}
        reply = ask_v2(gnb.url, "precoders", payload, sent.get_response()["parameters"])
        assert np.array_equal(from_pairs(reply.as_numpy("precoders")), client.precoders(report))
        assert_error(post_bytes(http, CHANNEL[0], scheme="Picked", flip="maybe"), 422, "flip")
