"""The UE's choice of an eType II PMI, which the standard leaves open.

An eigenvector's phase is free in every subband, and decides how few delays describe it. So the
search alternates between two steps: keep the strongest coefficients of a target, and move the
target to the eigenvectors at the phases that suit that fit. It begins from many candidates, which
differ in their beams and first phases, and goes on with the best, now rounding as the PMI will.

Arrays are [batch, candidate, layer, i, subband or delay], with i over the beams of each
polarisation in turn. A sample's result never depends on the rest of its batch.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from semcsi.radio.modes import orthonormal
from semcsi.radio.scalars import TINY
from semcsi.radio.types import Array, Complex, Index, Real
from semcsi.reports.standard import etype2_quantiser as quantiser
from semcsi.reports.standard import etype2_targets as targets
from semcsi.reports.standard.beams import by_element, orthogonal_beams
from semcsi.reports.standard.etype2_codebook import Codebook, Pmi, beam_weights, delay_vectors
from semcsi.reports.standard.etype2_indices import FULL_AMPLITUDE, FULL_REFERENCE
from semcsi.reports.standard.ties import dither, first_best, ranked

BLOCK = 2**17
"""The coefficients worked on at a time, so that they stay in the processor's cache."""
LEAST_SHARE = 1e-3
"""What a mode with no power counts for, beside one of the subband's mean power."""


class Effort(NamedTuple):
    rotations: int
    starts: int
    rough_rounds: int
    finalists: int
    fine_rounds: int


THOROUGH = Effort(rotations=8, starts=3, rough_rounds=4, finalists=3, fine_rounds=5)
"""On UMa, doubling any of these adds at most 0.002 to the SGCS."""


class Candidates(NamedTuple):
    rotations: Index
    """[batch, candidate], best first."""
    beams: Index
    """[batch, candidate, L]."""
    modes: Complex
    """The eigenvectors' weights on those beams."""


class Selection(NamedTuple):
    """The coefficients that are kept, with one axis for the batch and its candidates."""

    windows: Index
    delays: Index
    strongest: Index
    kept: Complex


def strongest_beams(vectors: Complex, codebook: Codebook, effort: Effort = THOROUGH) -> Candidates:
    """The rotations whose L strongest beams hold most of [batch, subband, port, layer]."""
    batch, subbands, _, layers = vectors.shape
    bases = orthogonal_beams(codebook.columns, codebook.rows)
    elements = bases.shape[-1]
    columns = by_element(vectors, elements)
    powers = _beam_powers(bases.reshape(-1, elements), columns).reshape(batch, -1, elements)

    samples = np.arange(batch)[:, None]
    beams = ranked(powers, codebook.beams)
    rotations = ranked(np.take_along_axis(powers, beams, axis=2).sum(axis=2), effort.rotations)
    beams = np.sort(beams[samples, rotations])

    chosen = bases[rotations[..., None], beams].reshape(batch, -1, elements)
    weights = (chosen.conj() @ columns).reshape(*beams.shape, layers, -1, subbands)
    modes = weights.transpose(0, 1, 3, 4, 2, 5).reshape(*rotations.shape, layers, -1, subbands)
    return Candidates(rotations, beams, np.ascontiguousarray(modes))


def search(
    candidates: Candidates,
    codebook: Codebook,
    powers: Real | None = None,
    effort: Effort = THOROUGH,
) -> Pmi:
    """The PMI whose layers best match the eigenvectors. Those that are zero take no part.

    Args:
        powers: their eigenvalues [batch, subband, layer]. With them the aim is the subspace that
            the layers span, and without them each layer's SGCS.
    """
    size = max(1, BLOCK // (effort.starts * candidates.modes[0].size))
    chosen, coefficients = [], []
    for start in range(0, len(candidates.modes), size):
        block = slice(start, start + size)
        modes = candidates.modes[block]
        samples = np.arange(len(modes))
        finalists, aims = _rough_fits(modes, codebook, effort)
        weights = None if powers is None or codebook.layers == 1 else _weights(powers[block])
        modes = modes[samples[:, None], finalists]
        best, fitted = _fine_fits(modes, aims, weights, codebook, effort)
        chosen.append(finalists[samples, best])
        coefficients.append(fitted)

    winners = np.arange(len(candidates.modes)), np.concatenate(chosen)
    selection = _select(np.concatenate(coefficients), codebook)
    references, amplitudes, phases = _quantise(selection, codebook)
    pmi = Pmi(
        rotation=candidates.rotations[winners],
        beams=candidates.beams[winners],
        window=selection.windows,
        delays=selection.delays,
        strongest=selection.strongest,
        references=references,
        present=selection.kept != 0,
        amplitudes=amplitudes,
        phases=phases,
    )
    _fill_empty_layers(pmi, codebook)
    return pmi


def _beam_powers(beams: Complex, columns: Complex) -> Real:
    """Σ_column |beamᴴ column|², [batch, beam], through the covariance if that is the smaller."""
    elements, count = columns.shape[1:]
    direct = count <= elements
    images = beams @ (columns.conj() if direct else columns.conj() @ columns.mT)
    powers: Real = np.vecdot(images if direct else beams, images).real
    return powers


def _rough_fits(modes: Complex, codebook: Codebook, effort: Effort) -> tuple[Index, Complex]:
    """The best candidates without rounding, [batch, finalist], and their targets."""
    batch, rotations, layers, size, subbands = modes.shape
    # Each start takes its phases from one strong beam, which puts most of that beam at delay 0.
    strong = ranked(np.vecdot(modes, modes).real, effort.starts)
    rows = np.arange(batch * rotations * layers).reshape(batch, rotations, 1, layers) * size
    phases = modes.reshape(-1, 1, subbands)[rows + strong.mT].conj() + TINY
    # Undithered, that beam would be real, and its delays d and −d would tie.
    phases *= dither(subbands, 1).ravel() / np.abs(phases)
    modes = modes[:, :, None].repeat(strong.shape[-1], axis=2)
    aims = modes * phases
    for _ in range(effort.rough_rounds):
        _to_subbands(_select(_to_delays(aims), codebook), aims)
        scores = _aim(modes, aims)

    # The layers share their beams, but each takes its own best start.
    samples = np.arange(batch)[:, None]
    finalists = ranked(scores.max(axis=2).sum(axis=2), effort.finalists)
    starts = first_best(scores[samples, finalists].mT)
    aims = aims[samples[..., None], finalists[..., None], starts, np.arange(layers)]
    # A common delay is free too, and the strongest coefficient must be at delay 0.
    delay = first_best(np.abs(_to_delays(aims)).max(axis=3))
    return finalists, aims * delay_vectors(subbands)[-delay, None]


def _fine_fits(
    modes: Complex, aims: Complex, weights: Real | None, codebook: Codebook, effort: Effort
) -> tuple[Index, Complex]:
    """The best finalist of any round, [batch], and its coefficients [batch, layer, i, delay]."""
    tried, scores = [], []
    for _ in range(effort.fine_rounds):
        tried.append(_to_delays(aims))
        selection = _select(tried[-1], codebook)
        _quantise(selection, codebook)
        _to_subbands(selection, aims)
        scores.append(_aim(modes, aims, weights))
    best = first_best(np.concatenate(scores, axis=1).sum(axis=2))
    return best % modes.shape[1], np.concatenate(tried, axis=1)[np.arange(len(best)), best]


def _weights(powers: Real) -> Real:
    """As `aim_at_span` takes them, [batch, subband, mode]."""
    # A weak layer counts for less, though not in proportion, as the rate is a logarithm.
    shares = powers / (powers.mean(axis=2, keepdims=True) + TINY) + LEAST_SHARE
    roots: Real = np.sqrt(np.sqrt(shares), dtype=np.float32)
    return roots


def _fill_empty_layers(pmi: Pmi, codebook: Codebook) -> None:
    """Give a layer that the channel lacks the one beam that the layers before it use least."""
    for sample, layer in np.argwhere(~pmi.present.any(axis=(2, 3))).tolist():
        earlier = beam_weights(Pmi._make(field[sample, None] for field in pmi), codebook)[0, :layer]
        used = np.abs(orthonormal(earlier.transpose(1, 2, 0))) ** 2
        i = first_best(1 - used.sum(axis=2).mean(axis=0))
        pmi.strongest[sample, layer] = i
        pmi.references[sample, layer, i // codebook.beams] = FULL_REFERENCE
        pmi.present[sample, layer, 0, i] = True
        pmi.amplitudes[sample, layer, 0, i] = FULL_AMPLITUDE


def _to_delays(aims: Complex) -> Complex:
    subbands = aims.shape[-1]
    parts = aims.reshape(len(aims), -1, subbands).view(np.float32) @ _real_dft(subbands)
    return parts.view(np.complex64).reshape(aims.shape)


@lru_cache(maxsize=8)
def _real_dft(size: int) -> Real:
    """The DFT for real and imaginary parts in turn. It beats a complex one, and a short FFT."""
    dft = delay_vectors(size).conj()
    return np.stack([dft, 1j * dft], axis=1).reshape(2 * size, size).view(np.float32)


def _to_subbands(selection: Selection, fits: Complex) -> None:
    vectors = delay_vectors(fits.shape[-1])
    targets.to_subbands(selection.kept, selection.delays, vectors, _flat(fits))


def _select(coefficients: Complex, codebook: Codebook) -> Selection:
    coefficients = _flat(coefficients)
    count, layers, _, subbands = coefficients.shape
    windows = np.empty(count, np.int64)
    delays = np.empty((count, layers, codebook.delays), np.int64)
    profile = np.empty((layers, subbands), np.float32)
    quantiser.select_delays(coefficients, codebook.reach, windows, delays, profile)

    strongest = np.empty((count, layers), np.int64)
    kept = np.empty((count, *codebook.shape), np.complex64)
    limits = codebook.layer_limit, codebook.total_limit
    powers = np.empty(kept[0].size, np.float32)
    quantiser.select_coefficients(coefficients, delays, *limits, strongest, kept, powers)
    return Selection(windows, delays, strongest, kept)


def _quantise(selection: Selection, codebook: Codebook) -> tuple[Index, Index, Index]:
    """Round the coefficients in place, and return k⁽¹⁾, k⁽²⁾ and c."""
    _, _, strongest, kept = selection
    references = np.empty((*strongest.shape, codebook.polarisations), np.int64)
    amplitudes, phases = np.empty((2, *kept.shape), np.int64)
    quantiser.quantise(kept, strongest, codebook.bitmap, references, amplitudes, phases)
    return references, amplitudes, phases


def _aim(modes: Complex, fits: Complex, weights: Real | None = None) -> Real:
    """Turn the fits into the next targets in place, and return their scores [..., layer]."""
    layers, size, subbands = fits.shape[-3:]
    scores = np.empty(fits.shape[:-2], np.float32)
    flat_scores = scores.reshape(-1, layers)
    if weights is None:
        gains = np.empty(subbands, np.complex64)
        targets.aim_at_each(_flat(modes), _flat(fits), flat_scores, gains)
    else:
        weights = weights.repeat(fits.shape[1], axis=0)
        basis, turn = (np.empty((layers, length), np.complex64) for length in (size, layers))
        targets.aim_at_span(_flat(modes), weights, _flat(fits), flat_scores, basis, turn)
    return scores


def _flat(values: Array) -> Array:
    """A view with one axis for the batch and its candidates, as the compiled loops take it."""
    return values.reshape(-1, *values.shape[-3:], copy=False)
