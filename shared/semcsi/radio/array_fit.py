"""What channels show of the array that they came from: its port order, and its ports' phases.

On an evenly spaced array, the correlation of two ports depends only on the offset between them,
whatever the paths. So a user's covariance is block Toeplitz, unless ports are out of order or out
of phase. Covariances here are [user, port, port], in the caller's order.
"""

import math

import numpy as np

from semcsi.radio.layout import LAYOUTS, Layout, PortOrder
from semcsi.radio.panel import Panel
from semcsi.radio.power import unit_power
from semcsi.radio.types import Complex, Real

MIN_USERS = 16  # fewer cannot tell their own paths from a fault of the array
SIGMAS = 4.0  # by which a mean over users must stand out
FAR_BETTER = 0.05  # of misfit
REFINEMENTS = 8
TILT_OVERSAMPLING = 16
TINY = 1e-20


def better_layout(channel: Complex, panel: Panel, layout: PortOrder) -> Layout | None:
    """The known order that fits these channels far better than `layout`, if there is one.

    The ports' phases play no part. A mirrored array fits as well as the real one, so `3gpp` is
    named for `sionna` too, and on a square array for `deepmimo`.

    Args:
        channel: [user, rx, port, tone] in the caller's order, at any scale. 64 users are plenty.
    """
    covariance = covariances(channel)
    if len(covariance) < MIN_USERS:
        return None
    named = _misfit(covariance, panel, layout)
    gains = {other: named - _misfit(covariance, panel, other) for other in LAYOUTS}
    best = max(gains, key=lambda other: round(float(gains[other].mean()), 2))  # the first of a tie
    return best if stands_out(gains[best], FAR_BETTER) else None


def stands_out(gains: Real, least: float) -> bool:
    """Whether the mean of the users' gains is above `least`, and beyond chance."""
    chance = SIGMAS * float(gains.std(ddof=1)) / math.sqrt(len(gains))
    return bool(gains.mean() > max(least, chance))


def covariances(channel: Complex) -> Complex:
    """The mean h·hᴴ of each user that has paths, at unit power, from [user, rx, port, tone]."""
    unit, scale = unit_power(channel)
    _, receivers, ports, tones = unit.shape
    snapshots = unit[scale > 0].swapaxes(1, 2).reshape(-1, ports, receivers * tones)
    covariance: Complex = snapshots @ snapshots.conj().swapaxes(1, 2) / (receivers * tones)
    return covariance


def port_phases(covariance: Complex, panel: Panel, layout: PortOrder) -> Real:
    """The phase error of each port, in radians and in the caller's order.

    A tilt across the array looks like other directions of the users, and a phase between the
    polarisations like other paths. Neither can be learned, so the errors are kept least.
    """
    errors = _fit_errors(_blocks(covariance, panel, layout), panel)
    return panel.to_layout(np.angle(_least_turned(errors, panel)).ravel(), layout, 0)


def _misfit(covariance: Complex, panel: Panel, layout: PortOrder) -> Real:
    """The share of each user's correlations that no even array explains, whatever its phases."""
    blocks = _blocks(covariance, panel, layout)
    corrected = _corrected(blocks, _fit_errors(blocks, panel))
    left, total = (
        (abs(part) ** 2).sum(axis=(1, 2, 3))
        for part in (corrected - _toeplitz(corrected, panel), blocks)
    )
    share: Real = left / (total + TINY)
    return share


def _blocks(covariance: Complex, panel: Panel, layout: PortOrder) -> Complex:
    """Each polarisation's own covariance in `3gpp` order, [user, polarisation, place, place].

    The diagonal is cleared: it holds the noise, and says nothing of where a port is.
    """
    places = panel.places(layout).reshape(panel.polarisations, -1)
    blocks = covariance[:, places[:, :, None], places[:, None]]
    return np.where(np.eye(places.shape[1], dtype=bool), 0, blocks)


def _corrected(blocks: Complex, errors: Complex) -> Complex:
    corrected: Complex = blocks * (errors.conj()[:, :, None] * errors[:, None]).astype(blocks.dtype)
    return corrected


def _toeplitz(blocks: Complex, panel: Panel) -> Complex:
    """Each entry replaced by the mean of all in its block that have its offset."""
    column, row = np.divmod(np.arange(panel.columns * panel.rows), panel.rows)
    place = column * 2 * panel.rows + row  # spaced so that no two offsets have the same difference
    offsets = np.subtract.outer(place, place).ravel()
    _, kind, counts = np.unique(offsets, return_inverse=True, return_counts=True)
    by_kind = blocks.reshape(-1, len(kind))[:, kind.argsort()]
    sums: Complex = np.add.reduceat(by_kind, counts.cumsum() - counts, axis=1)
    means = sums / counts.astype(np.float32)
    toeplitz: Complex = means[:, kind].reshape(blocks.shape)
    return toeplitz


def _fit_errors(blocks: Complex, panel: Panel) -> Complex:
    """exp(j · phase error), [polarisation, place], that leaves the blocks nearest to Toeplitz."""
    errors = _chain_errors(blocks, panel)
    for _ in range(REFINEMENTS):
        corrected = _corrected(blocks, errors)
        # Both polarisations see the same directions, which ties their tilts together.
        model = _toeplitz(corrected.mean(axis=1, keepdims=True), panel)
        pull = np.vecdot(model, corrected).sum(axis=0)
        # Every port moves at once, so a whole step would swap the errors of a pair.
        errors = errors * np.exp(0.5j * np.angle(pull))
    return errors


def _chain_errors(blocks: Complex, panel: Panel) -> Complex:
    """A first fit, from neighbours alone.

    A user's correlation of a port with the next column's has one phase all over the array, but for
    the difference of their errors. Those differences add up along the columns, and then the rows.
    """
    grid = blocks.reshape(*blocks.shape[:2], *(panel.columns, panel.rows) * 2)
    errors = np.ones((panel.polarisations, panel.columns, panel.rows), complex)
    next_column = np.einsum("upcrcr->upcr", grid[:, :, 1:, :, :-1])
    errors[:, 1:] = _shared_phases(next_column).cumprod(axis=1)
    next_row = np.einsum("upcrcr->upcr", grid[:, :, :, 1:, :, :-1])
    next_row = (next_row * errors[..., 1:].conj() * errors[..., :-1]).sum(axis=2)
    errors[..., 1:] *= _shared_phases(next_row).cumprod(axis=1)[:, None]
    return errors.reshape(panel.polarisations, -1)


def _shared_phases(values: Complex) -> Complex:
    """The pattern of modulus 1 that every user of [user, ...] has, but for a factor of its own."""
    if not values.size:
        return np.ones(values.shape[1:], complex)
    strongest = np.linalg.svd(values.reshape(len(values), -1), full_matrices=False)[2][0]
    pattern: Complex = np.exp(1j * np.angle(strongest)).reshape(values.shape[1:])
    return pattern


def _least_turned(errors: Complex, panel: Panel) -> Complex:
    """The errors without the tilt that fits them best, or the mean phase of each polarisation."""
    sides = panel.columns, panel.rows
    grid = errors.reshape(-1, *sides)
    beams = abs(np.fft.fft2(grid, [TILT_OVERSAMPLING * side for side in sides])).sum(axis=0)
    across, up = np.divide(np.unravel_index(beams.argmax(), beams.shape), beams.shape)
    tilt = np.add.outer(across * np.arange(panel.columns), up * np.arange(panel.rows))
    level = grid * np.exp(-2j * np.pi * tilt)
    turned: Complex = level * np.exp(-1j * np.angle(level.sum(axis=(1, 2), keepdims=True)))
    return turned
