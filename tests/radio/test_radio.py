import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semcsi.data.sample import SAMPLE_FILE, load_sample
from semcsi.data.splits import Split, natural_split
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.layout import LAYOUTS
from semcsi.radio.noise import add_noise
from semcsi.radio.panel import Panel
from semcsi.radio.power import normalize, unit_power
from support import GRID, plane_wave


@given(st.integers(0, 15), st.integers(0, 15))
def test_a_plane_wave_peaks_in_its_beam_with_the_array_gain(p, q):
    powers = beam_powers(plane_wave(p, q)[None], GRID)[0]
    assert powers.argmax() == 16 * p + q
    assert powers.max() == pytest.approx(64, rel=1e-5)


def test_beams_have_unit_norm():
    np.testing.assert_allclose(np.linalg.norm(codebook(GRID), axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_undone_on_an_oblong_array(layout):
    panel, values = Panel(columns=4, rows=2), np.arange(8)
    places = {"3gpp": [0, 1, 2, 3, 4, 5, 6, 7], "deepmimo": [0, 2, 4, 6, 1, 3, 5, 7]}
    places["sionna"] = [1, 0, 3, 2, 5, 4, 7, 6]
    places["quadriga"] = places["3gpp"]  # with one polarisation
    assert panel.to_layout(values, layout, 0).tolist() == places[layout]
    assert (panel.from_layout(panel.to_layout(values, layout, 0), layout, 0) == values).all()


@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e25])
def test_noise_is_circular_gaussian_at_the_stated_snr(scale):
    clean = (scale * np.tile(plane_wave(1, 2), (50, 1, 1))).astype(np.complex64)
    noise = (add_noise(clean, 10.0, np.random.default_rng(0)) - clean).astype(complex) / scale
    assert np.mean(abs(noise) ** 2) == pytest.approx(0.1, rel=0.01)
    assert np.mean(abs(noise) ** 4) == pytest.approx(2 * 0.1**2, rel=0.03)
    assert abs(np.mean(noise**2)) < 1e-3
    assert (add_noise(clean, np.inf, np.random.default_rng(0)) == clean).all()


def test_the_wideband_factor_gives_the_power_over_all_subcarriers():
    users = load_sample().subset(30, 0)
    direct = beam_powers(normalize(users.response(GRID, GRID.all_subcarriers)), GRID)
    np.testing.assert_allclose(
        beam_powers(normalize(users.wideband(GRID)), GRID), direct, atol=1e-3
    )


def test_the_sample_is_small_and_held_out():
    sample = load_sample()
    x, y, _ = sample.positions.T
    assert ((np.floor(x / 20) + 3 * np.floor(y / 20)) % 7 == 0).all()
    assert SAMPLE_FILE.stat().st_size < 3e6
    assert natural_split(sample, 0).kind == "random"


@given(st.integers(0, 2**31), st.integers(50, 3000))
def test_a_subset_splits_as_the_whole_site_does(seed, users):
    sample, split = load_sample(), Split("random", seed)
    subset = sample.subset(users, seed)
    parts = [split.members(sample, part) for part in ("train", "validation", "test")]
    assert (sum(parts) == 1).all()
    np.testing.assert_allclose(np.mean(parts, axis=1), [0.7, 0.15, 0.15], atol=0.03)
    assert (split.members(subset, "test") == np.isin(subset.ids, sample.ids[parts[2]])).all()


@pytest.mark.parametrize("scale", [1e-300, 1e-25, 1.0, 1e300])
def test_unit_power_counts_only_measured_tones(scale):
    h = np.random.default_rng(0).normal(size=(3, 2, 4, 10, 2)).view(complex)[..., 0]
    h[0, ..., :6], h[1], h[2, 0, 0] = 0, 0, 0
    scaled, amplitude = unit_power(scale * h)
    sizes = [np.sqrt(np.mean(abs(measured) ** 2)) for measured in (h[0, ..., 6:], h[1], h[2])]
    np.testing.assert_allclose(amplitude / scale, sizes, rtol=1e-5)
    np.testing.assert_allclose(scaled * np.reshape(sizes, (3, 1, 1, 1)), h, atol=1e-5)
