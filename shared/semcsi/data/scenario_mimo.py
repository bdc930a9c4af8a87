"""MIMO channels on any array, from the paths of a DeepMIMO scenario."""

from collections.abc import Iterator

import numpy as np

from semcsi.data.mimo import BLOCK, Band, MimoChannels
from semcsi.data.scenario import ARRIVALS, DEPARTURES, read_scenario
from semcsi.radio.codebook import ramp, steering
from semcsi.radio.panel import Panel
from semcsi.radio.types import Array, Complex

XPR_DB = 7.0, 3.0  # mean and deviation for UMa without line of sight, TR 38.901 Table 7.5-6
SLANTS = np.array([[1, 1], [1, -1]]) / np.sqrt(2)  # ±45° ports, as [port, (vertical, horizontal)]


def load_mimo_scenario(
    scenario: str,
    panel: Panel,
    band: Band,
    receivers: int,
    *,
    users: int | None = None,
    seed: int = 0,
    download: bool = False,
) -> MimoChannels:
    """The links that have a path, in random order, each timed from its first arrival.

    Elements are isotropic and half a wavelength apart, and the UE's lie along +y. With one
    polarisation these are DeepMIMO's own channels for `ue_antenna={"shape": [receivers, 1]}`.

    A scenario holds only the vertical polarisation. For a panel with two, each path keeps that
    traced gain, and its other three couplings are drawn as in TR 38.901 §7.5, steps 9 to 11; a
    line of sight has no cross-coupling. The gNB's pairs are then slanted by ±45°, and the UE's are
    vertical and horizontal.
    """
    dual = panel.polarisations == 2
    traced = read_scenario(scenario, DEPARTURES + ARRIVALS + ("inter",) * dual, download)
    present = traced.present(band.spacing_hz)
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(present.any(axis=1)))[:users]
    gains, (u, v), (ue_u, _) = traced.gains(), traced.phase_steps("aod"), traced.phase_steps("aoa")
    delays = traced.matrices["delay"]
    delays = delays - np.where(present, delays, np.inf).min(axis=1, keepdims=True)
    gains, u, v, ue_u, delays = (
        np.where(present[chosen], values[chosen], 0) for values in (gains, u, v, ue_u, delays)
    )
    ue_places = np.arange(-(-receivers // panel.polarisations), dtype=float)

    def blocks() -> Iterator[Complex]:
        for start in range(0, len(chosen), BLOCK):
            part = slice(start, start + BLOCK)
            coupling = gains[part, :, None, None]
            if dual:
                direct = traced.matrices["inter"]  # 0 for a path that touches nothing
                drawn = [_couplings(direct[link] == 0, seed, link) for link in chosen[part]]
                coupling = coupling * np.array(drawn)
            # user, path, the UE's place and polarisation, the gNB's polarisation and place
            taps = np.einsum(
                "upab,upn,upe->unabep",
                coupling,
                ramp(ue_u[part], ue_places),
                steering(u[part], v[part], panel),
                optimize=True,
            )
            taps = taps.reshape(len(taps), -1, panel.ports, taps.shape[-1])[:, :receivers]
            yield from band.responses(taps, delays[part])

    return MimoChannels(
        name=traced.name + ", modelled polarisation" * dual,
        panel=panel,
        users=len(chosen),
        receivers=receivers,
        tones=band.tones,
        blocks=blocks,
        positions=traced.positions[chosen],
    )


def _couplings(line_of_sight: Array, seed: int, link: int) -> Complex:
    """[path, the UE's polarisation, the gNB's], relative to the traced gain."""
    rng, paths = np.random.default_rng([seed, link]), len(line_of_sight)
    cross = 10 ** (-rng.normal(*XPR_DB, (paths, 1, 1)) / 20)
    matrix = np.where(np.eye(2), 1, cross) * np.exp(2j * np.pi * rng.random((paths, 2, 2)))
    matrix[:, 0, 0] = 1
    matrix[line_of_sight] = np.diag([1, -1])
    slanted: Complex = matrix @ SLANTS.T
    return slanted
