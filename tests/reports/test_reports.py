"""The core of NR reports: axes, layouts, framing, limits, and a scheme of the user's own."""

import json
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import ModelMismatchError, PluginError, ShapeError, UnsupportedError
from semcsi.radio.mmse import layer_sinr, rate
from semcsi.reports.framing import framing_of
from semcsi.reports.scheme import load_scheme

BASE = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, rank=2)
BUILT_IN = {
    "paths": BASE.replace(bits=96),
    "etype2": BASE.replace(scheme="etype2", combination=3),
    "type1": BASE.replace(scheme="type1"),
}
each_scheme = pytest.mark.parametrize("config", BUILT_IN.values(), ids=BUILT_IN)


class Ports:
    """Sends the numbers of the strongest ports, five bits each."""

    def encode(self, channel, config):
        strongest = np.argsort(-np.linalg.norm(channel, axis=(1, 3)))[:, : config.rank]
        return ["".join(f"{port:05b}" for port in ports) for ports in strongest]

    def decode(self, payloads, config):
        ports = [[int(p[i : i + 5], 2) for i in range(0, len(p), 5)] for p in payloads]
        return np.eye(config.ports)[ports].swapaxes(1, 2)[:, None].repeat(config.subbands, 1)


OWN = BASE.replace(scheme=Ports(), bits=None)


@pytest.fixture(scope="module")
def h():
    return load_uma_sample().first(24).array()


def achieved(channel, report, noise_power):
    return rate(layer_sinr(channel, semcsi.precoders(report), 4, noise_power))


@each_scheme
def test_layers_are_orthogonal_with_unit_power_and_beat_a_random_guess(h, config):
    report = semcsi.report(h, config)
    w = semcsi.precoders(report)
    assert w.shape == (24, 13, 32, 2)
    assert np.allclose(w.conj().swapaxes(2, 3) @ w, np.eye(2) / 2, atol=1e-5)
    assert achieved(h, report, 1).mean() > achieved(h[::-1], report, 1).mean() + 1.5
    assert [len(p) for p in report.payload] == list(-(-report.bits // 4))


@each_scheme
@pytest.mark.parametrize("rank", [2, 4])
def test_a_channel_of_lower_rank_still_gives_orthonormal_layers(config, rank):
    flat = np.ones((1, 32, 52), complex)
    w = semcsi.precoders(semcsi.report(flat, config.replace(rank=rank)))
    assert np.allclose(w.conj().swapaxes(1, 2) @ w, np.eye(rank) / rank, atol=1e-5)
    assert (abs(flat[0, :, 0] @ w) ** 2).sum(1).min() > 0.9 * 32 / rank


@pytest.mark.parametrize("scale", [1e-30, 1e30, 1e-200])
def test_scale_changes_nothing(h, scale):
    config = BUILT_IN["type1"].replace(rank="auto")
    noise = None if scale < 1e-100 else 3.0
    config = config if noise else config.replace(rank=2)
    plain = semcsi.report(h[:4], config, noise_power=noise)
    scaled = semcsi.report(h[:4] * np.float64(scale), config, noise_power=noise and 3 * scale**2)
    assert scaled.to_json() == plain.to_json()


@pytest.mark.parametrize("layout", ["sionna", "deepmimo"])
def test_precoders_come_back_in_the_layout_of_the_channel(h, layout):
    ports = h[:3].reshape(3, 4, 2, 8, 2, 52)
    theirs = (ports[:, :, :, :, ::-1] if layout == "sionna" else ports.swapaxes(3, 4)).reshape(
        3, 4, 32, 52
    )
    config = BUILT_IN["etype2"]
    ours, other = semcsi.report(h[:3], config), semcsi.report(theirs, config.replace(layout=layout))
    assert other.payload == ours.payload
    assert np.allclose(achieved(theirs, other, 1), achieved(h[:3], ours, 1))


def test_leading_axes_are_the_batch_and_axes_names_any_other_order(h):
    flat = semcsi.report(h[:6], OWN).payload
    nested = semcsi.report(h[:6].reshape(2, 3, 4, 32, 52), OWN)
    assert nested.payload == [flat[:3], flat[3:]]
    assert semcsi.precoders(nested).shape == (2, 3, 13, 32, 2)
    assert nested[1, 2].to_json() == semcsi.report(h[5], OWN).to_json()
    assert semcsi.report(h[:6].T, OWN, axes="tone,port,rx,batch").payload == flat
    seven = torch.from_numpy(h[:6, None, :, None, :, None].copy()).requires_grad_()
    assert semcsi.report(seven, OWN, axes="sionna").payloads() == flat
    with pytest.raises(ShapeError, match="axes=sionna"):
        semcsi.report(seven, OWN)


def test_a_report_survives_json_pickle_split_and_join(h):
    config = BUILT_IN["type1"].replace(rank="auto")
    report = semcsi.report(h[:6].reshape(3, 2, 4, 32, 52), config, noise_power=2.0)
    content = json.loads(json.dumps(report.to_json()))
    assert semcsi.Report.from_json(content).to_json() == content
    assert pickle.loads(pickle.dumps(report)).to_json() == content
    assert semcsi.Report.join(list(report.split(4))).reshape((3, 2)).to_json() == content
    bare = semcsi.Report.from_json({key: content[key] for key in ("format", "config", "payload")})
    assert np.array_equal(semcsi.precoders(bare), semcsi.precoders(report))
    with pytest.raises(ModelMismatchError):
        semcsi.Report.join([report, semcsi.report(h[0], config.replace(rank=1))])
    with pytest.raises(ModelMismatchError, match="format"):
        semcsi.precoders(semcsi.Report("other", config, "00"))


@each_scheme
@settings(max_examples=40)
@given(payload=st.text("0123456789abcdef", max_size=60), rank=st.sampled_from([1, 3, "auto"]))
def test_any_bits_give_finite_precoders_or_a_clear_error(config, payload, rank):
    config = config.replace(rank=rank)
    try:
        w = semcsi.precoders(semcsi.Report(framing_of(config).format, config, payload))
    except semcsi.InputError as error:
        assert "sample 0" in str(error)
    else:
        assert np.allclose((abs(w) ** 2).sum((1, 2)), 1, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"layout": None}, "layout"),
        ({"columns": 16, "rows": 16}, "512 ports"),
        ({"tones": 10**9}, "tones"),
        ({"tones": 3276}, "819 subbands"),
        ({"bits": 15}, "16 to 1024"),
        ({"rank": 5}, "1 to 4, or auto"),
        ({"rank": True}, "1 to 4, or auto"),
        ({"columns": 1, "rows": 1, "rank": 3}, "only 2 ports"),
        ({"scheme": "etype2"}, "combination"),
        ({"ahead": 1}, "history"),
        ({"history": 5, "ahead": float("nan")}, "ahead"),
        ({"colums": 8}, "colums"),
    ],
)
def test_a_bad_configuration_names_its_field(changes, cause):
    with pytest.raises(semcsi.InputError, match=cause):
        BASE.replace(**changes)


def test_a_configuration_states_only_the_size_that_applies():
    assert (BASE.bits, BUILT_IN["etype2"].bits) == (128, None)
    assert BUILT_IN["etype2"].replace(scheme="paths") == BASE
    with pytest.raises(semcsi.InputError, match="set scheme to etype2"):
        semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, combination=3)


def test_bad_input_names_the_sample_or_the_axis(h):
    many = np.tile(h, (3, 1, 1, 1))
    for value, cause in ((np.nan, "sample 70 has NaN"), (0, "sample 70 is all zero")):
        many[70] = value
        with pytest.raises(semcsi.InputError, match=cause):
            semcsi.report(many, OWN)
    for channel, options, cause in (
        (h[..., :51], {}, "tone axis has length 51"),
        (h.swapaxes(1, 2), {}, "port axis has length 4"),
        (h[:, 0], {}, "24 UE antennas"),
        (h.real, {}, "complex"),
        (h, {"axes": "batch,rx,prot,tone"}, "`port`"),
        (h, {"noise_power": -10}, "not in dB"),
        (h, {"noise_power": [1, 2]}, "one for each sample"),
    ):
        with pytest.raises(semcsi.InputError, match=cause):
            semcsi.report(channel, OWN, **options)
    with pytest.raises(semcsi.InputError, match="auto needs noise_power"):
        semcsi.report(h, OWN.replace(rank="auto"))
    report = semcsi.report(np.tile(h, (3, 1, 1, 1)), OWN)
    report.payload[70] = "xyz"
    with pytest.raises(semcsi.InputError, match=r"sample 70.*not hex"):
        semcsi.precoders(report)


def scheduled(report):
    efficiencies = [0, *(entry.efficiency for entry in semcsi.CQI_TABLE.values())]
    return report.rank * np.take(efficiencies, report.cqi)


@each_scheme
def test_auto_schedules_what_the_best_rank_would(h, config):
    snrs_db = np.arange(-15, 31, 5)
    many = np.broadcast_to(h, (len(snrs_db), *h.shape))
    noise = np.repeat(10 ** (-snrs_db[:, None] / 10), len(h), axis=1)
    report = semcsi.report(many, config.replace(rank="auto"), noise_power=noise)
    # The rank's two bits come out of the budget.
    rest = config.replace(bits=config.bits and config.bits - 2)
    fixed = [semcsi.report(many, rest.replace(rank=r), noise_power=noise) for r in range(1, 5)]
    best = np.max([scheduled(each) for each in fixed], axis=0)
    assert (scheduled(report).mean(axis=1) >= 0.99 * best.mean(axis=1)).all()
    assert report.bits.max() <= (config.bits or np.inf)
    used = abs(semcsi.precoders(report)).any(axis=(2, 3))
    assert np.array_equal(used, np.arange(4) < report.rank[..., None])


def test_auto_stays_within_the_ue_antennas(h):
    report = semcsi.report(h[:, :2], OWN.replace(rank="auto"), noise_power=1e-6)
    assert report.rank.max() == 2


def test_cqi_follows_the_snr(h):
    config = BUILT_IN["type1"]
    assert semcsi.report(h, config).cqi is None
    low, high = (semcsi.report(h, config, noise_power=noise) for noise in (10.0, 0.3))
    assert (high.cqi > low.cqi).all()
    assert (high.subband_cqi.shape, high.cqi_bits) == ((24, 13), 4 + 2 * 13)
    mixed = semcsi.report(h[:2], config, noise_power=[10.0, 0.3])
    assert list(mixed.cqi) == [low.cqi[0], high.cqi[1]]


@given(st.text("01", max_size=21))
def test_a_users_decoder_gets_exactly_the_bits_that_its_encoder_made(bits):
    received = []

    class Echo:
        def encode(self, channel, config):
            self.secret = channel
            return [bits]

        def decode(self, payloads, config):
            received.append((payloads, hasattr(self, "secret")))
            return np.ones((1, 13, 32, 2))

    report = semcsi.report(np.ones((1, 32, 52), complex), OWN.replace(scheme=Echo()))
    semcsi.precoders(report)
    assert (report.bits, received) == (len(bits), [([bits], False)])


@pytest.mark.parametrize(
    ("method", "body", "cause"),
    [
        ("encode", lambda *_: [[0, 1]], "strings of 0 and 1"),
        ("encode", lambda *_: ["0", "1"], "list of 1 strings"),
        ("encode", lambda *_: ["0" * 33], "made 33 bits, and may use 32"),
        ("encode", lambda *_: 1 / 0, r"Own.encode failed at test_reports.py, line \d+: ZeroDiv"),
        ("decode", lambda *_: np.ones((1, 13, 2, 32)), r"\[1, 13, 32, 2\]"),
        ("decode", lambda *_: np.full((1, 13, 32, 2), np.nan), "NaN"),
    ],
)
def test_a_schemes_faults_are_shown_as_its_own(h, method, body, cause):
    config = BASE.replace(scheme=type("Own", (Ports,), {method: body}), bits=32)
    with pytest.raises(PluginError, match=cause):
        semcsi.precoders(semcsi.report(h[0], config))


def test_only_load_scheme_opens_a_file(h, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from test_reports import Ports\nclass Mine(Ports): pass\nclass Empty: pass")
    with pytest.raises(UnsupportedError):
        semcsi.report(h, OWN.replace(scheme=f"{file}:Mine"))
    config = OWN.replace(scheme=load_scheme(f"{file}:Mine"))
    assert semcsi.report(h, config).payload == semcsi.report(h, OWN).payload
    (tmp_path / "broken.py").write_text("\nimport no_such_module")
    for target, cause in (
        (f"{file}:Empty", "no `encode`"),
        (f"{file}:Absent", "no class Absent"),
        (f"{tmp_path}/absent.py:Mine", "not a file"),
        (f"{tmp_path}/broken.py:Mine", "broken.py, line 2: ModuleNotFoundError"),
    ):
        with pytest.raises(semcsi.SemcsiError, match=cause):
            load_scheme(target)
