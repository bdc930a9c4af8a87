"""Plane waves from Sionna's and DeepMIMO's own arrays, through every interface."""

import numpy as np
import pytest
import torch
import tritonclient.http as triton
from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import ChannelCoefficientsGenerator, PanelArray, Rays, Topology

from semcsi.data.tr38901 import draw_channels
from semcsi.evaluation.truth import ground_truth
from support import GRID, as_json, deepmimo_channels, from_json, infer, run, write_scenario

# Beam (p, q) = (3, 14): towards +y and below the horizon.
BEAM, ZENITH = 62, np.arccos(-4 / 16)
AZIMUTH = np.arcsin(6 / 16 / np.sin(ZENITH))


def from_sionna(_):
    ue, gnb = (PanelArray(n, n, "single", "V", "omni", 3.5e9) for n in (1, 8))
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
    assert set(ground_truth(draw_channels("cdl-d", GRID, 20, 0), GRID)[0].argmax(axis=1)) == {15}
