"""The simulator's channels, scheduler and receiver, each against an independent computation."""

import numpy as np
import pytest
import torch
from sionna.phy.channel import tr38901
from sionna.phy.mimo import lmmse_matrix
from sionna.sys import geometry_sinr_db

from semcsi.data.mimo import Band
from semcsi.data.tr38901 import gnb_array, ue_array
from semcsi.network import rays
from semcsi.network.channels import Channels, Geometry
from semcsi.network.receiver import receive
from semcsi.network.scheduler import HIGHEST_SINR, Scheduler
from semcsi.network.seeds import seeded
from semcsi.network.settings import Network
from semcsi.radio.panel import Panel

NETWORK = Network(sites=1, users=4, columns=4, prbs=24, indoors=0.3, max_layers=6)
USERS, TONES = NETWORK.total_users, 12


@pytest.fixture(scope="module")
def drawn():
    rng = np.random.default_rng(0)
    with seeded(rng):
        scenario = rays.place_users(NETWORK, rng)
        lsp, clusters = rays.draw_clusters(scenario)
    traced = rays.trace(scenario, lsp, clusters)
    geometry = Geometry(traced, NETWORK)
    return scenario, lsp, clusters, traced, geometry, Channels(traced, geometry, NETWORK)


def gaussian(rng, *shape):
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def informed(serving, seed):
    """A scheduler with random reports, each user's layers, and their SINR."""
    rng = np.random.default_rng(seed)
    ranks = rng.integers(1, 3, USERS)
    layers = np.linalg.qr(gaussian(rng, USERS, TONES, NETWORK.ports, 2))[0]
    layers *= np.arange(2) < ranks[:, None, None, None]
    sinr = 10 ** rng.uniform(0, 2.5, (USERS, TONES // 2)).repeat(2, axis=1)
    scheduler = Scheduler(serving, NETWORK)
    scheduler.learn(np.arange(USERS), layers / np.sqrt(ranks)[:, None, None, None], sinr)
    return scheduler, layers, ranks, sinr


def test_the_channels_are_those_that_sionna_makes_of_the_same_rays(drawn):
    scenario, lsp, clusters, _, geometry, channels = drawn
    assert scenario.los.any() and not scenario.los.all()
    gnb, ue = gnb_array(Panel(4, 2, 2), 4e9, 4, "cpu"), ue_array(4, 4e9, "cpu")
    sight = (getattr(scenario, f"los_{name}").deg2rad() for name in ("aoa", "aod", "zoa", "zod"))
    topology = tr38901.Topology(
        scenario.ut_velocities,
        "rx",
        *sight,
        scenario.los,
        scenario.distance_3d,
        scenario.bs_orientations,
        scenario.ut_orientations,
    )
    generator = tr38901.ChannelCoefficientsGenerator(4e9, gnb, ue, subclustering=True)
    taps, delays = generator(
        2, 1 / 0.037, lsp.k_factor, clusters, topology, scenario.get_param("cDS") * 1e-9
    )
    loss = (10 ** (-lsp.pathloss / 20) * lsp.sf.sqrt())[0, ..., None, None, None]
    links = geometry.cells, geometry.users
    taps = np.moveaxis((taps[0, ..., 1] * loss).numpy()[links], 1, -1)
    expected = Band(24).response(taps, delays[0].numpy()[links]) * geometry.snr**0.5

    channels.move_to(37)
    scale = np.abs(expected).max(axis=(1, 2, 3), keepdims=True)
    error = np.moveaxis(channels.of_links(), 0, -1) - expected[..., ::2]
    assert np.abs(error / scale).max() < 1e-3
    assert np.abs((channels.of_users() - expected[geometry.own]) / scale[geometry.own]).max() < 1e-3


def test_the_geometry_is_sionnas_and_users_move_as_stated(drawn):
    *_, traced, geometry, _ = drawn
    loss_db = -10 * np.log10((np.abs(traced.gains) ** 2).sum(axis=(2, 3, 4, 5)) / 4)
    expected = geometry_sinr_db(torch.tensor(loss_db.T), 41, 24 * 180e3, 9)
    assert 10 * np.log10(geometry.sinr) == pytest.approx(expected.numpy(), abs=0.01)
    speeds = 3.6 * np.linalg.norm(traced.velocities, axis=1)
    assert speeds == pytest.approx(np.where(traced.indoors, 3, 30), rel=1e-4)
    alone = Geometry(traced, NETWORK.replace(interferers=0))
    assert alone.floor == pytest.approx(geometry.disturbance)


@pytest.mark.parametrize("seed", range(3))
def test_the_scheduler_is_greedy_and_forces_zeros(seed):
    rng = np.random.default_rng(seed)
    serving = rng.integers(2, size=USERS)  # the third cell is empty
    scheduler, layers, ranks, sinr = informed(serving, seed)
    throughput, trust = rng.uniform(1, 3, USERS), rng.uniform(0.3, 1, USERS)
    grants = scheduler.schedule(throughput, trust)
    assert not grants.precoders[2].any()

    def forced(users, tone):
        owners = np.repeat(users, ranks[users])
        rows = np.hstack([layers[user, tone, :, : ranks[user]] for user in users]).conj().T
        beams = np.linalg.pinv(rows)
        beams /= np.linalg.norm(beams, axis=0) * len(owners) ** 0.5
        return owners, beams, np.abs(np.diag(rows @ beams)) ** 2 * (sinr[:, tone] * ranks)[owners]

    def value(users, tone):
        if not users or ranks[users].sum() > NETWORK.max_layers:
            return 0
        owners, _, each = forced(users, tone)
        return (np.log1p((each * trust[owners]).clip(max=HIGHEST_SINR)) / throughput[owners]).sum()

    for cell, tone in np.ndindex(2, TONES):
        users, first = [], tone - tone % 2
        while True:
            others = (user for user in np.flatnonzero(serving == cell) if user not in users)
            best = max([users, *([*users, user] for user in others)], key=lambda s: value(s, first))
            if best == users:
                break
            users = best
        owners, beams, expected = forced(users, tone)
        count = len(owners)
        assert grants.users[cell, tone].tolist() == [*owners, *[-1] * (6 - count)]
        assert grants.precoders[cell, tone, :, :count] == pytest.approx(beams, abs=1e-3)
        assert grants.sinr[cell, tone, :count] == pytest.approx(expected, rel=1e-2)


def test_users_with_the_same_beam_are_not_paired():
    scheduler = Scheduler(np.zeros(USERS, int), NETWORK)
    precoders = np.zeros((USERS, TONES, NETWORK.ports, 2), np.complex64)
    precoders[..., 0] = NETWORK.ports**-0.5
    scheduler.learn(np.arange(USERS), precoders, np.full((USERS, TONES), 300.0))
    grants = scheduler.schedule(np.ones(USERS), np.ones(USERS))
    assert ((grants.users[0] >= 0).sum(axis=1) == 1).all()
    assert np.linalg.norm(grants.precoders[0], axis=(1, 2)) == pytest.approx(1)


def test_the_sinr_is_that_of_sionnas_lmmse_equaliser(drawn):
    *_, geometry, channels = drawn
    channels.move_to(0)
    links = channels.of_links()
    grants = informed(geometry.serving, 0)[0].schedule(np.ones(USERS), np.ones(USERS))
    received = receive(links, grants, geometry, 2)
    assert (received.sinr > 0).sum() == (grants.users >= 0).sum() > 3 * TONES
    for cell, tone, layer in np.argwhere(grants.users >= 0)[::5]:
        user, stream = grants.users[cell, tone, layer], grants.streams[cell, tone, layer]
        gains = (links[tone, geometry.users == user] @ grants.precoders[:, tone]).astype(complex)
        others = np.hstack(np.delete(gains, cell, axis=0))
        covariance = others @ others.conj().T + np.eye(4)
        assert received.interference[tone, user] == pytest.approx(covariance, rel=1e-3)
        pair = torch.tensor(gains[cell]), torch.tensor(covariance)
        row = lmmse_matrix(*pair, precision="double").resolve_conj().numpy()[layer]
        powers = np.abs(row @ gains[cell]) ** 2
        rest = powers.sum() - powers[layer] + (row @ covariance @ row.conj()).real
        assert received.sinr[tone, user, stream] == pytest.approx(powers[layer] / rest, rel=1e-3)
