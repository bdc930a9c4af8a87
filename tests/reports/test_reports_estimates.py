"""Denoising and prediction, through the public calls."""

import numpy as np
import pytest
from sionna.phy import config as sionna_config
from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import TDL

import semcsi
from semcsi.data.tr38901 import Setup, draw_mimo
from semcsi.data.uma_sample import load_uma_sample
from semcsi.evaluation.rates import one_user_rate

NOW = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52)
LATER = NOW.replace(history=5, ahead=1)
SMALL = NOW.replace(columns=2, rows=1, tones=13)
AUTO = {"scheme": "etype2", "combination": 3, "rank": "auto"}
PERIOD_S = 5e-3
AHEADS = [0.2, 0.5, 1]


def gaussian(*shape, seed=0):
    pairs = np.random.default_rng(seed).standard_normal((*shape, 2), np.float32)
    return 0.5**0.5 * pairs.view(np.complex64)[..., 0]


def noisy(channel, variance):
    return channel + variance**0.5 * gaussian(*channel.shape, seed=1)


def random_turns(*shape):
    return np.exp(2j * np.pi * np.random.default_rng(2).random(shape)).astype(np.complex64)


def error(estimate, true):
    return (abs(estimate - true) ** 2).mean()


def sgcs(true, estimate):
    a, b = (semcsi.eigenmodes(x, 4, 1)[0] for x in (true, estimate))
    return (abs((a.conj() * b).sum(2)) ** 2).mean()


def held(channel, times=5):
    return channel[:, None].repeat(times, axis=1)


def moving(speed_kmh):
    """Five estimates, and the channel at each of AHEADS."""
    times = PERIOD_S * np.array([0, 1, 2, 3, 4, *(4 + ahead for ahead in AHEADS)])
    setup = Setup(carrier_hz=2e9, speed_kmh=speed_kmh, times_s=list(times))
    channel = draw_mimo(setup, 24, seed=1).array()
    return channel[:, :5], dict(zip(AHEADS, channel[:, 5:].swapaxes(0, 1), strict=True))


@pytest.fixture(scope="module")
def still():
    return load_uma_sample().first(12).array()


@pytest.fixture(scope="module")
def driving():
    return moving(30)


@pytest.fixture(scope="module")
def speeding():
    """Twice the speed that estimates 5 ms apart can follow."""
    return moving(120)


@pytest.fixture(scope="module")
def exact(still):
    """Channels on SMALL whose fading looks like noise."""
    sionna_config.seed = 0
    gains, delays = TDL("C", 300e-9, 3.5e9, num_rx_ant=2, num_tx_ant=4)(12, 1, 1.0)
    tdl = cir_to_ofdm_channel(subcarrier_frequencies(13, 1.44e6), gains, delays).numpy()
    root = np.linalg.cholesky(0.3 ** abs(np.subtract.outer(range(4), range(4))))
    return {
        "tdl": tdl[:, 0, :, 0, :, 0],
        "kronecker": (root @ gaussian(12, 4, 4, 13)).astype(np.complex64),
        "rician": 1 + gaussian(12, 4, 4, 13),
        "sparse uma": still[:, :, [0, 2, 16, 18], ::4],
    }


@pytest.mark.parametrize("kind", ["tdl", "kronecker", "rician", "sparse uma"])
def test_an_exact_channel_is_unchanged_alone_and_with_a_history_that_stands_still(exact, kind):
    channel = exact[kind]
    assert np.allclose(semcsi.predict(channel, SMALL, noise_power=1.0), channel, atol=1e-5)
    jittered = held(channel) * random_turns(12, 5, 1, 1, 1)
    for history in (held(channel), jittered):
        predicted = semcsi.predict(history, SMALL.replace(history=5, ahead=2))
        assert np.allclose(predicted, history[:, -1], atol=1e-5)


def random_case(seed):
    """A configuration, and 8 users with rich fading or a few paths, some tones unmeasured."""
    rng = np.random.default_rng(seed)
    sizes = {"columns": [1, 2, 3, 8], "rows": [1, 2], "polarisations": [1, 2]}
    sizes |= {"tones": [1, 2, 5, 13, 40], "history": [1, 1, 2, 3, 8]}
    config = NOW.replace(**{name: int(rng.choice(values)) for name, values in sizes.items()})
    shape = 8, rng.integers(1, 4), config.ports, config.tones
    channel = gaussian(*shape, seed=seed)
    if rng.random() < 0.5:
        ports, tones = (np.exp(6j * rng.random((8, 2, 1)) * np.arange(n)) for n in shape[2:])
        channel = np.einsum("urk,ukp,ukt->urpt", gaussian(*shape[:2], 2), ports, tones)
    measured = rng.random(config.tones) < rng.choice([0.6, 1])
    measured[rng.integers(config.tones)] = True
    history = held(channel * measured, config.history) * 10.0 ** rng.integers(-7, 3)
    return config, history.astype(np.complex64)


def predict(history, config, **noise):
    return semcsi.predict(history if config.history > 1 else history[:, 0], config, **noise)


@pytest.mark.parametrize("seed", range(40))
def test_any_exact_channel_is_unchanged_under_the_defaults(seed):
    config, history = random_case(seed)
    config = config.replace(ahead=1.5 * (config.history > 1))
    assert error(predict(history, config), history[:, -1]) < 1e-12 * error(history, 0)


@pytest.mark.parametrize("seed", range(40))
def test_a_stated_noise_never_makes_an_estimate_worse(seed):
    config, history = random_case(seed)
    history = np.tile(history, (max(1, 200 // np.count_nonzero(history[0])), 1, 1, 1, 1))
    for snr_db in (-20, 0, 10, 40):
        variance = (abs(history[history != 0]) ** 2).mean() * 10 ** (-snr_db / 10)
        seen = noisy(history, variance) * (history != 0)
        refined = predict(seen, config, estimate_noise=variance)
        assert error(refined, history[:, -1]) < 1.02 * error(seen[:, -1], history[:, -1])
        assert not refined[history[:, -1] == 0].any()


@pytest.mark.parametrize(("variance", "gain_db"), [(10, 15), (1, 11), (0.1, 7), (1e-3, 1)])
def test_denoising_removes_most_of_a_stated_noise(still, variance, gain_db):
    denoised = semcsi.predict(noisy(still, variance), NOW, estimate_noise=variance)
    assert 10 * np.log10(variance / error(denoised, still)) > gain_db


@pytest.mark.parametrize("variance", [10, 1, 0.1])
@pytest.mark.parametrize("gap", [[], [26], range(10, 16)])
def test_measuring_the_noise_is_nearly_as_good_as_stating_it(still, variance, gap):
    measured = ~np.isin(np.arange(52), gap)
    seen, true = noisy(still, variance) * measured, still * measured
    stated = error(semcsi.predict(seen, NOW, estimate_noise=variance), true)
    assert stated < 0.25 * error(seen, true)
    assert error(semcsi.predict(seen, NOW.replace(denoise=True)), true) < 1.1 * stated


def test_denoise_false_overrules_a_stated_noise(still):
    seen = noisy(still[:2], 1)
    kept = semcsi.predict(seen, NOW.replace(denoise=False), estimate_noise=1.0)
    assert np.allclose(kept, seen, atol=1e-5)


@pytest.mark.parametrize("stated", [True, False])
def test_the_receivers_noise_has_no_effect_on_denoising(stated):
    still = load_uma_sample().first(64).array()
    config = NOW.replace(objective="sgcs", denoise=None if stated else True)
    seen, noise = noisy(still, 10), {"estimate_noise": 10.0 if stated else None}
    quiet, loud = (semcsi.report(seen, config, noise_power=n, **noise) for n in (0.3125, 30.0))
    assert quiet.payload == loud.payload
    assert sgcs(still, semcsi.predict(seen, config, noise_power=0.3125, **noise)) > 0.83


@pytest.mark.parametrize("config", [NOW.replace(denoise=True), LATER])
@pytest.mark.parametrize("tones", [slice(8, 60), slice(1, 105, 2)], ids=["guard bands", "comb"])
def test_unmeasured_tones_take_no_part(driving, config, tones):
    seen = noisy(driving[0][:4], 0.3)
    wide = np.zeros((*seen.shape[:-1], 108), np.complex64)
    wide[..., tones] = seen
    expected = np.zeros_like(wide[:, 0])
    expected[..., tones] = predict(seen, config)
    assert np.allclose(predict(wide, config.replace(tones=108)), expected, atol=1e-3)


@pytest.mark.parametrize("ahead", [0, 0.3, 1, 2.5])
@pytest.mark.parametrize("missing", [[], [0, 1], [4], [1, 4]])
def test_a_moving_plane_wave_is_predicted_at_its_scale_and_phase(ahead, missing):
    wave = np.outer(np.exp(0.7j * np.arange(32)), np.exp(-0.4j * np.arange(52)))[None] * 1e-6
    turn = np.exp(2j * np.pi * 0.21)
    history = np.stack([wave * turn**time * (time not in missing) for time in range(5)])
    config = LATER.replace(columns=32, rows=1, polarisations=1, ahead=ahead)
    assert error(semcsi.predict(history, config), wave * turn ** (4 + ahead)) < 0.1 * error(wave, 0)


@pytest.mark.parametrize("ahead", [0.5, 1])
@pytest.mark.parametrize("estimate_noise", [None, 0.1])
def test_prediction_at_30_kmh(driving, ahead, estimate_noise):
    seen, true = noisy(driving[0], 0.1), driving[1][ahead]
    predicted = semcsi.predict(seen, LATER.replace(ahead=ahead), estimate_noise=estimate_noise)
    assert sgcs(true, predicted) > max(0.92, sgcs(true, seen[:, -1]) + 0.1)


@pytest.mark.parametrize("variance", [10, 0.1])
@pytest.mark.parametrize(("history", "ahead"), [(2, 4), (5, 1)])
def test_a_history_helps_a_user_who_stands_still(still, variance, history, ahead):
    seen = noisy(held(still, history), variance)
    predicted = semcsi.predict(seen, NOW.replace(history=history, ahead=ahead))
    alone = semcsi.predict(seen[:, -1], NOW, estimate_noise=variance)
    assert sgcs(still, predicted) > sgcs(still, alone)


def with_estimates(history, times, values):
    changed = history.copy()
    changed[:, times] = values
    return changed


def of_others(history):
    return np.roll(history, 1, axis=0)


FAULTS = {
    "common phases": lambda h: h * random_turns(len(h), 5, 1, 1, 1),
    "phases of each antenna": lambda h: h * random_turns(len(h), 5, 4, 1, 1),
    "timing": lambda h: h * random_turns(len(h), 5, 1, 1, 1) ** (np.arange(52) / 20),
    "gains": lambda h: h * np.array([2, 0.5, 1, 3, 1])[:, None, None, None],
    "start-up": lambda h: with_estimates(h, slice(4), 0),
    "a gap": lambda h: with_estimates(h, 2, 0),
    "a gap before the newest": lambda h: with_estimates(h, 3, 0),
    "half a band": lambda h: with_estimates(h, 3, h[:, 3] * (np.arange(52) < 26)),
    "only noise": lambda h: with_estimates(h, slice(4), 0.3 * gaussian(*h[:, :4].shape)),
    "interference": lambda h: with_estimates(h, 3, h[:, 3] + 3 * gaussian(*h[:, 3].shape)),
    "a handover": lambda h: with_estimates(h, slice(3), of_others(h)[:, :3]),
    "repeats": lambda h: h[:, [0, 0, 2, 2, 4]],
}


def assert_no_worse_than_alone(history, alone, true, estimate_noise, ahead=1):
    """In the rate that the precoders give, the rank and the CQI."""
    noise = {"noise_power": 0.3, "estimate_noise": estimate_noise}
    ours = semcsi.report(history, LATER.replace(**AUTO, ahead=ahead), **noise)
    theirs = semcsi.report(alone, NOW.replace(**AUTO), **noise)
    rates = [one_user_rate(true, semcsi.precoders(r), 4, 5).mean() for r in (ours, theirs)]
    assert rates[0] > 0.98 * rates[1]
    assert np.mean(ours.rank) == pytest.approx(np.mean(theirs.rank), abs=0.35)
    assert np.mean(ours.cqi) == pytest.approx(np.mean(theirs.cqi), abs=0.7)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("variance", [None, 0.1])
def test_a_faulty_history_is_no_worse_than_its_last_estimate(still, fault, variance):
    history = FAULTS[fault](noisy(held(still), variance or 0))
    assert_no_worse_than_alone(history, history[:, -1], still, variance)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_history_of_a_moving_user_is_no_worse_than_its_last_estimate(driving, fault):
    history, true = FAULTS[fault](driving[0]), driving[1][1]
    assert sgcs(true, semcsi.predict(history, LATER)) > sgcs(true, history[:, -1]) - 0.01


def test_random_phases_are_found_under_heavy_noise(still):
    history = FAULTS["common phases"](noisy(held(still), 30))
    alone = semcsi.predict(history[:, -1], NOW, estimate_noise=30.0)
    assert sgcs(still, semcsi.predict(history, LATER, estimate_noise=30.0)) > sgcs(still, alone)


def test_without_the_newest_estimate_the_one_before_is_reported(still):
    history = with_estimates(noisy(held(still), 0.1), 4, 0)
    assert_no_worse_than_alone(history, history[:, 3], still, 0.1)


@pytest.mark.parametrize("ahead", AHEADS)
def test_beyond_the_sampling_limit_a_prediction_is_no_worse_than_the_last_estimate(speeding, ahead):
    history, true = speeding
    assert_no_worse_than_alone(history, history[:, -1], true[ahead], None, ahead)


def test_a_report_with_a_history_is_that_of_the_predicted_channel(driving):
    seen, scheme = noisy(driving[0][:4], 0.1), {"scheme": "type1", "rank": 2}
    predicted = semcsi.predict(seen, LATER)
    assert (
        semcsi.report(seen, LATER.replace(**scheme)).payload
        == semcsi.report(predicted, NOW.replace(**scheme)).payload
    )
