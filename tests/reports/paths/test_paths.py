"""The `paths` scheme: its coder, its format, and what its reports achieve."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.radio.subbands import eigenmodes
from semcsi.reports.paths import decoder, rangecoder
from semcsi.reports.paths.decoder import add_up, read_paths
from semcsi.reports.paths.encoder import Encoder
from semcsi.reports.paths.model import lay_out
from semcsi.reports.paths.modes import weighted_modes
from semcsi.reports.paths.scheme import Paths
from semcsi.reports.paths.stream import load_payload, new_stream, payload_of
from semcsi.reports.paths.tables import SHIPPED, read_tables

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PATHS, TABLES = Paths(), read_tables(SHIPPED)
STORED = json.loads(Path(__file__).with_name("test_paths.json").read_bytes())


def configure(bits=128, **fields):
    """As the core hands it over, with a budget that may be under 16."""
    usual = {"columns": 8, "rows": 2, "layout": "3gpp", "tones": 52, "denoise": False}
    return semcsi.ReportConfig(**usual | fields).model_copy(update={"bits": bits})


@st.composite
def configs(draw):
    columns, rows, polarisations = (draw(st.integers(1, most)) for most in (9, 4, 2))
    return configure(
        columns=columns,
        rows=rows,
        polarisations=polarisations,
        tones=draw(st.integers(1, 30)),
        subband=draw(st.integers(1, 5)),
        rank=draw(st.integers(1, min(4, columns * rows * polarisations))),
        objective=draw(st.sampled_from(["rate", "sgcs"])),
        bits=draw(st.integers(13, 40) | st.integers(13, 1024)),
    )


def gaussian(rng, *shape):
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] / 2**0.5


def rays(rng, config, users=1, receivers=4, count=5):
    """Plane waves of falling power, with a gain for each UE antenna and polarisation."""
    x, y, t = (
        np.exp(2j * np.pi * rng.uniform(-most, most, (users, count, 1)) * np.arange(size))
        for size, most in ((config.columns, 0.5), (config.rows, 0.5), (config.tones, 0.02))
    )
    gains = gaussian(rng, users, receivers, config.polarisations, count) * 0.6 ** np.arange(count)
    channel = np.einsum("urpk,ukx,uky,ukt->urpxyt", gains, x, y, t, optimize=True)
    return channel.reshape(users, receivers, config.ports, config.tones).astype(np.complex64)


def sgcs(a, b):
    """[batch, layer], for [batch, subband, port, layer]."""
    a, b = (x / np.linalg.norm(x, axis=2, keepdims=True) for x in (a, b))
    return (abs((a.conj() * b).sum(2)) ** 2).mean(1)


def captured(channel, config):
    """The share of the strongest eigenvectors' power that lies in the precoders' span."""
    vectors, powers = eigenmodes(channel, config.subband, config.rank)
    w = PATHS.decode(PATHS.encode(channel, config), config)
    inside = (abs(w.conj().swapaxes(2, 3) @ vectors) ** 2).sum(2)
    return ((inside * powers).sum(2) / powers.sum(2)).mean()


def assert_orthonormal(w):
    identity = np.broadcast_to(np.eye(w.shape[3]), (*w.shape[:2], w.shape[3], w.shape[3]))
    np.testing.assert_allclose(w.conj().swapaxes(2, 3) @ w, identity, atol=1e-5)


@pytest.fixture(scope="module")
def uma():
    return load_uma_sample().first(48).array()


@given(
    st.lists(st.integers(1, 500).flatmap(lambda n: st.tuples(st.integers(0, n - 1), st.just(n))))
)
def test_the_range_coder_wastes_no_whole_bit(symbols):
    # Its kernels also run as plain Python.
    bits = int(sum(np.log2(count) for _, count in symbols) + 1.01)
    writer, reader = new_stream(bits), new_stream(bits)
    rangecoder.begin(writer)
    for symbol, count in symbols:
        rangecoder.code_uniform(writer, symbol, count)
    rangecoder.finish(writer)
    assert writer.unread >= 0
    load_payload(reader, payload_of(writer))
    rangecoder.begin(reader)
    assert [(rangecoder.code_uniform(reader, 0, count), count) for _, count in symbols] == symbols


@pytest.mark.parametrize("stored", STORED["reports"], ids=lambda stored: stored["payload"][:8])
def test_stored_reports_still_give_their_precoders(stored):
    """If this fails, the format has changed. Released reports must open for ever."""
    assert PATHS.format == STORED["format"]
    report = {"format": STORED["format"], "config": stored["config"], "payload": stored["payload"]}
    w = semcsi.precoders(semcsi.Report.from_json(report)).ravel()
    expected = np.array(stored["precoders"]) @ [1, 1j]
    np.testing.assert_allclose(w[:: stored["every"]], expected, atol=1e-4)


@given(configs(), st.data())
def test_the_compiler_changes_no_integer(config, data):
    """Uncompiled, NumPy would raise on an overflow, and Python on an index out of range."""
    config = config.model_copy(update={"bits": min(config.bits, 200)})
    payload = f"{data.draw(st.integers(0, 2**config.bits - 1)):0{config.bits}b}"
    compiled = PATHS.paths(payload, config)
    with patch.object(decoder, "_read", decoder._read.py_func), np.errstate(over="raise"):
        np.testing.assert_equal(tuple(PATHS.paths(payload, config)), tuple(compiled))


@given(configs(), st.integers(0, 2**32))
def test_the_gnb_gets_what_the_ue_chose(config, seed):
    channel = rays(np.random.default_rng(seed), config)
    sizes = config.columns, config.rows, config.subbands
    model = lay_out(TABLES, sizes, config.polarisations, config.rank, config.objective == "rate")
    encoder = Encoder(model, config.bits)
    modes = weighted_modes(channel, config.subband, config.rank, model.subspace)
    payload = encoder.encode(modes[0])
    assert len(payload) == config.bits and set(payload) <= set("01")
    if encoder.stream.unread < 0:  # not even one path fitted
        assert config.bits < 20
        return
    sent, read = encoder.paths, read_paths(payload, model)
    gains = sent["gain"][:, : model.slots].reshape(len(sent), config.rank, -1)
    chosen = add_up(read._replace(places=sent["place"], gains=gains), model)
    used = gains.any((0, 2))
    assert sgcs(chosen[None, ..., used], add_up(read, model)[None, ..., used]).min() > 0.99
    step = abs(gains).max() / abs(read.gains).max()
    np.testing.assert_allclose(abs(gains) / step, abs(read.gains), atol=1e-3)


@given(configs(), st.data())
def test_any_bits_give_orthonormal_precoders(config, data):
    number = data.draw(st.integers(0, 2**config.bits - 1))
    payloads = [f"{number:0{config.bits}b}", "1" * config.bits, "0" * config.bits]
    w = PATHS.decode(payloads, config)
    assert_orthonormal(w)
    np.testing.assert_array_equal(PATHS.decode([bits + "000" for bits in payloads], config), w)


def test_payloads_of_another_length_are_refused():
    with pytest.raises(InputError, match="ends after 60 of its 62 bits"):
        PATHS.decode(["0" * 60], configure(62))
    with pytest.raises(InputError, match="goes on past its 62 bits"):
        PATHS.decode(["0" * 62 + "01"], configure(62))


@pytest.mark.parametrize("objective", ["rate", "sgcs"])
@pytest.mark.parametrize("panel", [(8, 2, 2), (16, 8, 2), (16, 16, 1), (256, 1, 1), (2, 1, 2)])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_the_least_budget_still_points_at_the_user(panel, rank, objective):
    array = dict(zip(("columns", "rows", "polarisations"), panel, strict=True))
    config = configure(13, **array, tones=8, rank=rank, objective=objective)
    channel = rays(np.random.default_rng(0), config, users=8, count=1)
    assert captured(channel, config) > 0.6


@pytest.mark.parametrize("objective", ["rate", "sgcs"])
def test_one_plane_wave_gives_its_beam_and_other_orthonormal_layers(objective):
    config = configure(rank=4, objective=objective)
    channel = rays(np.random.default_rng(1), config, users=4, receivers=1, count=1)
    w = PATHS.decode(PATHS.encode(channel, config), config)
    assert_orthonormal(w)
    assert sgcs(eigenmodes(channel, 4, 1)[0], w[..., :1]).min() > 0.999


def test_a_listed_path_is_the_conjugate_of_the_channels():
    config = configure(64, polarisations=1)
    x, y = np.divmod(np.arange(16), 2)
    channel = np.exp(2j * np.pi * (0.2 * x - 0.3 * y))[None, None, :, None] * np.ones(52)
    listed = PATHS.paths(PATHS.encode(channel.astype(np.complex64), config)[0], config)
    np.testing.assert_allclose(listed.places, [[-0.2, 0.3, 0]], atol=0.005)


def test_silent_subbands_and_a_short_last_one_spoil_nothing():
    config = configure(256, tones=49)
    channel = rays(np.random.default_rng(2), config, users=4, count=2)
    channel[..., 20:32] = 0  # the middle subband among them, from which the fit starts
    heard = np.r_[:5, 8:13]
    w = PATHS.decode(PATHS.encode(channel, config), config)
    assert sgcs(eigenmodes(channel, 4, 1)[0][:, heard], w[:, heard]).min() > 0.97


def test_a_sample_is_coded_alike_alone_in_a_batch_and_in_threads(uma):
    config = configure(rank=2)
    together = PATHS.encode(uma[:16], config)
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda channel: PATHS.encode(channel[None], config)[0], uma[:16])
    assert list(alone) == together


@pytest.mark.parametrize("receivers, subband", [(4, 4), (2, 1), (4, 16)])
def test_the_modes_are_lapacks(uma, receivers, subband):
    channel = uma[:8, :receivers]
    modes = weighted_modes(channel, subband, 2, subspace=False).transpose(0, 2, 3, 1)
    assert sgcs(eigenmodes(channel, subband, 2)[0], modes).min() > 0.995


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_more_bits_capture_more(uma, rank):
    shares = [captured(uma[:16], configure(2**power, rank=rank)) for power in range(4, 11)]
    assert (np.diff(shares) > 0).all() and shares[-1] > 0.94


@pytest.mark.parametrize("combination, bits", [(1, 44), (2, 62), (3, 72), (4, 100), (6, 140)])
def test_it_matches_etype2_in_far_fewer_bits(uma, combination, bits):
    ours = configure(bits)
    theirs = ours.replace(scheme="etype2", combination=combination, objective="sgcs")
    truth = eigenmodes(uma, 4, 1)[0]
    a, b = (sgcs(truth, semcsi.precoders(semcsi.report(uma, c))).mean() for c in (ours, theirs))
    assert a > b


@pytest.mark.parametrize("ports", [4, 128])
def test_equal_eigenvalues_still_give_orthonormal_modes(ports):
    identity = np.eye(ports, dtype=np.complex64)[None, :, :, None]
    assert_orthonormal(weighted_modes(identity, 1, 4, subspace=True).transpose(0, 2, 3, 1))


@pytest.mark.parametrize("second", [0.3, 0.6, 1])
def test_no_budget_loses_one_of_two_clean_paths(second):
    column, tone = np.arange(32)[:, None] // 2 % 8, np.arange(52)
    channel = np.exp(0.5j * np.pi * column) + second * np.exp(
        -0.25j * np.pi * column - 0.34j * tone
    )
    ideal = semcsi.eigenmodes(channel[None, None], 4, 1)[0][0]
    for bits in range(64, 257, 16):
        config = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, bits=bits)
        w = semcsi.precoders(semcsi.report(channel[None], config))
        assert (abs((w.conj() * ideal).sum(axis=1)) ** 2).mean() > 0.98
