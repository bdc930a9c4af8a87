"""Port orders against each simulator's own array, and plane waves through every interface."""

from types import SimpleNamespace

import numpy as np
import pytest
import quadriga_lib
import torch
import tritonclient.http as triton
from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import ChannelCoefficientsGenerator, PanelArray, Rays, Topology

import semcsi
from semcsi import layout_of
from semcsi.data.sources import Source
from semcsi.evaluation.truth import ground_truth
from semcsi.radio.panel import Panel
from support import GRID, as_json, deepmimo_channels, from_json, infer, run, write_scenario

# Beam (p, q) = (3, 14): towards +y and below the horizon.
BEAM, ZENITH = 62, np.arccos(-4 / 16)
AZIMUTH = np.arcsin(6 / 16 / np.sin(ZENITH))


def from_sionna(_):
    return sionna_wave(PanelArray(8, 8, "single", "V", "omni", 3.5e9))


def sionna_wave(gnb):
    ue = PanelArray(1, 1, "single", "V", "omni", 3.5e9)
    link, ray = torch.ones(1, 1, 1), torch.ones(1, 1, 1, 1, 1)
    rays = Rays(1e-7 * link[None], link[None], ray, AZIMUTH * ray, ray, ZENITH * ray, 1e9 * ray)
    still = torch.zeros(1, 1, 3)
    topology = Topology(still, "rx", link, link, link, link, link < 0, 100 * link, still, still)
    generator = ChannelCoefficientsGenerator(3.5e9, gnb, ue, subclustering=False)
    gains, delays = generator(1, 1.0, link, rays, topology)
    frequencies = subcarrier_frequencies(512, 30e3)
    return cir_to_ofdm_channel(frequencies, gains.permute(0, 2, 4, 1, 5, 3, 6), delays).numpy()


def from_deepmimo(folder):
    angles = {"aod_az": np.degrees(AZIMUTH), "aod_el": np.degrees(ZENITH)}
    return deepmimo_channels(write_scenario(folder / "wave", stations=1, users=1, **angles))


@pytest.fixture(scope="module", params=["sionna", "deepmimo"])
def wave(request, tmp_path_factory):
    make = {"sionna": from_sionna, "deepmimo": from_deepmimo}[request.param]
    return request.param, make(tmp_path_factory.mktemp("wave"))


def check(channel, beams, precoder):
    h = channel.reshape(64, 512).astype(complex)
    gain = np.mean(abs(h.T @ np.ravel(precoder)) ** 2) / np.mean(abs(h) ** 2)
    assert list(beams) == [BEAM]
    assert 10 * np.log10(gain / 64) == pytest.approx(0, abs=0.01)


def test_rest(wave, ue, gnb):
    layout, channel = wave
    sent = ue.post("/v1/encode", json={"pilots": as_json(channel), "layout": layout}).json()
    reply = gnb.post("/v1/beam?precoder=true", json=sent).json()
    check(channel, reply["beam"], from_json(reply["precoder"]))


def test_client(wave, client):
    layout, channel = wave
    feedback = client.encode(torch.from_numpy(channel), layout=layout)
    check(channel, client.beam(feedback), client.precoder(feedback))


def test_v2(wave, urls):
    layout, channel = wave
    ue, gnb = (triton.InferenceServerClient(url.removeprefix("http://")) for url in urls)
    pairs = np.stack([channel.real, channel.imag], -1)
    sent = infer(ue, "encoder", {"pilots": pairs}, parameters={"layout": layout})
    options = {
        "parameters": {"layout": layout},
        "model_version": sent.get_response()["model_version"],
    }
    beam, precoder = (
        infer(gnb, name, {"embedding": sent.as_numpy("embedding")}, **options).as_numpy(name)
        for name in ("beam", "precoder")
    )
    check(channel, beam, precoder @ [1, 1j])


def test_files(wave, tmp_path):
    layout, channel = wave
    np.save(tmp_path / "h.npy", channel)
    run("encode", tmp_path / "h.npy", "--layout", layout, "-o", tmp_path / "f.json")
    run("decode", tmp_path / "f.json", "--task", "precoder", "-o", tmp_path / "w.npy")
    beam = int(run("decode", tmp_path / "f.json").split(",")[-1])
    check(channel, [beam], np.load(tmp_path / "w.npy"))


def test_generated_cdl_leaves_in_the_direction_of_its_table():
    # CDL-D's line of sight leaves at azimuth 0° and zenith 98.5°, which is q = 8·cos(98.5°) ≈ −1.
    channels = Source(name="cdl-d", users=20).load(GRID)
    assert set(ground_truth(channels, GRID)[0].argmax(axis=1)) == {15}


def assert_in_3gpp_order(channel, panel, layout):
    """[port] of the wave above steps in phase as columns along +y and rows along +z make it."""
    ports = panel.from_layout(channel, layout, 0).reshape(-1, panel.columns, panel.rows)
    column, row = np.indices(ports.shape[1:])
    expected = np.exp(2j * np.pi * (3 * column + 14 * row) / 16)
    for of_polarisation in ports:
        assert of_polarisation / of_polarisation[0, 0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("polarisation", [("single", "V"), ("dual", "cross")])
@pytest.mark.parametrize(("down", "across"), [(1, 1), (1, 2), (2, 1), (2, 3)])
def test_layout_of_sionnas_panels(polarisation, down, across):
    array = PanelArray(2, 4, *polarisation, "omni", 3.5e9, num_rows=down, num_cols=across)
    panel = Panel(4 * across, 2 * down, 1 + (polarisation[0] == "dual"))
    layout = layout_of(array)
    assert_in_3gpp_order(sionna_wave(array)[..., 0].ravel(), panel, layout)
    assert layout[0] in array.ant_ind_pol1
    if down == across == 1:
        assert layout == tuple(panel.places("sionna"))


def test_layout_of_the_ray_tracers_array():
    # What sionna.rt 2.2's PlanarArray(num_rows=2, num_cols=3, polarization="cross") holds.
    positions = [[0] * 6, [-0.5, -0.5, 0, 0, 0.5, 0.5], [0.25, -0.25] * 3]
    array = SimpleNamespace(normalized_positions=positions, num_ant=12)
    assert layout_of(array) == tuple(Panel(3, 2, 2).places("sionna"))
    array.normalized_positions[1][0] = 0.2
    with pytest.raises(semcsi.InputError, match="do not fill a grid"):
        layout_of(array)
    with pytest.raises(semcsi.InputError, match="not ndarray"):
        layout_of(np.zeros((12, 3)))


@pytest.mark.parametrize(("polarisations", "kind"), [(1, 1), (2, 2), (2, 3)])
def test_quadrigas_order(polarisations, kind):
    gnb = quadriga_lib.arrayant.generate("3GPP", res=10, freq=3.5e9, M=2, N=4, pol=kind)
    ue = quadriga_lib.arrayant.generate("omni", res=10)
    one, origin = np.ones(1), np.zeros(3)
    mixing = np.array([1.0, 0, 0, 0, 0.5, 0, 0, 0])[:, None]  # so that either polarisation arrives
    angles = AZIMUTH * one, (np.pi / 2 - ZENITH) * one, one, 0 * one
    ends = origin, origin, np.array([100.0, 0, 0]), origin
    real, imag, *_ = quadriga_lib.arrayant.get_channels_planar(
        gnb, ue, *angles, one, 200 * one, mixing, *ends, 3.5e9
    )
    assert_in_3gpp_order((real + 1j * imag).ravel(), Panel(4, 2, polarisations), "quadriga")


def test_deepmimos_order(tmp_path):
    channel = from_deepmimo(tmp_path).reshape(64, 512)[:, 0]
    assert_in_3gpp_order(channel, Panel(8, 8), "deepmimo")


@pytest.mark.parametrize(
    ("layout", "fault"), [((0, 1, 2), "lists 3 ports"), ((0, 1, 1, 3), "lacks port 2")]
)
def test_a_list_that_is_no_order_is_refused(layout, fault):
    with pytest.raises(semcsi.InputError, match=fault):
        semcsi.ReportConfig(columns=2, rows=1, layout=layout, tones=4)
