"""Measures of a reconstructed channel. Each gives one value for each sample."""

import numpy as np

from semcsi.radio.codebook import ramp
from semcsi.radio.grid import PILOTS_PER_SUBBAND
from semcsi.radio.noise import normalize
from semcsi.radio.types import Complex, Index, Real


def eigenvectors(channel: Complex) -> Complex:
    """Each subband's dominant eigenvector: [batch, antenna, pilot] to [batch, antenna, subband]."""
    batch, antennas, pilots = channel.shape
    padded = np.pad(normalize(channel), [(0, 0), (0, 0), (0, -pilots % PILOTS_PER_SUBBAND)])
    groups = np.ascontiguousarray(
        padded.reshape(batch, antennas, -1, PILOTS_PER_SUBBAND).swapaxes(1, 2)
    )
    # The small Gram matrix has the same dominant mode as the antennas' covariance.
    _, modes = np.linalg.eigh(groups.conj().swapaxes(2, 3) @ groups)
    return unit_columns((groups @ modes[..., -1:])[..., 0].swapaxes(1, 2))


def unit_columns(vectors: Complex) -> Complex:
    """[batch, antenna, any] with unit-norm columns; zero columns stay zero."""
    unit: Complex = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return unit


def sgcs(true: Complex, estimate: Complex) -> Real:
    """Mean squared cosine between unit vectors [batch, antenna, subband or 1]."""
    similarity: Real = (np.abs((true.conj() * estimate).sum(axis=1)) ** 2).mean(axis=1)
    return similarity


def retimed(clean: Complex, estimate: Complex) -> Complex:
    """`estimate` at the common delay that best matches `clean`, to a 64th of a tap."""
    tones = clean.shape[2]
    products = (normalize(estimate).conj() * normalize(clean)).sum(axis=1)
    cycles = np.abs(np.fft.fft(products, 64 * tones)).argmax(axis=1) / (64 * tones)
    return estimate * ramp(cycles, np.arange(tones, dtype=float))[:, None]


def aligned_nmse(clean: Complex, estimate: Complex) -> Real:
    """‖h − c·ĥ‖² / ‖h‖² for the best complex c, as a ratio; both are [batch, antenna, tone]."""
    match = np.abs((normalize(estimate).conj() * normalize(clean)).mean(axis=(1, 2)))
    error: Real = (1 - match.astype(np.float64) ** 2).clip(0)
    return error


def gain_loss_db(gains: Real, beam: Index) -> Real:
    """How far `beam` [batch] is below the best of `gains` [batch, beam]."""
    kept = gains[np.arange(len(gains)), beam] / gains.max(axis=1)
    loss: Real = 10 * np.log10(1 / kept.clip(1e-10))
    return loss


def spectral_efficiency(clean: Complex, vectors: Complex, snr_db: float) -> Real:
    """mean_n log2(1 + SNR · |vᴴ h[n]|²) in bit/s/Hz, for unit v [batch, antenna, subband or 1]."""
    pilots = clean.shape[2]
    if vectors.shape[2] > 1:
        vectors = vectors.repeat(PILOTS_PER_SUBBAND, axis=2)[:, :, :pilots]
    gain = np.abs((vectors.conj() * normalize(clean)).sum(axis=1)) ** 2
    rate: Real = np.log2(1 + 10 ** (snr_db / 10) * gain).mean(axis=1)
    return rate
