"""The MIMO channel sources, against Sionna's own arrays and conversions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sionna.phy.channel import cir_to_ofdm_channel
from sionna.phy.channel.tr38901 import CDL, PanelArray

from semcsi.data import tr38901
from semcsi.data.mimo import Band, MimoChannels
from semcsi.data.tr38901 import Setup, draw_mimo, draw_taps
from semcsi.data.uma_sample import ROUNDING_DB, SAMPLE_FILE, load_uma_sample
from semcsi.errors import InputError
from semcsi.radio.panel import Panel

SMALL = Setup(panel=Panel(4, 2, 2), receivers=2, band=Band(8))


@pytest.mark.parametrize(("columns", "rows"), [(8, 2), (3, 4), (4, 1)])
def test_sionnas_dual_polarised_ports_come_out_in_3gpp_order(columns, rows):
    array, panel = (
        PanelArray(rows, columns, "dual", "cross", "38.901", 4e9),
        Panel(columns, rows, 2),
    )
    _, y, z = array.ant_pos.numpy().round(5).T
    column, row = (np.unique(along, return_inverse=True)[1] for along in (y, z))
    polarisation = np.isin(np.arange(panel.ports), array.ant_ind_pol2.numpy())
    port = (polarisation * columns + column) * rows + row
    assert panel.from_layout(port, "sionna", 0).tolist() == list(range(panel.ports))


def test_a_line_of_sight_leaves_in_the_direction_of_its_table():
    # CDL-D's leaves at azimuth 0° and zenith 98.5°; rows are half a wavelength apart.
    setup = Setup(model="cdl-d", panel=Panel(2, 8, 2), receivers=2, band=Band(8))
    h = draw_mimo(setup, 16, 0).array().reshape(-1, 2, 2, 8, 8)
    across = np.vdot(h[:, :, 0], h[:, :, 1])
    upward = np.vdot(h[..., :-1, :], h[..., 1:, :])
    assert np.angle(across) == pytest.approx(0, abs=0.05)
    assert np.angle(upward) == pytest.approx(np.pi * np.cos(np.radians(98.5)), abs=0.05)


def test_a_stacked_port_is_the_tilted_sum_of_its_elements():
    def draw(array):
        ue = tr38901.ue_array(2, 4e9, "cpu")
        tr38901.sionna.phy.config.seed = 1
        gains, _ = CDL("C", 1e-7, 4e9, ue, array, "downlink")(2, 1, 1.0)
        return gains[:, 0, None, :, 0, :, :, 0].numpy()

    ports = draw(tr38901.gnb_array(Panel(2, 2, 2), 4e9, 4, "cpu"))
    elements = draw(PanelArray(8, 2, "dual", "cross", "38.901", 4e9, element_vertical_spacing=0.8))
    heights = 0.8 * (1.5 - np.arange(4))  # Sionna counts rows from the top
    tilt = np.exp(-2j * np.pi * heights * np.cos(np.radians(96))) / 2
    summed = np.einsum("utrpek,e->utrpk", elements.reshape(2, 1, 2, 8, 4, -1), tilt)
    assert np.abs(summed - ports).max() < 1e-3 * np.abs(ports).max()


def test_a_band_has_sionnas_frequency_response():
    taps, delays = next(draw_taps(SMALL, 0))
    band = Band(24, 30e3, 1)
    theirs = cir_to_ofdm_channel(
        torch.tensor(band.frequencies_hz, dtype=torch.float32),
        torch.tensor(np.moveaxis(taps, 1, -1)[:, None, :, None]),
        torch.tensor(delays[:, None, None]),
    )
    assert np.allclose(band.response(taps, delays)[:, 0], theirs[:, 0, :, 0, :, 0], atol=1e-3)


@pytest.mark.parametrize("model", ["umi", "cdl-a"])
def test_uneven_sample_times_lie_on_sionnas_even_ones(model):
    def draw(times):
        setup = Setup(model=model, panel=Panel(2, 1, 2), receivers=1, speed_kmh=60, times_s=times)
        return next(draw_taps(setup, 2))[0]

    even, uneven = draw(np.arange(8) / 1e3), draw([0, 2e-3, 7e-3])
    assert np.allclose(uneven, even[:, [0, 2, 7]], atol=1e-3)
    assert not np.allclose(even[:, 0], even[:, 7], atol=0.05)


def test_a_line_of_sight_turns_no_faster_than_the_doppler_shift():
    moving = replace(SMALL, model="cdl-e", speed_kmh=30, carrier_hz=2e9, times_s=(0, 1e-3))
    h = draw_mimo(moving, 60, 0).array()
    turn = np.angle((h[:, 0].conj() * h[:, 1]).sum(axis=(1, 2, 3)))
    assert np.abs(turn).max() == pytest.approx(2 * np.pi * 30 / 3.6 / 0.15 * 1e-3, rel=0.15)


def test_draws_are_seeded_whatever_the_batches():
    channels, other = draw_mimo(SMALL, 130, 5), draw_mimo(SMALL, 130, 6)
    in_turns = [pair[0] for pair in zip(channels.batches(50), other.batches(50), strict=True)]
    assert [len(batch) for batch in in_turns] == [50, 50, 30]
    assert np.allclose(np.concatenate(in_turns)[:110], channels.first(110).array(), atol=1e-5)
    assert not np.allclose(in_turns[0], other.first(50).array(), atol=0.1)
    assert np.allclose((np.abs(in_turns[2]) ** 2).mean(axis=(1, 2, 3)), 1)


def test_the_built_in_sample_is_the_uma_set_up():
    sample, drawn = load_uma_sample(), draw_mimo(Setup(), 32, 38843).array()
    error_db = 10 * np.log10((np.abs(sample.first(32).array() - drawn) ** 2).mean())
    assert error_db < ROUNDING_DB
    assert SAMPLE_FILE.stat().st_size < 3e6
    assert load_uma_sample(Band(106, 30e3)).first(3).array().shape == (3, 4, 32, 106)


def test_arrays_at_any_scale_and_bad_ones():
    h, panel = load_uma_sample().first(70).array(), Panel(8, 2, 2)
    tiny = 1e-30 * panel.to_layout(h, "deepmimo", 2)
    assert np.allclose(MimoChannels.of(tiny, panel, "deepmimo").array(), h, atol=1e-4)
    h[[3, 66]], h[..., :8] = 0, 0
    found = MimoChannels.of(h, (8, 2, 2), "3gpp")
    assert found.ids.tolist() == [user for user in range(70) if user not in (3, 66)]
    assert found.description == "array (2 without paths left out)"
    measured = h[found.ids, ..., 8:]
    measured /= np.sqrt((abs(measured) ** 2).mean(axis=(1, 2, 3), keepdims=True))
    assert np.allclose(found.array()[..., 8:], measured, atol=1e-4)
    h[67, 0, 0, 9] = np.nan
    with pytest.raises(InputError, match="sample 67 of array has values that are not finite"):
        MimoChannels.of(h, panel, "3gpp").array()
    with pytest.raises(InputError, match=r"must be \(columns, rows, polarisations\)"):
        MimoChannels.of(h, (16, 2), "3gpp")
    with pytest.raises(InputError, match="with 16 ports"):
        MimoChannels.of(h, Panel(8, 1, 2), "3gpp")
