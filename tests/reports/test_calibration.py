"""Learning an array's port order and phases from its channels."""

import json

import numpy as np
import pytest

import semcsi
from semcsi import calibrate
from semcsi.data.uma_sample import load_uma_sample
from semcsi.radio.array_fit import better_layout, covariances, port_phases
from semcsi.radio.layout import LAYOUTS
from semcsi.radio.panel import Panel
from semcsi.reports.calibration import KEPT_ENTRIES, MAX_USERS, spread
from support import refused, run

CONFIG = semcsi.ReportConfig(columns=8, rows=2, layout="3gpp", tones=52, bits=62, objective="sgcs")
QUICK = CONFIG.replace(scheme="etype2", combination=1)
PANEL = CONFIG.panel


@pytest.fixture(scope="module")
def ideal():
    return load_uma_sample().first(300).array()


def gaussian(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2)).view(complex)[..., 0]


def as_measured(channel, layout="3gpp", spread_deg=360):
    degrees = np.random.default_rng(1).uniform(-spread_deg / 2, spread_deg / 2, (32, 1))
    return PANEL.to_layout(channel, layout, 2) * np.exp(1j * np.radians(degrees))


def sgcs(channel, config):
    sent = semcsi.precoders(semcsi.report(channel, config))
    return (abs(np.vecdot(semcsi.eigenmodes(channel, 4, 1)[0], sent, axis=2)) ** 2).mean()


@pytest.mark.parametrize(
    ("config", "layout"), [(CONFIG, "quadriga"), (QUICK, "deepmimo"), (QUICK, "sionna")]
)
def test_random_phases_in_an_unknown_order_cost_other_users_nothing(ideal, config, layout):
    measured = as_measured(ideal, layout)
    learned = calibrate(measured[:200], config)
    assert sgcs(measured[200:], config) < 0.5
    assert sgcs(measured[200:], learned) > sgcs(ideal[200:], config) - 0.01


def test_an_order_alone_needs_no_phases_and_stale_ones_are_dropped(ideal):
    stale = QUICK.replace(calibration=np.arange(32) ** 2)
    learned = calibrate(PANEL.to_layout(ideal[:60], "quadriga", 2), stale)
    assert learned == QUICK.replace(layout="quadriga")


@pytest.mark.parametrize("kind", ["ideal", "noise", "eight users", "eight users again and again"])
def test_it_does_no_harm(ideal, kind):
    channels = {
        "ideal": ideal[:100],
        "noise": gaussian(100, 2, 32, 52),
        "eight users": as_measured(ideal[:8], spread_deg=10),
        "eight users again and again": np.tile(ideal[:8], (10, 1, 1, 1)),
    }[kind]
    assert calibrate(channels, QUICK) == QUICK


@pytest.mark.parametrize("panel", [Panel(8, 2, 2), Panel(5, 1, 1), Panel(1, 4, 2), Panel(3, 3, 1)])
def test_the_phases_are_those_that_plane_waves_show_but_for_a_tilt(panel):
    rng = np.random.default_rng(0)
    polarisation, column, row = np.indices((panel.polarisations, panel.columns, panel.rows))
    unlearnable = np.stack([1 + 0 * row, polarisation, column, row]).reshape(4, -1)
    errors = rng.uniform(-0.5, 0.5, panel.ports)
    waves = np.exp(1j * (rng.uniform(-3, 3, (20, 4)) @ unlearnable + errors))
    found = port_phases(covariances(waves[:, None, :, None]), panel, "3gpp")
    tilt = np.linalg.lstsq(unlearnable.T, found - errors)[0] @ unlearnable
    assert found == pytest.approx(errors + tilt, abs=1e-3)


def test_it_takes_what_report_takes(ideal):
    measured = 1e-7 * as_measured(ideal[:40], "quadriga")
    expected = calibrate(measured, QUICK)
    assert expected.layout == "quadriga"

    history = np.stack([0 * measured, measured], axis=1)
    with_empty_user = np.concatenate([history, 0 * history[:1]]).T
    full = {"rank": "auto", "history": 2, "ahead": 1}
    learned = calibrate(with_empty_user, QUICK.replace(**full), axes="tone,port,rx,time,batch")
    assert learned.calibration == pytest.approx(expected.calibration, abs=0.11)
    assert learned.replace(calibration=None) == expected.replace(**full, calibration=None)

    vectors = semcsi.eigenmodes(1e7 * measured, 4, 2)[0]
    from_vectors = calibrate(vectors, QUICK, eigenvectors=True)
    assert sgcs(1e7 * measured, from_vectors) > sgcs(ideal[:40], QUICK) - 0.02


def test_channels_that_show_nothing_are_refused(ideal):
    with pytest.raises(semcsi.InputError, match="all zero"):
        calibrate(0 * ideal[:20], QUICK)
    broken = ideal[:20].copy()
    broken[7, 0, 0, 0] = np.nan
    with pytest.raises(semcsi.InputError, match="sample 7 has NaN"):
        calibrate(broken, QUICK)


def test_few_users_of_a_large_batch_are_kept():
    chosen = spread(10**9, CONFIG)
    assert len(chosen) == MAX_USERS
    assert chosen[-1] > 0.99e9
    largest = CONFIG.replace(columns=16, rows=8, tones=3300, subband=12)
    assert 50 < len(spread(10**9, largest)) < KEPT_ENTRIES / 256**2


@pytest.mark.parametrize("true", LAYOUTS)
@pytest.mark.parametrize("spread_deg", [0, 360])
def test_a_wrong_order_shows_and_the_right_one_raises_no_alarm(ideal, true, spread_deg):
    measured = as_measured(ideal[:32], true, spread_deg)
    mirrored = {"sionna": "3gpp"}
    for named in LAYOUTS:
        right = mirrored.get(named, named) == mirrored.get(true, true)
        assert better_layout(measured, PANEL, named) == (
            None if right else mirrored.get(true, true)
        )


def test_no_order_shows_in_independent_fading_or_few_users(ideal):
    assert better_layout(gaussian(64, 4, 32, 13), PANEL, "quadriga") is None
    assert better_layout(ideal[:8], PANEL, "quadriga") is None
    assert better_layout(0 * ideal[:20], PANEL, "quadriga") is None


def test_the_command_writes_a_configuration_that_report_reads(ideal, tmp_path):
    channels, config = tmp_path / "h.npy", tmp_path / "array.json"
    measured = as_measured(ideal[:40], "deepmimo")
    np.save(channels, measured)
    run("calibrate", channels, "--columns", 8, "--rows", 2, "-o", config)
    assert json.loads(config.read_text())["layout"] == "deepmimo"

    run("report", channels, "--config", config, "--bits", 62, "-o", tmp_path / "r.json")
    run("precoders", tmp_path / "r.json", "-o", tmp_path / "w.npy")
    cosine = np.vecdot(semcsi.eigenmodes(measured, 4, 1)[0], np.load(tmp_path / "w.npy"), axis=2)
    assert (abs(cosine) ** 2).mean() > sgcs(ideal[:40], CONFIG) - 0.02
    assert "overwrite" in refused("calibrate", channels, "--config", config, "-o", channels)
