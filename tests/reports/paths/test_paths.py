"""The `paths` scheme: its coder, its format, and what its reports achieve."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError, ShapeError
from semcsi.radio.subbands import eigenmodes
from semcsi.reports.paths import rangecoder
from semcsi.reports.paths.records import new_stream
from semcsi.reports.paths.scheme import Paths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PATHS = Paths()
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
    writer, reader = new_stream(bits, decoding=False), new_stream(bits, decoding=True)
    rangecoder.begin(writer)
    for symbol, count in symbols:
        rangecoder.code_uniform(writer, symbol, count)
    rangecoder.finish(writer)
    assert writer.unread >= 0
    reader.digits[:bits] = writer.digits[:bits]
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


@given(configs(), st.integers(0, 2**32))
def test_any_array_and_band_get_one_wave_across_in_one_layer(config, seed):
    config = config.model_copy(update={"bits": max(config.bits, 40), "rank": 1})
    channel = rays(np.random.default_rng(seed), config, receivers=1, count=1)
    assert captured(channel, config) > 0.97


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
    np.testing.assert_allclose(listed.coordinates, [[-0.2, 0.3, 0]], atol=0.005)


@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize("heard", [np.s_[:8], np.s_[36:], np.s_[8:48], np.r_[:20, 32:52]])
def test_unmeasured_subbands_take_no_part_in_the_fit(uma, heard, rank):
    """With less to describe, the same bits describe it at least as well."""
    config, part = configure(rank=rank), np.zeros_like(uma)
    part[..., heard] = uma[..., heard]
    vectors, powers = eigenmodes(part, 4, rank)
    shares = []
    for channel in (part, uma):
        w = PATHS.decode(PATHS.encode(channel, config), config)
        inside = (abs(w.conj().swapaxes(2, 3) @ vectors) ** 2).sum(2)
        shares.append((inside * powers).sum() / powers.sum())
    assert shares[0] > shares[1]


def test_the_scheme_as_an_object_is_as_its_name(uma):
    named = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52)
    report = semcsi.report(
        uma[0], semcsi.ReportConfig(**dict(named) | {"bits": None, "scheme": Paths()})
    )
    assert pickle.loads(pickle.dumps(report)).to_json() == semcsi.report(uma[0], named).to_json()
    assert pickle.loads(pickle.dumps(PATHS)).encode(uma[:1], named) == PATHS.encode(uma[:1], named)


@pytest.mark.parametrize("objective", ["rate", "channel"])
def test_a_channel_that_the_core_would_refuse_is_refused(uma, objective):
    config = configure(objective=objective)
    with pytest.raises(ShapeError, match="32 ports and 52 tones"):
        PATHS.encode(uma[:1, :, :16], config)
    with pytest.raises(InputError, match="all zero"):
        PATHS.encode(0 * uma[:1], config)


@pytest.mark.parametrize(
    "objective, bits", [("rate", 15), ("sgcs", 1025), ("channel", 31), ("channel", 4097)]
)
def test_budgets_out_of_range_are_refused(objective, bits):
    with pytest.raises(InputError, match=f"bits is {bits}; paths takes"):
        semcsi.ReportConfig(
            columns=8, rows=2, layout="3gpp", tones=52, objective=objective, bits=bits
        )


@pytest.mark.parametrize("objective", ["rate", "channel"])
def test_a_sample_is_coded_alike_alone_in_a_batch_and_in_threads(uma, objective):
    config = configure(rank=2, objective=objective)
    together = PATHS.encode(uma[:16], config)
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda channel: PATHS.encode(channel[None], config)[0], uma[:16])
    assert list(alone) == together


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_more_bits_capture_more(uma, rank):
    shares = [captured(uma[:16], configure(2**power, rank=rank)) for power in range(4, 11)]
    assert (np.diff(shares) > 0).all() and shares[-1] > 0.94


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
