"""The UE's choice of a Type I PMI, which the standard leaves open.

A sample's result never depends on the rest of its batch.
"""

import numpy as np

from semcsi.radio.compiled import entry
from semcsi.radio.hermitian import mmse_errors
from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.standard.beams import by_element
from semcsi.reports.standard.ties import first_best
from semcsi.reports.standard.type1_codebook import COPHASES, Codebook

SHORTLIST = {1: 8, 2: 32, 3: 32, 4: 32}
"""For each rank, how many values of i1 have their rate worked out exactly."""
BLOCK = 8
"""Samples at a time, so that their scores stay in the processor's cache."""


def search(vectors: Complex, codebook: Codebook, snr: Real | None = None) -> tuple[Index, Index]:
    """The best PMI for eigenvectors [batch, subband, port, mode]: flat i1, and i2 [batch, subband].

    Args:
        snr: what one layer along each of them would have, [batch, subband, mode]. With it the aim
            is the rate. Without it the aim is the SGCS, and there is one mode for each layer.
    """
    batch, subbands, _, count = vectors.shape
    modes = vectors if snr is None else vectors * np.sqrt(snr[:, :, None])
    # A layer has half of its power on each polarisation.
    columns = by_element(modes, codebook.beams.shape[1]).conj() * np.float32(0.5**0.5)
    i1, i2 = np.empty(batch, np.int64), np.empty((batch, subbands), np.int64)
    for start in range(0, batch, BLOCK):
        block = slice(start, start + BLOCK)
        if snr is None:
            tried, scores = _every_sgcs(columns[block], count, codebook)
        else:
            tried, scores = _promising_rates(columns[block], count, codebook)
        samples, best = np.arange(len(scores)), first_best(scores.max(axis=2).sum(axis=2))
        i1[block], i2[block] = tried[samples, best], first_best(scores[samples, best].mT)
    return i1, i2


def _every_sgcs(columns: Complex, layers: int, codebook: Codebook) -> tuple[Index, Real]:
    """Every i1, [batch, i1], and Σ_layer |vᴴ w|² for each, [batch, i1, i2, subband]."""
    batch, beams = len(columns), codebook.layer_beams.reshape(-1, layers)
    responses = (codebook.beams @ columns).reshape(batch, len(codebook.beams), layers, 2, -1)
    first, second = responses.transpose(3, 2, 0, 1, 4)
    scores = np.zeros((batch, len(beams), len(codebook.layer_cophases), first.shape[-1]), "f4")
    for layer, cophases in enumerate(COPHASES[codebook.layer_cophases.T]):
        heard = first[layer, :, :, None] + cophases[:, None] * second[layer, :, :, None]
        scores += (np.abs(heard) ** 2)[:, beams[:, layer]]
    return np.broadcast_to(np.arange(len(beams)), scores.shape[:2]), scores


def _promising_rates(columns: Complex, modes: int, codebook: Codebook) -> tuple[Index, Real]:
    """A shortlist of i1, and an MMSE receiver's rate for each, [batch, i1, i2, subband]."""
    batch, elements, _ = columns.shape
    choices, layers = codebook.layer_cophases.shape
    layer_beams = codebook.layer_beams.reshape(-1, layers)
    subbands = columns.shape[2] // (2 * modes)
    promise = _promise(columns @ columns.conj().mT / subbands, layer_beams, codebook)
    listed = min(SHORTLIST[layers], len(layer_beams))
    shortlist = np.sort(promise.argpartition(-listed)[:, -listed:])

    beams = codebook.beams[layer_beams[shortlist, :2]].reshape(batch, -1, elements)
    responses = (beams @ columns).reshape(batch, listed, -1, modes, 2, subbands)
    gains = np.empty((batch, listed, choices, subbands, modes, layers), complex)
    _layer_gains(responses, COPHASES[codebook.layer_cophases], gains)
    errors = np.empty((batch, listed * choices * subbands, layers))
    work = np.empty((layers, layers), complex)
    mmse_errors(gains.reshape(batch, -1, modes, layers), np.ones(batch), errors, work)
    rates = -np.log(errors).sum(axis=2)
    return shortlist, rates.reshape(batch, listed, choices, subbands)


def _promise(covariance: Complex, layer_beams: Index, codebook: Codebook) -> Real:
    """A guess at the rate of each i1, [batch, i1], from the wideband [batch, element, element].

    It is Σ_layer ln(1 + p) + layers · ln(1 − ρ²), where p is the SNR of a layer's beam, and ρ the
    correlation of what the UE hears from the two beams.
    """
    images = codebook.beams @ covariance
    levels = 1 + np.vecdot(codebook.beams, images).real.clip(0)
    promise: Real = np.log(levels)[:, layer_beams.T].sum(axis=1)
    layers = layer_beams.shape[1]
    if layers > 1:
        one, other = layer_beams.T[:2]
        # Two layers on one beam are told apart by their polarisations.
        cross = np.abs(np.vecdot(codebook.beams[one], images[:, other])) * (one != other)
        apart = 1 - cross**2 / (levels[:, one] * levels[:, other])
        promise += layers * np.log(apart.clip(np.finfo(np.float32).eps))
    return promise


@entry
def _layer_gains(responses: Complex, cophases: Complex, gains: Complex) -> None:
    """What each mode hears of each layer, first + φ·second.

    Args:
        responses: [batch, i1, beam, mode, polarisation, subband]. The layers alternate beams.
        cophases: φ, [i2, layer].
        gains: the result [batch, i1, i2, subband, mode, layer].
    """
    batch, listed, choices, subbands, modes, layers = gains.shape
    for sample in range(batch):
        for i1 in range(listed):
            for i2 in range(choices):
                gain = gains[sample, i1, i2]
                for layer in range(layers):
                    heard, cophase = responses[sample, i1, layer % 2], cophases[i2, layer]
                    for mode in range(modes):
                        for subband in range(subbands):
                            second = cophase * heard[mode, 1, subband]
                            gain[subband, mode, layer] = heard[mode, 0, subband] + second
