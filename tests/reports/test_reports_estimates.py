"""Denoising and prediction, on channels that Sionna makes."""

import numpy as np
import pytest

import semcsi
from semcsi.data.tr38901 import Setup, draw_mimo
from semcsi.data.uma_sample import load_uma_sample
from semcsi.reports.denoising import estimate_noise

NOW = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52)
LATER = NOW.replace(history=5, ahead=1)
PERIOD_S = 5e-3


def noisy(channel, snr_db):
    pairs = np.random.default_rng(0).standard_normal((*channel.shape, 2), np.float32)
    return channel + (10 ** (-snr_db / 10) / 2) ** 0.5 * pairs.view(np.complex64)[..., 0]


def sgcs(true, estimate):
    a, b = (semcsi.eigenmodes(x, 4, 1)[0] for x in (true, estimate))
    return (abs((a.conj() * b).sum(2)) ** 2).mean()


@pytest.fixture(scope="module")
def still():
    return load_uma_sample().first(20).array()


@pytest.fixture(scope="module")
def driving():
    """Five samples, and the channel half a period and a whole one after them."""
    times = PERIOD_S * np.array([0, 1, 2, 3, 4, 4.5, 5])
    return draw_mimo(Setup(carrier_hz=2e9, speed_kmh=30, times_s=list(times)), 24, seed=1).array()


@pytest.mark.parametrize(("snr_db", "gain_db"), [(-10, 14), (0, 10), (10, 5)])
def test_denoising_finds_the_noise_and_removes_most_of_it(still, snr_db, gain_db):
    seen, variance = noisy(still, snr_db), 10 ** (-snr_db / 10)
    assert np.median(estimate_noise(seen, None)) == pytest.approx(variance, rel=0.1)
    error = (abs(semcsi.predict(seen, NOW) - still) ** 2).mean()
    assert 10 * np.log10(variance / error) > gain_db


def test_exact_channels_are_left_alone_whatever_the_receivers_noise(still):
    assert np.allclose(semcsi.predict(still, NOW, noise_power=30.0), still, atol=1e-4)
    rayleigh = noisy(np.zeros_like(still[:4]), 0)
    assert np.allclose(semcsi.predict(rayleigh, NOW), rayleigh, atol=1e-4)
    # Each tone at a phase of its own fills every delay, as eigenvectors do.
    scrambled = still * np.exp(2j * np.pi * np.random.default_rng(0).random(52))
    assert sgcs(scrambled, semcsi.predict(scrambled, NOW)) > 0.995


def test_no_more_noise_is_removed_than_the_caller_states(still):
    seen = noisy(still[:2], 0)
    assert np.allclose(semcsi.predict(seen, NOW, noise_power=0), seen, atol=1e-4)
    assert np.allclose(semcsi.predict(seen, NOW.replace(denoise=False)), seen, atol=1e-4)


@pytest.mark.parametrize("ahead", [0, 0.3, 1, 2.5])
def test_a_moving_plane_wave_is_predicted_at_its_scale_and_phase(ahead):
    wave = np.outer(np.exp(0.7j * np.arange(32)), np.exp(-0.4j * np.arange(52)))[None] * 1e-6
    at = lambda time: wave * np.exp(2j * np.pi * 0.21 * time)  # noqa: E731
    config = LATER.replace(columns=32, rows=1, polarisations=1, ahead=ahead)
    predicted = semcsi.predict(np.stack([at(time) for time in range(5)]), config)
    assert np.linalg.norm(predicted - at(4 + ahead)) < 0.1 * np.linalg.norm(wave)


@pytest.mark.parametrize(("ahead", "index"), [(0.5, 5), (1, 6)])
def test_prediction_at_30_kmh(driving, ahead, index):
    seen = noisy(driving[:, :5], 10)
    predicted = sgcs(driving[:, index], semcsi.predict(seen, LATER.replace(ahead=ahead)))
    assert predicted > max(0.92, sgcs(driving[:, index], seen[:, -1]) + 0.1)


@pytest.mark.parametrize("snr_db", [-10, 10])
@pytest.mark.parametrize(("history", "ahead"), [(2, 4), (5, 1)])
def test_prediction_does_not_harm_a_user_who_stands_still(still, snr_db, history, ahead):
    seen = noisy(still[:, None].repeat(history, axis=1), snr_db)
    predicted = semcsi.predict(seen, NOW.replace(history=history, ahead=ahead))
    assert sgcs(still, predicted) > sgcs(still, semcsi.predict(seen[:, -1], NOW))


def test_a_report_with_a_history_is_that_of_the_predicted_channel(driving):
    seen, scheme = noisy(driving[:4, :5], 10), {"scheme": "type1", "rank": 2}
    predicted = semcsi.predict(seen, LATER)
    assert (
        semcsi.report(seen, LATER.replace(**scheme)).payload
        == semcsi.report(predicted, NOW.replace(**scheme, denoise=False)).payload
    )
