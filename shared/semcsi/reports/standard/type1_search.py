"""The UE's choice of a Type I PMI, which the standard leaves open.

A sample's result never depends on the rest of its batch.
"""

from functools import lru_cache

import numpy as np

from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.standard import type1_rates
from semcsi.reports.standard.beams import by_element
from semcsi.reports.standard.ties import dither, first_best
from semcsi.reports.standard.type1_codebook import Codebook

BLOCK = 16
"""Samples at a time, so that their scores stay in the processor's cache."""


def search(vectors: Complex, codebook: Codebook, snr: Real | None = None) -> tuple[Index, Index]:
    """The best PMI for eigenvectors [batch, subband, port, mode]: flat i1, and i2 [batch, subband].

    Args:
        snr: what half of one layer's power would have along each of them, [batch, subband, mode].
            With it the aim is the rate. Without it the aim is the SGCS, of one mode for each layer.
    """
    pmis = np.empty((len(vectors), 1 + vectors.shape[1]), np.int64)
    for start in range(0, len(vectors), BLOCK):
        block = slice(start, start + BLOCK)
        if snr is None:
            _best_sgcs(vectors[block], codebook, pmis[block])
        else:
            _best_rate(vectors[block], snr[block], codebook, pmis[block])
    return pmis[:, 0], pmis[:, 1:]


def _best_sgcs(vectors: Complex, codebook: Codebook, pmis: Index) -> None:
    """Of all PMIs, the one with the highest Σ_subband Σ_layer |vᴴ w|².

    Args:
        pmis: the result [batch, 1 + subband]: i1, and then each i2.
    """
    batch, subbands, _, layers = vectors.shape
    beams, layer_beams, cophases, _ = codebook
    responses = beams @ by_element(vectors, beams.shape[1]).conj()
    responses = responses.reshape(batch, len(beams), layers, 2, subbands).transpose(3, 2, 0, 1, 4)
    first, second = np.ascontiguousarray(responses)
    scores = np.zeros((batch, len(cophases), len(layer_beams), subbands), np.float32)
    for layer in range(layers):
        heard = first[layer, :, None] + cophases[:, layer, None, None] * second[layer, :, None]
        scores += (np.abs(heard) ** 2).take(layer_beams[:, layer], axis=2)
    pmis[:, 0] = first_best(scores.max(axis=1).sum(axis=2))
    pmis[:, 1:] = first_best(scores[np.arange(batch), :, pmis[:, 0]].mT)


def _best_rate(vectors: Complex, snr: Real, codebook: Codebook, pmis: Index) -> None:
    """The same for an MMSE receiver's rate, among the PMIs that promise most over the band."""
    batch, subbands, ports, modes = vectors.shape
    beams, layer_beams, cophases, _ = codebook
    weighed = np.empty((batch, ports // 2, 2, modes, 2, subbands), np.complex64)
    vectors, snr = np.ascontiguousarray(vectors), np.ascontiguousarray(snr)
    type1_rates.weigh(vectors, snr, dither(subbands, ports), weighed)
    columns, parts = weighed.view(np.float32).reshape(batch, ports, -1), beams.view(np.float32)

    images = (parts @ (columns @ columns.mT / subbands)).view(np.complex64)
    listed = np.empty((batch, 1 + len(layer_beams)), np.int64)
    levels, promises = np.empty(len(beams)), np.empty(len(layer_beams))
    type1_rates.shortlist(beams, images, layer_beams, listed, levels, promises)

    choices, layers = cophases.shape
    work = (
        np.empty((2, modes * 2 * subbands), np.complex64),
        np.empty((1, choices, modes, layers), complex),
        np.array([1.0]),
        np.empty((1, choices, layers)),
        np.empty((layers, layers), complex),
        np.zeros((2, subbands)),
        np.empty(subbands, np.int64),
    )
    type1_rates.race(columns, parts, layer_beams, cophases, listed, _spread(subbands), pmis, work)


@lru_cache(maxsize=32)
def _spread(subbands: int) -> Index:
    """The subbands in an order in which the first few already stand for the whole band."""
    golden_ratio = (1 + 5**0.5) / 2
    return np.argsort(np.arange(subbands) * golden_ratio % 1)
