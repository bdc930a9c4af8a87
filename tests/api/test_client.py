import inspect
import json
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, cycle, repeat

import numpy as np
import pytest

import semcsi
from semcsi import errors
from semcsi.api import endpoint
from semcsi.feedback.interface import Gnb, Ue
from semcsi_console.local import child, services
from stand_ins import balancer, stand_in
from support import noisy_pilots, program

FEEDBACK = semcsi.Feedback("id", payload="0000")


@pytest.mark.parametrize("bits", [None, 32])
@pytest.mark.parametrize("users", [0, slice(1), slice(1100)], ids=["single", "one", "split"])
def test_the_client_equals_the_in_process_classes(client, encoder, decoder, users, bits):
    pilots = noisy_pilots(1100)[users].astype(complex).swapaxes(-1, -2)
    ours, theirs = (half.encode(pilots, layout="sionna", bits=bits) for half in (encoder, client))
    results = [(getattr(ours, n), getattr(theirs, n)) for n in ("embedding", "payload", "power_db")]
    results += [
        (getattr(decoder, n)(ours), getattr(client, n)(theirs))
        for n in ("beam", "precoder", "csi", "rank")
    ]
    results += zip(decoder.candidates(ours, 4), client.candidates(theirs, 4), strict=True)
    for local, remote in results:
        assert type(local) is type(remote)
        np.testing.assert_array_equal(local, remote, strict=True)


@pytest.mark.parametrize(("interface", "half"), [(Ue, semcsi.Encoder), (Gnb, semcsi.Decoder)])
def test_the_client_takes_the_arguments_of_the_in_process_classes(interface, half):
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: inspect.signature(f).parameters for name, f in found if name[0] != "_"}

    assert methods(interface) == methods(half)
    for name, parameters in methods(interface).items():
        ours = methods(semcsi.Client)[name]  # `csi` also takes a report
        assert ours == parameters or (name == "csi" and list(ours) == [*parameters, "workers"])
    for name in ("report", "precoders", "indices"):
        local, remote = (getattr(side, name) for side in (semcsi, semcsi.Client()))
        assert inspect.signature(local) == inspect.signature(remote)


def test_errors_are_typed_and_name_the_sample_of_the_whole_batch(client):
    pilots = noisy_pilots(500)
    feedback = client.encode(pilots[0])
    with pytest.raises(errors.InputError, match='layout="deepmimo"'):
        client.encode(pilots[:2, None])
    pilots[444] = 0
    with pytest.raises(errors.InputError, match="sample 444 is all zero"):
        client.encode(pilots)
    for method in (client.beam, client.csi):
        with pytest.raises(errors.ModelMismatchError):
            method(replace(feedback, model_id="other"))
        with pytest.raises(errors.InputError, match="not dict"):
            method({"embedding": feedback.embedding})
    with pytest.raises(errors.UnsupportedError):
        client.encode(pilots, bits=7)


CONFIG = semcsi.ReportConfig(columns=2, rows=2, layout="sionna", tones=12, bits=48, rank=2)


def channels(*shape):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imag).astype(np.complex64)


def covariances(*shape):
    interferers = channels(*shape, 2, 2)
    return interferers @ interferers.conj().mT


EACH_ITS_OWN = {
    "noise_power": np.linspace(0.1, 1, 140).reshape(2, 70),
    "estimate_noise": np.linspace(1, 0.1, 140).reshape(2, 70),
    "interference": covariances(2, 70, 3).astype(complex),
}
EVERY_FIELD = {
    "layout": [7, 0, 1, 2, 6, 5, 4, 3],
    "calibration": np.linspace(-170, 170, 8),
    "subband": 2,
    "first_subband": 3,
    "precoders_per_cqi": 2,
    "cqi_table": "64qam",
}


@pytest.mark.parametrize(
    ("shape", "changes", "options"),
    [
        ((2, 8, 12), {}, {}),
        ((1, 2, 8, 12), {"scheme": "etype2", "combination": 3}, {"noise_power": 1e20}),
        ((12, 8, 2, 2, 3), {"rank": "auto"}, {"axes": "tone,port,rx,a,b", "noise_power": 0.1}),
        ((3, 4, 2, 8, 12), {"history": 4, "ahead": 0.5, "denoise": False}, {}),
        ((2, 150, 1, 8, 12), {"scheme": "type1"}, {"noise_power": np.arange(300).reshape(2, 150)}),
        ((5, 2, 8, 12), {"rank": "auto", "max_rank": 2}, {"noise_power": 1, "estimate_noise": 0.1}),
        ((2, 70, 2, 8, 12), {"scheme": "type1"}, EACH_ITS_OWN),
        ((4, 2, 8, 12), {}, {"noise_power": 0, "interference": np.array([[[2, 1], [1, 1]]])}),
        ((4, 3, 8, 2), {}, {"eigenvectors": True}),
        ((2, 8, 3), {}, {"eigenvectors": True, "axes": "layer,port,subband"}),
        ((3, 2, 8, 12), EVERY_FIELD, {"noise_power": 0.1}),
    ],
    ids=[
        "single",
        "one",
        "axes",
        "history",
        "split",
        "denoised",
        "each its own",
        "shared interference",
        "eigenvectors",
        "named eigenvectors",
        "every field",
    ],
)
def test_reports_equal_those_made_in_process(client, shape, changes, options):
    channel, config = channels(*shape), CONFIG.replace(**changes)
    ours, theirs = (half.report(channel, config, **options) for half in (semcsi, client))
    assert ours.to_json() == theirs.to_json()
    assert [type(field) for field in vars(ours).values()] == list(map(type, vars(theirs).values()))
    for as_specified in (False, True):
        local, remote = (h.precoders(ours, as_specified=as_specified) for h in (semcsi, client))
        np.testing.assert_array_equal(local, remote, strict=True)


def test_more_reports_than_one_request_holds(client):
    report = semcsi.report(channels(1100, 2, 8, 12), CONFIG.replace(scheme="type1"))
    np.testing.assert_array_equal(client.precoders(report), semcsi.precoders(report))
    report.payload[1099] = "xy"
    with pytest.raises(errors.InputError, match="payload of sample 1099"):
        client.precoders(report)


@pytest.mark.parametrize("scale", [1e-60, 3e-7, 1e60])
def test_complex128_gives_the_report_of_the_library_at_any_scale(client, scale):
    channel = np.random.default_rng(0).normal(size=(40, 2, 8, 24)).view(complex) * scale
    options = {"noise_power": 0.5 * scale**2, "estimate_noise": 0.1 * scale**2}
    options["interference"] = covariances(40, 1).astype(complex) * scale**2
    ours, theirs = (
        h.report(channel, CONFIG.replace(rank="auto"), **options) for h in (semcsi, client)
    )
    assert ours.to_json() == theirs.to_json()


@pytest.mark.parametrize("shape", [(), (1,), (3, 100)], ids=str)
def test_indices_both_ways_equal_those_in_process(client, shape):
    config = CONFIG.replace(scheme="etype2", combination=2, rank="auto")
    report = semcsi.report(channels(*shape, 2, 8, 12), config, noise_power=0.1)
    named = client.indices(report)
    assert named == semcsi.indices(report)
    assert client.from_indices(config, named).to_json() == report.to_json()
    assert semcsi.Report.from_indices(config, named).to_json() == report.to_json()


@pytest.mark.parametrize(("shape", "scale"), [((), 1), ((2, 3), 1e-7)], ids=str)
def test_the_channel_of_a_report_equals_that_in_process(client, shape, scale):
    channel = channels(*shape, 2, 8, 12).astype(complex) * scale
    config = CONFIG.replace(objective="channel", bits=200, **EVERY_FIELD)
    ours, theirs = (half.report(channel, config, noise_power=scale**2) for half in (semcsi, client))
    assert ours.to_json() == theirs.to_json()
    for call in ("csi", "precoders"):
        local, remote = (getattr(half, call)(theirs) for half in (semcsi, client))
        np.testing.assert_array_equal(local, remote, strict=True)
    with pytest.raises(errors.UnsupportedError, match="holds no channel"):
        client.csi(client.report(channel, CONFIG))


def test_a_user_without_paths_fails_no_batch(client):
    channel = channels(3, 2, 8, 12) * np.array([1, 0, 1])[:, None, None, None]
    report = client.report(channel, CONFIG, noise_power=0.1)
    assert report.to_json() == semcsi.report(channel, CONFIG, noise_power=0.1).to_json()
    assert report.cqi[1] == 0 < report.cqi[0]


def test_a_bad_sample_is_named_by_its_place_in_the_whole_batch(client):
    """The client and the service each cut these batches."""
    config, channel, noise = CONFIG.replace(scheme="type1"), channels(400, 2, 8, 12), np.ones(400)
    covariance = covariances(400, 1)
    covariance[333, 0, 0, 1] += 1
    with pytest.raises(errors.InputError, match="sample 333 is not Hermitian"):
        client.report(channel, config, noise_power=noise, interference=covariance)
    named = [{"i11": 0, "i12": 0, "i13": 0, "i2": [0, 0, 0]}] * 1100
    named[1090] = named[0] | {"i11": 99}
    with pytest.raises(errors.InputError, match="sample 1090: i11 is 99"):
        client.from_indices(config, named)


def test_bad_reports_are_refused_by_name(client):
    class Empty:
        def encode(self, channel, config): ...
        def decode(self, payloads, config): ...

    channel = channels(3, 2, 8, 12).astype(complex)
    with pytest.raises(errors.InputError, match="start both services with --scheme"):
        client.report(channel, CONFIG.replace(scheme=Empty))
    with pytest.raises(errors.UnsupportedError, match="known ones"):
        client.report(channel, CONFIG.replace(scheme="Empty"))
    with pytest.raises(errors.InputError, match="takes a Report"):
        client.precoders({})
    for value, fault in ((0, "is all zero"), (np.nan, "has NaN"), (np.inf, "has NaN or Inf")):
        channel[2] = value
        with pytest.raises(errors.InputError, match=f"sample 2 {fault}"):
            client.report(channel, CONFIG)


def beams_one_by_one(client, pilots):
    return [client.beam(client.encode(sample)) for sample in pilots]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("how", ["fork", "spawn", "threads"])
def test_workers_that_share_a_used_client_get_their_own_answers(client, encoder, decoder, how):
    pilots = noisy_pilots(400)
    expected = decoder.beam(encoder.encode(pilots)).tolist()
    assert beams_one_by_one(client, pilots[:1]) == expected[:1]
    pool = ThreadPoolExecutor(4) if how == "threads" else multiprocessing.get_context(how).Pool(2)
    with pool:
        shares = [(client, share) for share in np.split(pilots, 4)]
        if how == "threads":
            found = pool.map(beams_one_by_one, *zip(*shares, strict=True))
            assert beams_one_by_one(client, pilots[:100]) == expected[:100]
        else:
            pending = pool.starmap_async(beams_one_by_one, shares)
            assert beams_one_by_one(client, pilots[:100]) == expected[:100]
            found = pending.get(60)
        assert list(chain(*found)) == expected


def test_a_client_loads_no_compiler_and_no_runtime():
    code = (
        "import sys, semcsi; semcsi.Client(); assert not {'numba', 'onnxruntime'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pickled_client_keeps_its_settings():
    with scripted(BUSY, BUSY, BUSY) as client, pytest.raises(errors.OverloadedError):
        pickle.loads(pickle.dumps(client)).beam(FEEDBACK)


@pytest.fixture(scope="module")
def paper_urls():
    with services("paper") as urls:
        yield urls


def test_the_client_follows_services_that_come_back_with_another_model(urls, paper_urls, pilots):
    running = paper_urls
    with balancer(lambda: running[0]) as ue, balancer(lambda: running[1]) as gnb:
        client = semcsi.Client(ue, gnb)
        client.csi(client.encode(pilots))
        # The paper's model has no 64-bit payload, so the old manifest would refuse this.
        for running, model, bits in ((urls, "default", 64), (paper_urls, "paper", None)):  # noqa: B007
            expected = semcsi.Encoder(model).encode(pilots, bits=bits)
            csi = client.csi(client.encode(pilots, bits=bits))
            np.testing.assert_array_equal(csi, semcsi.Decoder(model).csi(expected))
            assert client.ue_manifest.model_id == client.manifest.model_id == expected.model_id


def test_a_split_batch_never_mixes_two_models(urls, paper_urls):
    pilots = noisy_pilots(400)  # three requests
    mixed = balancer(cycle([urls[0], urls[0], paper_urls[0]]).__next__)
    with mixed as ue, pytest.raises(errors.ModelMismatchError, match="rolling update"):
        semcsi.Client(ue).encode(pilots)
    # Once the update is over, the whole batch is encoded again by the new model.
    with balancer(chain([urls[0]] * 2, repeat(paper_urls[0])).__next__) as ue:
        feedback, expected = (
            h.encode(pilots) for h in (semcsi.Client(ue), semcsi.Encoder("paper"))
        )
    assert feedback.model_id == expected.model_id
    np.testing.assert_array_equal(feedback.embedding, expected.embedding)


def test_wrong_urls_are_explained(urls, pilots):
    swapped = semcsi.Client(*urls[::-1])
    versioned = semcsi.Client(*(f"{url}/v1/" for url in urls))
    for client, cause in ((swapped, "swapped"), (versioned, "ends in /v1; leave that out")):
        for call, argument in (("encode", pilots), ("beam", FEEDBACK), ("csi", FEEDBACK)):
            with pytest.raises(errors.NotFoundError, match=cause):
                getattr(client, call)(argument)
    for url in ("127.0.0.1:8001", "ftp://127.0.0.1", "http://127.0.0.1:x", "http://a/?b", ""):
        with pytest.raises(errors.InputError, match="UE's URL must have the form"):
            semcsi.Client(url)


def test_a_wrong_key_is_told_from_a_missing_one(pilots):
    with child("serve", "ue", "--api-key", "sesame") as ue:
        assert len(semcsi.Client(ue.url, api_key="sesame").encode(pilots)) == len(pilots)
        with pytest.raises(errors.UnauthorizedError, match="needs an API key"):
            semcsi.Client(ue.url).encode(pilots)
        with pytest.raises(errors.UnauthorizedError, match="key is wrong") as refusal:
            semcsi.Client(ue.url, api_key="barley").encode(pilots)
    assert "barley" not in str(refusal.value)


@contextmanager
def scripted(*replies):
    """A client of a gNB that gives these replies in turn; None drops the connection."""
    pending = list(replies)

    def answer(*_):
        reply = pending.pop(0)
        return reply and (reply[0], {"Retry-After": "0"}, json.dumps(reply[1]).encode())

    with stand_in(answer) as url:
        yield semcsi.Client(gnb_url=url, retries=2)
    assert not pending


BUSY = 503, {"error": "busy", "code": "overloaded"}


def test_overload_and_lost_connections_are_retried_a_few_times():
    with scripted(BUSY, None, (200, {"beam": 7})) as client:
        assert client.beam(FEEDBACK) == 7
    with scripted(BUSY, BUSY, BUSY) as client, pytest.raises(errors.OverloadedError):
        client.beam(FEEDBACK)


def test_a_service_that_has_answered_is_waited_for_until_the_time_out(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_WAIT_S", 1e-4)
    monkeypatch.setattr(endpoint, "LONGEST_WAIT_S", 1e-3)
    right, no_service = (200, {}, b'{"beam": 7}'), (502, {}, b"<html>")
    replies = chain([None] * 5, [right], [None, no_service] * 10, [right], repeat(None))
    with stand_in(lambda *_: next(replies)) as url:
        client = semcsi.Client(gnb_url=url)
        with pytest.raises(errors.UnreachableError):  # it has never answered
            client.beam(FEEDBACK)
        assert [client.beam(FEEDBACK), client.beam(FEEDBACK)] == [7, 7]
        client._gnb.timeout_s = 0.1
        with pytest.raises(errors.UnreachableError):
            client.beam(FEEDBACK)


@pytest.mark.parametrize(
    ("status", "headers", "body"),
    [
        (200, {}, b"<html>"),
        (404, {}, b"<html>"),
        (200, {}, b'{"status": "ok"}'),
        (200, {}, b"[]"),
        (200, {}, b'{"beam": [1, 2], "rank": null, "indices": 1}'),
        (200, {"X-Shape": "3,8,2"}, b"cut short"),
    ],
)
def test_another_kind_of_server_is_named_as_such(status, headers, body, pilots):
    channel, config = channels(2, 8, 12), CONFIG.replace(scheme="type1")
    report = semcsi.report(channel, config)
    calls = [("encode", pilots), ("candidates", FEEDBACK, 2), ("report", channel, config)]
    calls += [(name, FEEDBACK) for name in ("beam", "rank", "precoder", "csi")]
    calls += [(name, report) for name in ("precoders", "csi", "indices")]
    calls += [("from_indices", config, {"i11": 0})]
    with stand_in(lambda *_: (status, headers, body)) as url:
        for name, *arguments in calls:
            with pytest.raises(errors.UnreachableError, match="not a semcsi service"):
                getattr(semcsi.Client(url, url), name)(*arguments)


def test_a_time_out_is_told_from_a_refused_connection():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(errors.UnreachableError, match=f"gNB service at {url} refused"):
            semcsi.Client(gnb_url=url, retries=0).beam(FEEDBACK)
        port.listen()
        with pytest.raises(errors.UnreachableError, match=r"timed out after 0\.1 s"):
            semcsi.Client(gnb_url=url, timeout=0.1).beam(FEEDBACK)


@pytest.mark.parametrize("raised", [KeyboardInterrupt, TimeoutError, ValueError])
def test_a_signal_ends_a_call_and_its_late_answer_reaches_no_other(raised):
    interrupted = threading.Event()

    def interrupt(*_):
        raise raised

    def answer(*_):
        if interrupted.is_set():
            return 200, {}, b'{"beam": 2}'
        os.kill(os.getpid(), signal.SIGINT)
        interrupted.wait()
        return 200, {}, b'{"beam": 1}'

    handler = signal.signal(signal.SIGINT, interrupt)
    with stand_in(answer) as url:
        client = semcsi.Client(gnb_url=url, timeout=float("inf"))
        with pytest.raises(raised):
            client.beam(FEEDBACK)
        interrupted.set()
        assert client.beam(FEEDBACK) == 2
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def pem(tmp_path):
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", "-"]
    path = tmp_path / "server.pem"
    path.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return path


def test_certificates_are_checked_and_proxy_variables_ignored(pem, client, pilots, monkeypatch):
    with stand_in(lambda *_: (200, {}, b'{"beam": 7}'), pem) as url, stand_in(print) as proxy:
        secure = semcsi.Client(gnb_url=url)
        with pytest.raises(errors.UnreachableError, match="certificate"):
            secure.beam(FEEDBACK)
        client.encode(pilots)  # leaves a session that was made without the variable
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        monkeypatch.setenv("https_proxy", proxy)
        assert secure.beam(FEEDBACK) == 7
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(errors.UnreachableError, match="certificate"):
            secure.beam(FEEDBACK)


def test_a_connection_that_is_lost_in_the_handshake_is_tried_again(pem, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    with stand_in(lambda *_: (200, {}, b'{"beam": 7}'), pem, hang_ups=2) as url:
        assert semcsi.Client(gnb_url=url).beam(FEEDBACK) == 7
