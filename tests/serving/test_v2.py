import json

import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException

from semcsi.radio.types import as_pairs, from_pairs
from support import assert_error, infer


@pytest.fixture
def servers(urls):
    return [triton.InferenceServerClient(url.removeprefix("http://")) for url in urls]


@pytest.mark.parametrize("binary_in", [False, True])
@pytest.mark.parametrize("binary_out", [False, True])
def test_tritonclient_in_every_encoding(servers, encoder, decoder, pilots, binary_in, binary_out):
    local = encoder.encode(pilots[:3], layout="deepmimo")

    def ask(server, model, tensors, names, **options):
        outputs = [triton.InferRequestedOutput(name, binary_data=binary_out) for name in names]
        options |= {"outputs": outputs, "parameters": {"layout": "deepmimo"}, "request_id": "é"}
        result = infer(server, model, tensors, binary_in, **options)
        assert result.get_response()["id"] == "é"
        assert all(("data" in o) != binary_out for o in result.get_response()["outputs"])
        return {name: result.as_numpy(name) for name in names}

    sent = ask(servers[0], "encoder", {"pilots": as_pairs(pilots[:3])}, ["embedding", "power_db"])
    assert (sent["embedding"] == local.embedding).all()
    for name in ("beam", "precoder", "csi"):
        result = ask(servers[1], name, sent, [name], model_version=local.model_id)[name]
        assert (
            (result if name == "beam" else from_pairs(result)) == getattr(decoder, name)(local)
        ).all()


@pytest.mark.parametrize("binary", [False, True])
def test_payloads_rank_and_subband_precoders(servers, encoder, decoder, pilots, binary):
    local = encoder.encode(pilots[:3], bits=64)
    outputs = [triton.InferRequestedOutput("payload", binary_data=binary)]
    tensors = {"pilots": as_pairs(pilots[:3])}
    sent = infer(servers[0], "encoder", tensors, outputs=outputs, parameters={"bits": 64})
    assert sent.as_numpy("payload").astype(str).tolist() == local.payload
    payload = triton.InferInput("payload", [3], "BYTES")
    payload.set_data_from_numpy(sent.as_numpy("payload"), binary_data=binary)

    def ask(model, name, **options):
        parameters = sent.get_response()["parameters"] | options
        return servers[1].infer(model, [payload], parameters=parameters).as_numpy(name)

    assert (ask("rank", "rank") == decoder.rank(local)).all()
    assert (ask("beam", "candidates", top_k=2) == decoder.candidates(local, 2).beams).all()
    by_subband = from_pairs(ask("subband_precoder", "precoder"))
    assert (by_subband == decoder.precoder(local, subbands=True)).all()
    with pytest.raises(InferenceServerException, match="another model"):
        ask("precoder", "precoder", subbands=True)


def test_a_simulators_shape_needs_its_layout(servers, pilots):
    with pytest.raises(InferenceServerException, match="deepmimo"):
        infer(servers[0], "encoder", {"pilots": as_pairs(pilots[:2, None])})


def test_a_binary_tensor_without_its_length_header(ue, pilots):
    tensor = triton.InferInput("pilots", [1, 64, 43, 2], "FP32")
    tensor.set_data_from_numpy(as_pairs(pilots[:1]))
    body, _ = triton.InferenceServerClient.generate_request_body([tensor])
    reply = ue.post("/v2/models/encoder/infer", content=body)
    assert_error(reply, 400, "Inference-Header-Content-Length")


def test_health_metadata_and_config(servers, encoder):
    ue, gnb = servers
    version = encoder.manifest.model_id
    assert ue.is_server_live()
    assert gnb.is_server_ready()
    assert gnb.is_model_ready("csi", version)
    assert not gnb.is_model_ready("csi", "1")
    assert not gnb.is_model_ready("encoder")
    assert "binary_tensor_data" in ue.get_server_metadata()["extensions"]
    metadata = ue.get_model_metadata("encoder")
    assert metadata["versions"] == [version]
    assert metadata["inputs"] == [{"name": "pilots", "datatype": "FP32", "shape": [-1, 64, 43, 2]}]
    assert not ue.get_model_config("encoder")["input"][0]["optional"]
    assert gnb.get_model_config("beam", version)["input"][1]["optional"]


def test_the_gnb_needs_the_model_id_and_the_layout(servers, encoder, pilots):
    feedback = encoder.encode(pilots[:1])
    sent, own = {"embedding": feedback.embedding}, {"model_id": feedback.model_id}
    assert infer(servers[1], "beam", sent, parameters=own).as_numpy("beam").shape == (1,)
    with pytest.raises(InferenceServerException, match="power_db"):
        infer(servers[1], "beam", sent | {"power_db": np.array([np.nan])}, parameters=own)
    for model, options, status in (
        ("beam", {}, "422"),
        ("beam", {"model_version": "1", "parameters": own}, "409"),
        ("csi", {"parameters": own}, "422"),
        ("beam", {"parameters": own | {"layuot": "sionna"}}, "422"),
    ):
        with pytest.raises(InferenceServerException) as caught:
            infer(servers[1], model, sent, **options)
        assert caught.value.status() == status


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"name": "x"}, "unknown or repeated"),
        ({"datatype": "INT64"}, "FP32"),
        ({"shape": [2, 8]}, "but its data [8]"),
        ({"shape": [8]}, "not [batch, 8]"),
        ({"data": [None] * 8}, "only numbers"),
        ({"data": [[0.1] * 7 + [[0.1]]]}, "ragged"),
        ({"data": [0.1] * 7 + [[0.1]]}, "ragged"),
        ({"shape": [2, 4], "data": [[0.1] * 3, [0.1] * 5]}, "ragged"),
        ({"name": "payload", "datatype": "BYTES", "shape": [1], "data": [7]}, "payload"),
        ({"data": None}, "list of numbers"),
        ({"parameters": {"binary_data_size": 32}}, "got 0 bytes"),
    ],
)
def test_bad_tensors(gnb, encoder, change, text):
    tensor = {"name": "embedding", "datatype": "FP32", "shape": [1, 8], "data": [0.1] * 8} | change
    path = f"/v2/models/beam/versions/{encoder.manifest.model_id}/infer"
    assert_error(gnb.post(path, json={"inputs": [tensor]}), 422, text)


@given(
    tail=st.binary(min_size=30, max_size=34), shift=st.integers(-3, 40), size=st.integers(30, 34)
)
def test_no_binary_tensor_crashes_the_gnb(gnb, encoder, tail, shift, size):
    tensor = {"name": "embedding", "datatype": "FP32", "shape": [1, 8]}
    parameters = {"model_id": encoder.manifest.model_id}
    head = json.dumps(
        {"inputs": [tensor | {"parameters": {"binary_data_size": size}}], "parameters": parameters}
    )
    headers = {"inference-header-content-length": str(len(head) + shift)}
    status = gnb.post(
        "/v2/models/beam/infer", content=head.encode() + tail, headers=headers
    ).status_code
    sound = (shift, size, len(tail)) == (0, 32, 32) and np.isfinite(
        np.frombuffer(tail, "<f4")
    ).all()
    assert status in ((200, 422) if sound else (400, 422))
