"""The UE's choice of a Type I PMI, which the standard leaves open.

A sample's result never depends on the rest of its batch.
"""

from functools import lru_cache

import numpy as np

from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.standard import type1_rates
from semcsi.reports.standard.beams import by_element, real_form
from semcsi.reports.standard.ties import first_best
from semcsi.reports.standard.type1_codebook import Codebook

BLOCK = 16
"""Samples at a time, so that their scores stay in the processor's cache."""


def search(vectors: Complex, codebook: Codebook, snr: Real | None = None) -> tuple[Index, Index]:
    """The best PMI for eigenvectors [batch, subband, port, mode]: flat i1, and i2 [batch, subband].

    Args:
        snr: what one layer along each of them would have, [batch, subband, mode]. With it the aim
            is the rate. Without it the aim is the SGCS, and there is one mode for each layer.
    """
    # A layer has half of its power on each polarisation.
    modes = vectors if snr is None else vectors * np.sqrt(snr[:, :, None] / 2)
    columns = by_element(modes, codebook.beams.shape[1]).conj()
    choose = _best_sgcs if snr is None else _best_rate
    pmis = np.empty((len(vectors), 1 + vectors.shape[1]), np.int64)
    for start in range(0, len(vectors), BLOCK):
        choose(columns[start : start + BLOCK], codebook, pmis[start : start + BLOCK])
    return pmis[:, 0], pmis[:, 1:]


def _best_sgcs(columns: Complex, codebook: Codebook, pmis: Index) -> None:
    """Of all PMIs, the one with the highest Σ_subband Σ_layer |vᴴ w|².

    Args:
        columns: the conjugate of what `by_element` gives.
        pmis: the result [batch, 1 + subband]: i1, and then each i2.
    """
    batch, subbands = len(columns), pmis.shape[1] - 1
    responses = (codebook.beams @ columns).reshape(batch, len(codebook.beams), -1, 2, subbands)
    first, second = np.ascontiguousarray(responses.transpose(3, 2, 0, 1, 4))
    scores = np.zeros((batch, len(codebook.cophases), len(codebook.layer_beams), subbands), "f4")
    for layer, cophases in enumerate(codebook.cophases.T):
        heard = first[layer, :, None] + cophases[:, None, None] * second[layer, :, None]
        scores += (np.abs(heard) ** 2).take(codebook.layer_beams[:, layer], axis=2)
    pmis[:, 0] = first_best(scores.max(axis=1).sum(axis=2))
    pmis[:, 1:] = first_best(scores[np.arange(batch), :, pmis[:, 0]].mT)


def _best_rate(columns: Complex, codebook: Codebook, pmis: Index) -> None:
    """The same for an MMSE receiver's rate, among the PMIs that promise most over the band."""
    batch, _, size = columns.shape
    beams, layer_beams, cophases, _ = codebook
    subbands = pmis.shape[1] - 1
    listed = np.empty((batch, 1 + len(layer_beams)), np.int64)
    parts = beams.view(np.float32)
    images = (parts @ real_form(columns @ columns.conj().mT / subbands)).view(np.complex64)
    levels, promises = np.empty(len(beams)), np.empty(len(layer_beams))
    type1_rates.shortlist(beams, images, layer_beams, listed, levels, promises)

    (choices, layers), modes = cophases.shape, size // (2 * subbands)
    work = (
        np.empty((2, size), np.complex64),
        np.empty((1, choices, modes, layers), complex),
        np.ones(1),
        np.empty((1, choices, layers)),
        np.empty((layers, layers), complex),
        np.zeros((2, subbands)),
        np.empty(subbands, np.int64),
    )
    order = _scattered(subbands)
    type1_rates.race(real_form(columns), parts, layer_beams, cophases, listed, order, pmis, work)


@lru_cache(maxsize=32)
def _scattered(subbands: int) -> Index:
    """The subbands in an order in which the first few already stand for the whole band."""
    golden_ratio = (1 + 5**0.5) / 2
    return np.argsort(np.arange(subbands) * golden_ratio % 1)
