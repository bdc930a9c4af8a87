"""Measures of a reconstructed channel. Each gives one value for each sample."""

import numpy as np

from semcsi.radio.codebook import ramp
from semcsi.radio.grid import PILOTS_PER_SUBBAND
from semcsi.radio.power import normalize
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex, Index, Real


def eigenvectors(channel: Complex) -> Complex:
    """Each subband's dominant eigenvector: [batch, antenna, pilot] to [batch, antenna, subband]."""
    precoders, _ = eigenmodes(normalize(channel)[:, None], PILOTS_PER_SUBBAND, 1)
    return precoders[..., 0].conj().swapaxes(1, 2)


def unit_columns(vectors: Complex) -> Complex:
    """[batch, antenna, any] with unit-norm columns; zero columns stay zero."""
    unit: Complex = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    return unit


def sgcs(true: Complex, estimate: Complex) -> Real:
    """Mean squared cosine between unit vectors [batch, antenna, subband or 1]."""
    similarity: Real = (np.abs((true.conj() * estimate).sum(axis=1)) ** 2).mean(axis=1)
    return similarity


def _products(clean: Complex, estimate: Complex) -> Complex:
    """[batch, tone], whose sum over the tones is the complex cosine between the two."""
    products: Complex = np.einsum("bat,bat->bt", normalize(estimate).conj(), normalize(clean))
    return products / np.float32(clean[0].size)


def _best_delay(products: Complex) -> Complex:
    """The phase ramp [batch, tone] that best matches `products`, to a 64th of a tap."""
    count = products.shape[1]
    tones = np.arange(count, dtype=float)
    coarse = ramp(np.abs(np.fft.fft(products, 8 * count)).argmax(axis=1) / (8 * count), tones)
    fine = ramp(np.arange(-8, 9) / (64 * count), tones)
    best: Complex = coarse * fine[np.abs((products * coarse.conj()) @ fine.conj().T).argmax(axis=1)]
    return best


def retimed(clean: Complex, estimate: Complex) -> Complex:
    """`estimate` at the common delay that best matches `clean`."""
    return estimate * _best_delay(_products(clean, estimate))[:, None]


def aligned_nmse(clean: Complex, estimate: Complex, *, timed: bool = True) -> Real:
    """‖h − c·ĥ‖² / ‖h‖² for the best complex c, as a ratio; both are [batch, antenna, tone].

    Args:
        timed: whether `estimate` keeps the timing of `clean`. If not, it gets the best delay too.
    """
    products = _products(clean, estimate)
    if not timed:
        products *= _best_delay(products).conj()
    error: Real = (1 - np.abs(products.sum(axis=1, dtype=np.complex128)) ** 2).clip(0)
    return error


def plain_nmse(clean: Complex, estimate: Complex) -> Real:
    """‖h − ĥ‖² / ‖h‖² as a ratio, with no alignment; both are [batch, rx, port, tone].

    Tones on which `clean` is all zero were not measured, and take no part.
    """
    power = (np.abs(clean) ** 2).sum(axis=(1, 2), dtype=float)
    error = (np.abs(clean - estimate) ** 2).sum(axis=(1, 2), dtype=float)
    ratio: Real = error.sum(axis=1, where=power > 0) / power.sum(axis=1)
    return ratio


def decibels(ratio: Real) -> Real:
    """10 log10 of a ratio of powers, down to −100 dB."""
    level: Real = 10 * np.log10(ratio.clip(1e-10))
    return level


def gain_loss_db(gains: Real, beam: Index) -> Real:
    """How far `beam` [batch] is below the best of `gains` [batch, beam]."""
    kept = gains[np.arange(len(gains)), beam] / gains.max(axis=1)
    return np.abs(decibels(kept))


def spectral_efficiency(clean: Complex, vectors: Complex, snr_db: float) -> Real:
    """mean_n log2(1 + SNR · |vᴴ h[n]|²) in bit/s/Hz, for unit v [batch, antenna, subband or 1]."""
    pilots = clean.shape[2]
    if vectors.shape[2] > 1:
        vectors = vectors.repeat(PILOTS_PER_SUBBAND, axis=2)[:, :, :pilots]
    gain = np.abs((vectors.conj() * normalize(clean)).sum(axis=1)) ** 2
    rate: Real = np.log2(1 + 10 ** (snr_db / 10) * gain).mean(axis=1)
    return rate
