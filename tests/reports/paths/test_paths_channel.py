"""The channel itself, sent as paths. Errors are plain NMSE, with nothing aligned."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semcsi
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError
from semcsi.reports.paths.formats import CHANNEL
from semcsi.reports.paths.scheme import Paths

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def configure(bits, array=(8, 2, 2), tones=52, **fields):
    sizes = dict(zip(("columns", "rows", "polarisations"), array, strict=True))
    sizes |= {"tones": tones, "subband": -(-tones // 13)}
    return semcsi.ReportConfig(**sizes, layout="3gpp", objective="channel", bits=bits, **fields)


def nmse_db(rebuilt, channel):
    error, power = (
        (abs(x.astype(complex)) ** 2).sum((1, 2, 3)) for x in (rebuilt - channel, channel)
    )
    return 10 * np.log10(np.mean(error / power))


def sent(channel, config, **conditions):
    return semcsi.csi(semcsi.report(channel, config, **conditions))


def rays(seed, config, receivers, count, longest=0.5, users=1):
    """Plane waves of falling power, with delays of up to `longest` cycles per tone either way."""
    rng = np.random.default_rng(seed)
    x, y, t = (
        np.exp(2j * np.pi * rng.uniform(-most, most, (users, count, 1)) * np.arange(size))
        for size, most in ((config.columns, 0.5), (config.rows, 0.5), (config.tones, longest))
    )
    gains = rng.normal(size=(users, receivers, config.polarisations, count, 2)) @ [1, 1j]
    channel = np.einsum(
        "urpk,ukx,uky,ukt->urpxyt", gains * 0.7 ** np.arange(count), x, y, t, optimize=True
    )
    return channel.reshape(users, receivers, config.ports, config.tones).astype(np.complex64)


@pytest.fixture(scope="module")
def uma():
    return load_uma_sample().first(96).array()


def test_the_format_is_the_released_one():
    """The page, and so the plain decoder, pins everything but the tables."""
    assert Paths().channel_format == "paths-channel-1-615f6391"


@given(
    st.tuples(st.integers(1, 9), st.integers(1, 4), st.integers(1, 2)),
    st.integers(1, 60),
    st.integers(1, 4),
    st.floats(-7, 0),
    st.integers(0, 2**32),
)
def test_one_wave_comes_back_at_its_scale_phase_and_timing(array, tones, receivers, scale, seed):
    config = configure(256, array, tones)
    channel = rays(seed, config, receivers, 1) * np.float32(10**scale)
    assert nmse_db(sent(channel, config), channel) < -28


@pytest.mark.parametrize(
    "receivers, bits, most", [(1, 128, -8.4), (1, 512, -19.0), (4, 128, -4.0), (4, 512, -10.7)]
)
def test_uma_users(uma, receivers, bits, most):
    channel = uma[:, :receivers]
    assert nmse_db(sent(channel, configure(bits)), channel) < most


@pytest.mark.parametrize("receivers", [1, 4])
def test_more_bits_help_up_to_the_most(uma, receivers):
    channel = uma[:8, :receivers]
    errors = [nmse_db(sent(channel, configure(2**power)), channel) for power in range(5, 13)]
    assert (np.diff(errors) < -0.5).all() and errors[-1] < -28


def test_ue_antennas_that_see_alike_cost_less_in_any_order(uma):
    channel, config = uma[:32], configure(512)
    unrelated = channel * np.exp(2j * np.pi * np.arange(4)[:, None, None] * np.arange(52) / 52)
    apart = nmse_db(sent(unrelated, config), unrelated)
    errors = [
        nmse_db(sent(channel[:, o], config), channel[:, o]) for o in ([0, 1, 2, 3], [0, 2, 1, 3])
    ]
    assert max(errors) < apart - 1 and np.ptp(errors) < 0.3


@pytest.mark.parametrize("tones, longest", [(273, 0.5), (3276, 0.03), (4096, 0.5)])
def test_wide_bands_and_long_delays(tones, longest):
    config = configure(512, (4, 1, 2), tones)
    channel = rays(0, config, 2, 5, longest, users=2)
    assert nmse_db(sent(channel, config), channel) < -25


@pytest.mark.parametrize("heard", [np.s_[8:48], np.r_[:20, 30:52], np.s_[::2], np.s_[::4]], ids=str)
def test_paths_continue_across_tones_that_were_not_measured(heard):
    config = configure(512)
    channel = rays(1, config, 1, 4, longest=0.08, users=8)
    part = np.zeros_like(channel)
    part[..., heard] = channel[..., heard]
    assert nmse_db(sent(part, config), channel) < -25


@pytest.mark.parametrize("second", [0.3, 0.6, 1])
def test_no_budget_loses_one_of_two_clean_waves(second):
    column, tone = np.arange(32)[:, None] // 2 % 8, np.arange(52)
    first = np.exp(0.5j * np.pi * column - 0.226j * tone)
    channel = (first + second * np.exp(-0.25j * np.pi * column - 0.565j * tone))[None, None]
    for bits in range(96, 400, 8):
        assert nmse_db(sent(channel, configure(bits)), channel) < -22


def test_a_noisy_estimate_comes_back_cleaner(uma):
    channel = uma[:16]
    noise = np.random.default_rng(0).normal(size=(*channel.shape, 2)) @ [1, 1j] / 2**0.5
    assert nmse_db(sent(channel + noise, configure(512), estimate_noise=1.0), channel) < -8


@pytest.mark.parametrize("array, tones", [((16, 8, 2), 52), ((8, 2, 2), 3276), ((1, 1, 1), 1)])
def test_the_least_budget_does_no_harm(array, tones):
    config = configure(CHANNEL.budgets[0], array, tones, rank="auto")
    channel = rays(2, config, 4, 3, longest=0.001, users=4)
    assert nmse_db(sent(channel, config, noise_power=1.0), channel) < 0.01


def test_more_than_four_ue_antennas_are_refused():
    with pytest.raises(InputError, match="has 5 UE antennas"):
        semcsi.report(np.ones((5, 32, 52), np.complex64), configure(128))
