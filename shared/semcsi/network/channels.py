"""A drop's channels at any time, from its rays.

Sionna holds every ray of every pair of antennas at every time, which for one default drop would be
hundreds of gigabytes. A ray differs from place to place and from time to time only by a phase, so
the same sum is a product of small matrices.

Channels are scaled so that a cell sends a total power of 1 and a UE's noise has a power of 1.
Ports are in Sionna's order.
"""

from typing import Any

import numpy as np

from semcsi.data.mimo import SUBCARRIERS_PER_PRB, Band
from semcsi.data.tr38901 import gnb_array, ue_array
from semcsi.network.rays import Rays
from semcsi.network.settings import SAMPLE_PRBS, Network
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Real

LIGHT_M_PER_S = 299_792_458
THERMAL_DBM_PER_HZ = -174
# TR 38.901 Table 7.5-5: each ray's part of a strong cluster, and that part's delay in spreads.
SUBCLUSTER = np.array([0] * 8 + [1] * 4 + [2] * 4 + [1] * 2 + [0] * 2)
SUBCLUSTER_DELAYS = np.array([0, 1.28, 2.56])
TAPS_AT_ONCE = 128  # fit in the processor's cache


class Geometry:
    """Who hears whom. Each user is served by the cell that reaches it with the most power.

    Attributes:
        serving: each user's cell.
        sinr: each user's geometry SINR as a ratio: without beams, and with all cells sending.
        disturbance: the denominator of that, [user].
        cells, users: the two ends of each link that is simulated, sorted by cell.
        own: each user's link to its own cell.
        floor: the noise, with the mean power of the cells that a user has no link to, [user].
    """

    def __init__(self, rays: Rays, network: Network) -> None:
        band_hz = network.prbs * SUBCARRIERS_PER_PRB * Band().spacing_hz
        noise_dbm = THERMAL_DBM_PER_HZ + 10 * np.log10(band_hz) + network.noise_figure_db
        self.snr = float(10 ** ((network.power_dbm - noise_dbm) / 10))
        # [cell, user], at one antenna from one port
        power = self.snr * (np.abs(rays.gains) ** 2).sum(axis=(2, 3), dtype=float).mean(axis=(2, 3))
        self.serving = power.argmax(axis=0)
        self.disturbance = 1 + power.sum(axis=0) - power.max(axis=0)
        self.sinr = power.max(axis=0) / self.disturbance

        near = (-power).argsort(axis=0).argsort(axis=0) <= network.interferers
        self.cells, self.users = np.nonzero(near)
        own = np.flatnonzero(self.cells == self.serving[self.users])
        self.own = own[self.users[own].argsort()]
        sending = np.isin(np.arange(network.cells), self.serving)
        self.floor = 1 + (power * ~near)[sending].sum(axis=0)


class Channels:
    """H(t, f) = Σ_ray gain · exp(j·(k·UE's antenna + k·port + k·v·t − 2π·delay·f)) of a link."""

    def __init__(self, rays: Rays, geometry: Geometry, network: Network) -> None:
        cells, users = geometry.cells[:, None], geometry.users[:, None]
        strongest = rays.strongest[geometry.cells, geometry.users]
        # A tap is a cluster, or the second or third part of one of the two strongest.
        count = rays.delays_s.shape[2]
        clusters = np.hstack([np.tile(np.arange(count), (len(cells), 1)), strongest, strongest])
        parts = np.array([0] * count + [1, 1, 2, 2])
        is_whole = (clusters[..., None] != strongest[:, None]).all(axis=2)
        belongs = is_whole[..., None] | (parts[:, None] == SUBCLUSTER)
        gains = rays.gains[cells, users, clusters] * belongs[..., None, None] * geometry.snr**0.5
        delays_s = rays.delays_s[cells, users, clusters]
        delays_s = delays_s + rays.spread_s[cells, users] * SUBCLUSTER_DELAYS[parts]
        frequencies_hz = Band(network.prbs).frequencies_hz
        self._waves = _turn(-2 * np.pi * frequencies_hz[:, None] * delays_s[:, None])

        self._live = link, _ = np.nonzero(gains.any(axis=(2, 3, 4)))
        cell, user = geometry.cells[link], geometry.users[link]
        angles = {name: of[cell, user, clusters[self._live]] for name, of in rays.angles.items()}
        carrier_hz = network.carrier_ghz * 1e9
        wavenumber = 2 * np.pi * carrier_hz / LIGHT_M_PER_S

        def steering(array: Any, zenith: Real, azimuth: Real) -> Complex:
            places = array.ant_pos[array.ant_ind_pol1].numpy()
            return _turn(wavenumber * _direction(zenith, azimuth) @ places.T)

        gnb = gnb_array(Panel(network.columns, network.rows, 2), carrier_hz, network.stacked, "cpu")
        ue = ue_array(network.receivers, carrier_hz, "cpu")
        self._departures = steering(gnb, angles["zod"], angles["aod"] - rays.gnb_yaw[cell, None])
        arrivals = steering(ue, angles["zoa"], angles["aoa"] - rays.ue_yaw[user, None])
        # [tap, rx and the gNB's polarisation, ray]
        spread = np.einsum("trpq,tra->tpaqr", gains[self._live], arrivals, order="C")
        self._arrivals = spread.reshape(len(link), -1, len(SUBCLUSTER))
        towards = _direction(angles["zoa"], angles["aoa"])
        self._doppler = wavenumber * np.vecdot(towards, rays.velocities[user, None])

        self._own, self._antennas = geometry.own, (network.receivers, network.ports)
        pairs, tones = network.receivers * network.ports, network.prbs // SAMPLE_PRBS
        self._taps = np.zeros((*clusters.shape, pairs), np.complex64)
        self._response = np.empty((tones, len(clusters), pairs), np.complex64)

    def move_to(self, time_ms: float) -> None:
        links, taps = self._live
        for start in range(0, len(links), TAPS_AT_ONCE):
            some = slice(start, start + TAPS_AT_ONCE)
            moved = self._arrivals[some] * _turn(self._doppler[some] * (time_ms / 1e3))[:, None]
            summed = moved @ self._departures[some]
            self._taps[links[some], taps[some]] = summed.reshape(len(summed), -1)

    def of_links(self) -> Complex:
        """[tone, link, rx, port], with a tone in every `SAMPLE_PRBS`. Valid until the next call."""
        np.matmul(self._waves[:, ::SAMPLE_PRBS], self._taps, out=self._response.swapaxes(0, 1))
        return self._response.reshape(*self._response.shape[:2], *self._antennas)

    def of_users(self) -> Complex:
        """From each user's own cell, [user, rx, port, PRB]."""
        response = self._taps[self._own].swapaxes(1, 2) @ self._waves[self._own].swapaxes(1, 2)
        channel: Complex = response.reshape(len(response), *self._antennas, -1)
        return channel


def _direction(zenith: Real, azimuth: Real) -> Real:
    across = np.sin(zenith)
    return np.stack([across * np.cos(azimuth), across * np.sin(azimuth), np.cos(zenith)], axis=-1)


def _turn(radians: Real) -> Complex:
    """exp(j·radians), several times quicker than NumPy's complex exponential."""
    single = radians.astype(np.float32, copy=False)
    turned: Complex = np.cos(single) + 1j * np.sin(single)
    return turned
