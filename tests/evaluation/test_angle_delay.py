"""The baseline for reports of the channel, and their scoring."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.evaluation.metrics import plain_nmse
from semcsi.evaluation.schemes.angle_delay import AngleDelay
from support import refused, run, run_json

CONFIG = semcsi.ReportConfig(
    columns=8, rows=2, layout="3gpp", tones=52, scheme=AngleDelay, objective="channel"
)
# The sign of every entry, turned by a quarter: right but for its phase.
SIGNS = """
import numpy as np

class Signs:
    def encode(self, channel, config):
        negative = channel[..., ::13].copy().view(np.float32).reshape(len(channel), -1) < 0
        return ["".join(map(str, row.astype(int))) for row in negative]

    def decode_channel(self, payloads, config):
        parts = 1.0 - 2 * np.array([list(map(int, bits)) for bits in payloads])
        signs = parts.view(complex).reshape(len(payloads), config.receivers, config.ports, -1)
        return signs.repeat(13, axis=3)

class Turned(Signs):
    def decode_channel(self, payloads, config):
        return 1j * super().decode_channel(payloads, config)
"""


def nmse_db(channel, config):
    rebuilt = semcsi.csi(semcsi.report(channel, config))
    return 10 * np.log10(plain_nmse(channel, rebuilt).mean())


def test_plain_nmse_forgives_no_gain_or_phase_and_skips_unmeasured_tones():
    channel = load_uma_sample().first(2).array()
    assert plain_nmse(channel, 0.9 * channel) == pytest.approx(0.01, rel=1e-4)
    assert plain_nmse(channel, -channel) == pytest.approx(4, rel=1e-4)
    assert plain_nmse(channel * (np.arange(52) > 7), channel).tolist() == [0, 0]


@pytest.mark.parametrize("bits", [128, 1024])
def test_it_beats_the_largest_coefficients_with_exact_values_and_ideal_positions(bits):
    """That coder pays log2 C(n, k) for the positions, and only 6 bits for an exact value."""
    channel = load_uma_sample().first(16).array()[:, :1]
    power = np.abs(np.fft.fftn(channel.reshape(16, 2, 8, 2, 52), axes=(2, 3, 4))) ** 2
    power = -np.sort(-power.reshape(16, -1))
    counts = np.arange(1, 200)
    kept = (np.log2((3329 - counts) / counts).cumsum() + 6 * counts <= bits).sum()
    plain_db = 10 * np.log10((power[:, kept:].sum(axis=1) / power.sum(axis=1)).mean())
    assert nmse_db(1e-7 * channel, CONFIG.replace(bits=bits)) < plain_db - 1


@settings(max_examples=25, deadline=None)
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 2), st.integers(1, 6), st.integers(1, 3)),
    st.integers(1, 20),
    st.sampled_from([48, 200, 1500]),
)
def test_any_channel_fits_its_budget_and_comes_back_closer_than_zero(sizes, tones, bits):
    receivers, polarisations, columns, rows = sizes
    array = {"polarisations": polarisations, "columns": columns, "rows": rows}
    config = CONFIG.replace(**array, tones=tones, bits=bits)
    parts = np.random.default_rng(0).normal(size=(2, receivers, config.ports, 2 * tones))
    channel = parts.view(complex)
    assert semcsi.report(channel, config).bits.max() <= bits
    assert nmse_db(channel, config) < (-20 if bits > 12 * channel[0].size + 50 else 0)


def test_a_gap_in_the_band_does_not_spread_a_path():
    wave = np.ones((1, 1, 32, 52), complex)
    gapped = wave * (np.abs(np.arange(52) - 20) > 3)
    assert nmse_db(gapped, CONFIG.replace(bits=128)) < -25


def test_a_users_scheme_of_the_channel_shares_the_table(tmp_path):
    (tmp_path / "signs.py").write_text(SIGNS)
    np.save(tmp_path / "h.npy", load_uma_sample().first(8).array()[:, :1])
    file = "--channels", tmp_path / "h.npy", "--columns", 8, "--rows", 2, "--layout", "3gpp"
    schemes = [f"--scheme={tmp_path}/signs.py:{name}" for name in ("Signs", "Turned")]
    options = "compare", *file, *schemes, "--bits", "300,600", "--combination", 1, "--out", tmp_path
    printed = run(*options, "--objective", "channel")
    assert "paths matches angle-delay's plain NMSE with" in printed
    assert (tmp_path / "cdf-plain_nmse_db.pdf").exists()

    rows = run_json(*options, "--objective", "channel", "--no-figures")["rows"]
    rows = {row["method"]: row for row in rows}
    assert list(rows) == ["Signs", "Turned", "paths", "eType II", "Type I", "angle-delay", "ideal"]
    nmse = {
        name: row["plain_nmse_db"]["value"] for name, row in rows.items() if "plain_nmse_db" in row
    }
    assert nmse["paths"] < nmse["angle-delay"] < nmse["Signs"] < nmse["Turned"] - 0.5
    assert nmse["Turned"] > -0.5  # its phase is not aligned away
    assert rows["Turned"]["rate"]["value"] == pytest.approx(rows["Signs"]["rate"]["value"], 1e-3)
    assert rows["paths"]["versus"]["method"] == "angle-delay"
    assert rows["paths"]["versus"]["plain_nmse_db"]["high"] < 0
    assert "sends only the channel" in refused(*options)
