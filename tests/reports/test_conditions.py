"""Reports under a simulator's conditions: noise, interference, gaps, and a real configuration."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import ModelMismatchError, PluginError, ShapeError, UnsupportedError
from semcsi.radio.mmse import layer_sinr, rate
from semcsi.reports.cqi import scheduled_rate
from semcsi.reports.paths.scheme import Paths

BASE = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, rank=2)
BUILT_IN = {
    "paths": BASE,
    "etype2": BASE.replace(scheme="etype2", combination=4),
    "type1": BASE.replace(scheme="type1"),
}
TYPE1 = BUILT_IN["type1"]
each_scheme = pytest.mark.parametrize("config", BUILT_IN.values(), ids=BUILT_IN)


@pytest.fixture(scope="module")
def h():
    return load_uma_sample().first(32).array()


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j] / 2**0.5


def sgcs(true, w):
    unit = w / np.linalg.norm(w, axis=-2, keepdims=True)
    return (abs(np.vecdot(true, unit, axis=-2)) ** 2).mean()


class Floats:
    """Sends the channel's own numbers, so that what the core does to them can be seen."""

    class Options(BaseModel):
        gain: float = Field(default=1.0, gt=0)

    def encode(self, channel, config):
        return ["".join(map(str, np.unpackbits(each.ravel().view("B")))) for each in channel]

    def decode_channel(self, payloads, config):
        octets = np.packbits([list(map(int, payload)) for payload in payloads], axis=1)
        shape = -1, config.receivers, config.ports, config.tones
        return config.gain * octets.view(np.complex64).reshape(shape)


SMALL = semcsi.ReportConfig(
    columns=2, rows=2, layout="sionna", tones=10, scheme=Floats(), objective="channel"
)


@given(
    st.integers(0, 999), st.integers(1, 4), st.integers(1, 16), st.floats(0, 1), st.floats(-9, 3)
)
def test_any_exact_channel_reaches_the_scheme_unchanged(seed, rx, tones, flatness, log_noise):
    seen = []

    class Spy:
        def encode(self, channel, config):
            seen.append(channel)
            return ["1"]

        def decode(self, payloads, config):
            return np.ones((1, config.subbands, config.ports, 1))

    channel = flatness * normal(seed, rx, 8, 1) + (1 - flatness) * normal(seed + 1, rx, 8, tones)
    config = semcsi.ReportConfig(columns=4, rows=1, layout="3gpp", tones=tones, scheme=Spy())
    semcsi.report(channel, config, noise_power=10**log_noise)
    assert np.allclose(seen[0][0], channel / np.sqrt(np.mean(abs(channel) ** 2)), atol=1e-5)
    assert np.allclose(semcsi.predict(channel, config), channel, atol=1e-5)


@each_scheme
def test_the_receivers_noise_changes_no_precoder_at_a_fixed_rank(h, config):
    noisy = h[:8] + 10**0.5 * normal(0, 8, 4, 32, 52)
    reports = [semcsi.report(noisy, config, estimate_noise=10, noise_power=n) for n in (None, 0.3)]
    assert reports[0].payload == reports[1].payload


@each_scheme
@pytest.mark.parametrize("count", [1, 13, 52])
def test_interference_is_as_whitening_by_hand(h, config, count):
    config, scale = config.replace(rank="auto"), 1e-6
    others = normal(0, len(h), count, 4, 2) * 5**0.5
    covariance = others @ others.conj().swapaxes(2, 3)
    lower = np.linalg.cholesky(covariance + 0.5 * np.eye(4)).repeat(52 // count, axis=1)
    white = np.linalg.solve(lower, h.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    by_hand = semcsi.report(white, config, noise_power=1)
    ours = semcsi.report(
        h * scale, config, noise_power=0.5 * scale**2, interference=covariance * scale**2
    )
    for measure in (
        lambda made: rate(layer_sinr(white, semcsi.precoders(made), 4, 1)),
        lambda made: scheduled_rate(made.cqi, made.rank),
    ):
        assert measure(ours).mean() == pytest.approx(measure(by_hand).mean(), rel=0.01)


def test_what_is_no_covariance_is_refused_with_its_sample(h):
    many = np.tile(h, (3, 1, 1, 1))
    for entry, value, cause in (
        ((0, 1), 0.5, "not Hermitian"),
        ((2, 2), -0.1, "not positive semi-definite"),
        ((3, 3), np.nan, "has NaN"),
    ):
        covariance = np.tile(np.eye(4), (96, 13, 1, 1))
        covariance[70, 5, *entry] = value
        with pytest.raises(semcsi.InputError, match=f"interference of sample 70 .*{cause}"):
            semcsi.report(many, TYPE1, noise_power=1, interference=covariance)
    for shape in ((4, 4), (13, 7, 4, 4), (13, 1, 2, 2), (5, 1, 4, 4), (13, 4, 4)):
        with pytest.raises(ShapeError, match="interference has shape"):
            semcsi.report(h[:13], TYPE1, noise_power=1, interference=np.zeros(shape))
    with pytest.raises(semcsi.InputError, match="adds to noise_power"):
        semcsi.report(h, TYPE1, interference=np.eye(4)[None])
    inside = semcsi.report(h, TYPE1, noise_power=0, interference=2 * np.eye(4)[None])
    assert np.array_equal(inside.cqi, semcsi.report(h, TYPE1, noise_power=2).cqi)


@each_scheme
def test_unmeasured_tones_take_no_part(h, config):
    config, guarded = config.replace(rank="auto"), np.pad(h, [(0, 0)] * 3 + [(8, 4)])
    plain = semcsi.report(h, config, noise_power=0.5)
    report = semcsi.report(guarded, config.replace(tones=64), noise_power=0.5)
    rates = [scheduled_rate(each.cqi, each.rank).mean() for each in (report, plain)]
    assert rates[0] == pytest.approx(rates[1], rel=0.03)
    assert (report.subband_cqi[:, [0, 1, 15]] == report.cqi[:, None]).all()


@each_scheme
def test_a_user_without_paths_gets_cqi_0_and_changes_no_other(h, config):
    config, channel = (
        config.replace(rank="auto"),
        h[:3] * np.float32([1, 0, 1])[:, None, None, None],
    )
    report = semcsi.report(channel, config, noise_power=[1, 0, 1])
    assert (report.cqi[1], report.rank[1], report.subband_cqi[1].max()) == (0, 1, 0)
    assert report.payload[::2] == semcsi.report(h[:3:2], config, noise_power=1).payload
    assert np.allclose(np.linalg.norm(semcsi.precoders(report), axis=(2, 3)), 1)


@each_scheme
def test_eigenvectors_score_as_their_channel_does(h, config):
    config = config.replace(objective="sgcs")
    vectors, _ = semcsi.eigenmodes(h, 4, 4)
    report = semcsi.report(vectors * normal(0, 32, 13, 1, 4), config, eigenvectors=True)
    expected = sgcs(vectors[..., :2], semcsi.precoders(semcsi.report(h, config)))
    assert sgcs(vectors[..., :2], semcsi.precoders(report)) == pytest.approx(expected, abs=0.005)
    with pytest.raises(semcsi.InputError, match="noise_power needs the channel"):
        semcsi.report(vectors, config, eigenvectors=True, noise_power=1)
    with pytest.raises(ShapeError, match="layer axis has length 1"):
        semcsi.report(vectors[..., :1], config, eigenvectors=True)


@each_scheme
@pytest.mark.parametrize(
    "change",
    [{"rank": None}, {"rank": "auto"}, {"objective": "sgcs"}, {"layout": "sionna"}, {"tones": 51}],
    ids=str,
)
def test_a_report_whose_configuration_changed_is_refused(h, config, change):
    sent = semcsi.report(h[0], config).to_json()
    changed = {name: value for name, value in (sent["config"] | change).items() if value}
    with pytest.raises(ModelMismatchError, match="another `config`"):
        semcsi.precoders(semcsi.Report.from_json(sent | {"config": changed}))


def test_the_same_short_configuration_works_at_both_ends(h):
    short = {"columns": 8, "rows": 2, "layout": "3gpp", "tones": 52, "calibration": [1 / 3] * 32}
    report = semcsi.report(h[0], semcsi.ReportConfig(**short, denoise=True))
    as_matlab_writes_it = short | {"calibration": [0.333333333333333] * 32, "tones": 52.0}
    bare = {"format": report.format, "config": as_matlab_writes_it, "payload": report.payload}
    assert np.allclose(semcsi.precoders(semcsi.Report.from_json(bare)), semcsi.precoders(report))


@pytest.mark.parametrize(("max_rank", "rank_bits"), [(1, 0), (2, 1), (3, 2), (4, 2)])
def test_max_rank_limits_auto_and_the_width_of_its_field(h, max_rank, rank_bits):
    config = TYPE1.replace(objective="sgcs")  # under `rate`, auto's search also knows the SNR
    report = semcsi.report(h[:8], config.replace(rank="auto", max_rank=max_rank), noise_power=1e-5)
    fixed = semcsi.report(h[:8], config.replace(rank=max_rank), noise_power=1e-5)
    assert (report.rank == max_rank).all()
    assert np.array_equal(report.bits, fixed.bits + rank_bits)
    assert np.array_equal(semcsi.precoders(report), semcsi.precoders(fixed))


@each_scheme
def test_a_short_first_subband_has_a_precoder_and_a_cqi_of_its_own(config):
    config = config.replace(rank=1, first_subband=1)
    assert config.starts.tolist() == [0, *range(1, 52, 4)]
    subband = (np.arange(52) + 3) // 4
    second_polarisation = np.where(subband % 2, 1, -1) + 0j
    channel = np.stack([np.ones(52), second_polarisation]).repeat(16, axis=0)[None]
    report = semcsi.report(channel * np.where(subband, 1, 10), config, noise_power=10)
    gains = abs(np.einsum("pt,tp->t", channel[0], semcsi.precoders(report)[subband, :, 0])) ** 2
    assert gains.min() > 0.9 * 32
    assert (report.subband_cqi - report.cqi).tolist() == [2] + [0] * 13


@pytest.mark.parametrize(
    ("fields", "precoders", "cqi_starts"),
    [
        ({"precoders_per_cqi": 2}, 13, [0, 8, 16, 24, 32, 40, 48]),
        ({"precoders_per_cqi": 2, "first_subband": 3}, 14, [0, 3, 11, 19, 27, 35, 43, 51]),
        ({"precoders_per_cqi": 2, "first_subband": 6}, 14, [0, 6, 14, 22, 30, 38, 46]),
        ({"subband": 52}, 1, [0]),
    ],
)
def test_cqi_subbands_are_the_standards(h, fields, precoders, cqi_starts):
    report = semcsi.report(h[0], BASE.replace(**fields), noise_power=1)
    assert report.config.cqi_starts.tolist() == cqi_starts
    assert (len(semcsi.precoders(report)), len(report.subband_cqi)) == (precoders, len(cqi_starts))
    assert report.cqi_bits == (4 + 2 * len(cqi_starts) if len(cqi_starts) > 1 else 4)
    assert semcsi.Report.from_json(report.to_json()).to_json() == report.to_json()


def test_the_64qam_table_has_finer_steps_below_and_ends_sooner(h):
    def efficiency(table, noise_power):
        report = semcsi.report(h, TYPE1.replace(cqi_table=table), noise_power=noise_power)
        return scheduled_rate(report.cqi, 1, table)

    assert efficiency("64qam", 30).mean() > efficiency("256qam", 30).mean()
    assert efficiency("64qam", 1e-4) == pytest.approx(5.5547, abs=1e-4)


@each_scheme
def test_a_listed_order_and_port_phases_are_taken_off_and_put_back(h, config):
    rng = np.random.default_rng(0)
    order, degrees = rng.permutation(32), rng.uniform(-180, 180, 32)
    theirs = h[:8, :, order.argsort()] * np.exp(1j * np.radians(degrees))[:, None]
    report = semcsi.report(theirs, config.replace(layout=order, calibration=degrees))
    ideal = semcsi.precoders(semcsi.report(h[:8], config))
    assert rate(layer_sinr(theirs, semcsi.precoders(report), 4, 1)).mean() == pytest.approx(
        rate(layer_sinr(h[:8], ideal, 4, 1)).mean(), rel=0.005
    )


@each_scheme
def test_threads_and_batches_change_no_bit(h, config):
    config, noise = config.replace(rank="auto"), np.geomspace(0.01, 30, len(h))
    one, three = (semcsi.report(h, config, noise_power=noise, workers=n) for n in (1, 3))
    assert one.to_json() == three.to_json()
    assert semcsi.report(h[20], config, noise_power=noise[20]).to_json() == one[20].to_json()
    assert np.array_equal(semcsi.precoders(one, workers=1), semcsi.precoders(one, workers=3))
    with pytest.raises(semcsi.InputError, match="workers is 0"):
        semcsi.report(h, config, noise_power=1, workers=0)


@given(st.integers(0, 999), st.integers(1, 4), st.floats(-30, 30), st.floats(1e-3, 1e3))
def test_a_channel_comes_back_at_the_callers_scale_from_the_payload(seed, rx, exponent, gain):
    channel = normal(seed, 2, rx, 8, 10) * 10**exponent
    config = SMALL.replace(gain=gain, calibration=np.arange(8) * 40)
    report = semcsi.report(channel, config)
    assert (report.config.receivers, report.bits[0]) == (rx, 64 * channel[0].size + 16)
    rebuilt = semcsi.csi(semcsi.Report(report.format, report.config, report.payload))
    assert np.allclose(rebuilt / 10**exponent, channel / 10**exponent, rtol=2e-3, atol=1e-5)


def test_a_report_of_the_channel_gives_precoders_rank_and_cqi():
    channel = normal(0, 3, 4, 8, 10) * np.array([1, 1, 0])[:, None, None, None]
    config = SMALL.replace(rank="auto", first_subband=2)
    report = semcsi.report(channel, config, noise_power=[1e-4, 30, 1])
    assert (report.rank.tolist(), report.cqi[::2].tolist()) == ([4, 1, 1], [15, 0])
    assert not semcsi.csi(report)[2].any()
    vectors, _ = semcsi.eigenmodes(np.pad(channel[:1], [(0, 0)] * 3 + [(2, 0)]), 4, 4)
    assert sgcs(vectors, semcsi.precoders(report[:1])) > 0.9999


def test_a_channel_is_given_only_where_there_is_one(h):
    with pytest.raises(UnsupportedError, match="holds no channel"):
        semcsi.csi(semcsi.report(h[0], BASE))
    with pytest.raises(UnsupportedError, match="type1 sends only precoders"):
        semcsi.report(h[0], TYPE1.replace(objective="channel"))
    with pytest.raises(UnsupportedError, match="Floats sends only the channel"):
        semcsi.report(normal(0, 1, 8, 10), SMALL.replace(objective="rate"))
    report = semcsi.report(normal(0, 1, 8, 10), SMALL)
    with pytest.raises(semcsi.InputError, match="lacks `receivers`"):
        semcsi.csi(semcsi.Report(report.format, SMALL, report.payload))


def test_a_scheme_owns_its_options():
    assert (SMALL.gain, SMALL.replace(gain="2.5").gain, SMALL.combination) == (1, 2.5, None)
    assert SMALL.replace(scheme="type1", objective="rate").options == {}
    for fields, cause in (({"gain": 0}, "gain: .*greater than 0"), ({"gian": 2}, "unknown.*gian")):
        with pytest.raises(semcsi.InputError, match=cause):
            SMALL.replace(**fields)
    assert BASE.replace(scheme="OnTheService", depth=3).options == {"depth": 3}
    report = semcsi.report(normal(0, 1, 8, 10), SMALL)
    with pytest.raises(ModelMismatchError, match="gain"):
        semcsi.csi(semcsi.Report(report.format, report.config.replace(gain=2), report.payload))
    assert np.array_equal(semcsi.csi(pickle.loads(pickle.dumps(report))), semcsi.csi(report))


def test_an_object_of_a_built_in_scheme_is_as_its_name(h):
    config = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, rank=2, scheme=Paths())
    report = pickle.loads(pickle.dumps(semcsi.report(h[0], config)))
    assert report.to_json() == semcsi.report(h[0], BASE).to_json()


@pytest.mark.parametrize("zeros", [np.s_[:], np.s_[..., 1], np.s_[:, 7]])
def test_a_scheme_that_decodes_to_zeros_is_at_fault(h, zeros):
    class Zeros:
        def encode(self, channel, config):
            return ["0"]

        def decode(self, payloads, config):
            layers = normal(0, 1, 13, 32, 2)
            layers[zeros] = 0
            return layers

    with pytest.raises(PluginError, match=r"Zeros.decode returned a layer that is all zero"):
        semcsi.precoders(semcsi.report(h[0], BASE.replace(scheme=Zeros())))
