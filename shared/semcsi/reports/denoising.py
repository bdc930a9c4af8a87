"""Removes estimation noise in front of every scheme, which would otherwise spend bits on it.

Each function takes one estimate [rx, port, tone], of a power near 1. An antenna or a tone that is
all zero was not measured, and so has no noise either.
"""

import numpy as np

from semcsi.radio.panel import Panel
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.beam_delay import bin_power, from_bins, to_bins

MIN_GAIN = 1e-3  # an estimate that seems to be all noise keeps its direction
MIN_ENTRIES = 8  # fewer cannot show whether they are sparse, or how noisy
MIN_TONES = 8  # with fewer, no delay is sure to be free of paths
NEGLIGIBLE = 10**-2.5  # a floor below this share of the power may well be weak paths
QUARTILE_SIGMAS = 0.674
FALSE_PATH_ODDS = 20  # against noise alone standing out in some bin
TINY = 1e-30


def measured(channel: Complex) -> Array:
    """Which entries are on antennas and tones that were measured."""
    mask: Array = channel != 0
    if not mask.all():
        others = (1, 2), (0, 2), (0, 1)
        rx, ports, tones = (mask.any(axis=axes, keepdims=True) for axes in others)
        mask = np.asarray(rx & ports & tones)
    return mask


def denoise(channel: Complex, noise: float, panel: Panel) -> Complex:
    """The channel under an estimate y whose n entries each have an error of variance N.

    Two estimates are blended. James and Stein's, (1 − (n − 1)·N/‖y‖²)₊ · y, beats y on any
    channel. Shrinking the beam-delay bins does far better where there are paths, and worse where
    fading is rich. The blend is that with the least error by Stein's unbiased estimate of it.
    """
    entries = int(np.count_nonzero(measured(channel)))
    gain = max(1 - (entries - 1) * noise / _energy(channel), MIN_GAIN)
    plain = channel * np.float32(gain)
    if entries < MIN_ENTRIES:
        return plain
    sparse, slope = _shrink_bins(channel, noise * entries / channel.size, panel)
    step = sparse - plain
    benefit = float(np.vdot(step, channel).real) * (1 - gain) - noise * entries * (slope - gain)
    share = np.clip(benefit / _energy(step), 0, 1)
    return plain + np.float32(share) * step


def wiener_gain(power: Real, noise: float, looks: int) -> Real:
    """(1 − k·N/P)₊ for a noise N, with P a bin's power over L looks.

    P is itself noisy, so k = 1 + √(2/L) takes off a little more.
    """
    margin = noise * (1 + (2 / looks) ** 0.5)
    gain: Real = (1 - margin / np.maximum(power, margin + TINY)).clip(MIN_GAIN)
    return gain


def _shrink_bins(channel: Complex, noise: float, panel: Panel) -> tuple[Complex, float]:
    """Each bin times its Wiener gain, and the mean of ∂output/∂input over the entries."""
    bins = to_bins(channel, panel)
    gain = wiener_gain(bin_power(bins), noise, len(bins))
    slope = gain + (gain > MIN_GAIN) * (1 - gain) / len(bins)
    bins *= gain
    return from_bins(bins, panel), float(slope.mean())


def _energy(values: Complex) -> float:
    return float(np.vdot(values, values).real) + TINY


def measure_noise(channel: Complex, panel: Panel) -> float:
    """The variance of the white noise that an estimate shows, or zero if it shows none.

    Fading that fills every delay and direction looks the same, so this is only for estimates
    that are known to be noisy.
    """
    mask = measured(channel)
    live = channel[mask.any(axis=(1, 2))][:, mask.any(axis=(0, 2))]
    tones = np.asarray(mask.any(axis=(0, 1)))
    floors = []
    if (band := live[..., _longest_run(tones)]).shape[-1] >= MIN_TONES:
        floors.append(_delay_floor(band))
        if floors[0] < NEGLIGIBLE:
            return 0.0
    # Paths may fill every delay. They rarely fill every direction too.
    if floors or min(live.shape[1], len(live) * tones.sum()) >= MIN_ENTRIES:
        floors.append(_spatial_floor(live[..., tones]))
    noise = min(floors, default=0.0)
    if noise < NEGLIGIBLE or not _has_paths(channel, noise, panel):
        return 0.0
    return noise


def _longest_run(tones: Array) -> slice:
    """Of the measured tones, since a gap would leak the paths into every delay."""
    gaps = np.flatnonzero(np.r_[True, ~tones, True])
    longest = np.diff(gaps).argmax()
    return slice(gaps[longest], gaps[longest + 1] - 1)


def _has_paths(channel: Complex, noise: float, panel: Panel) -> bool:
    """Whether some bin is above the largest that noise would give, unlike in i.i.d. fading."""
    noise *= float(measured(channel).mean())
    if _energy(channel) > 2 * noise * channel.size:
        return True
    bins = to_bins(channel, panel)
    rarity = np.log(FALSE_PATH_ODDS * bins.shape[1]) / len(bins)
    return bool(bin_power(bins).max() > noise * (1 + (2 * rarity) ** 0.5 + rarity))


def _delay_floor(channel: Complex) -> float:
    """The lower quartile of the power delay profile, scaled to be the mean if it is only noise."""
    rx, ports, tones = channel.shape
    window = np.blackman(tones + 2)[1:-1].astype(np.float32)  # keeps strong paths from leaking
    profile = bin_power(np.fft.fft(channel.reshape(-1, tones) * window, norm="ortho"))
    # The Wilson–Hilferty quantile of a mean of rx · ports exponential variables.
    spread = 1 / (9 * rx * ports)
    quartile = (1 - spread - QUARTILE_SIGMAS * spread**0.5) ** 3
    return float(np.partition(profile, tones // 4)[tones // 4] / (window**2).mean() / quartile)


def _spatial_floor(channel: Complex) -> float:
    """A bound on the noise of [rx, port, tone], from the weaker half of its spatial modes."""
    snapshots = channel.swapaxes(0, 1).reshape(channel.shape[1], -1)
    few, many = sorted(snapshots.shape)
    short = snapshots if len(snapshots) == few else snapshots.T
    weak = np.linalg.eigvalsh(short @ short.conj().T)[: -(-few // 2)].mean() / many
    # By the Marchenko–Pastur law, noise alone leaves about this share in that half. The margin
    # lets the delay profile, which is more exact, decide wherever the two agree.
    return float(1.25 * weak / (1 - 0.85 * (few / many) ** 0.5))
