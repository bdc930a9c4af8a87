"""Compiled loops that find the Type I PMI with the highest rate, without trying them all."""

import numpy as np

from semcsi.radio.compiled import entry, inlined, kernel
from semcsi.radio.hermitian import mmse_errors
from semcsi.radio.scalars import COMPLEX_ZERO, power, scaled
from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.standard.ties import TOLERANCE

MARGINS = 0.4, 0.27, 0.4, 0.4
"""For each rank: an i1 is listed unless it promises an SNR this share below the best one's."""
MAX_LISTED = 192
"""The margin narrows until no more are listed. Only rich scattering comes near this."""
NARROWING, MAX_NARROWINGS = 0.8, 30
COMEBACK = 0.2
"""An i1 is given up when it trails by more than this share of a subband's rate, times the root of
the number of subbands that are left."""
END = -1
"""Follows the last i1 of a shortlist."""


@entry
def weigh(vectors: Complex, snr: Real, dither: Complex, columns: Complex) -> None:
    """What each element adds to what a mode hears at a noise power of 1: √snr·conj(vector).

    Args:
        vectors: [batch, subband, port, mode], which `dither` [subband, port, 1] multiplies.
        snr: [batch, subband, mode].
        columns: the result [batch, element, 2, mode, polarisation, subband]: the values, and j
            times them. With both, a product with a beam is one of real matrices, which is faster.
    """
    batch, elements, _, modes, polarisations, subbands = columns.shape
    for sample in range(batch):
        for subband in range(subbands):
            for mode in range(modes):
                amplitude = np.sqrt(snr[sample, subband, mode])
                for polarisation in range(polarisations):
                    for element in range(elements):
                        port = polarisation * elements + element
                        value = vectors[sample, subband, port, mode] * dither[subband, port, 0]
                        value = scaled(value.conjugate(), amplitude)
                        turned = complex(-value.imag, value.real)
                        columns[sample, element, 0, mode, polarisation, subband] = value
                        columns[sample, element, 1, mode, polarisation, subband] = turned


@entry
def shortlist(
    beams: Complex, images: Complex, layer_beams: Index, listed: Index, levels: Real, promises: Real
) -> None:
    """The most promising i1, by the wideband covariance R of a polarisation. The best comes first.

    The promise is a guess at exp(rate): Π_layer (1 + p)·(1 − ρ²), where p is the SNR of the layer's
    beam, and ρ the correlation of what the UE hears from the two beams.

    Two layers on one beam have only their polarisations to tell them apart, which R does not show.
    So they are listed as if ρ were 0, but set no standard for the others.

    Args:
        images: beams @ R, [batch, beam, element].
        layer_beams: [i1, layer].
        listed: the result [batch, 1 + i1].
        levels, promises: float64 [beam] and [i1] to work in.
    """
    layers = layer_beams.shape[1]
    for sample in range(len(images)):
        for beam in range(len(beams)):
            levels[beam] = 1 + _inner(beams[beam], images[sample, beam]).real
        best, most = 0, 1.0
        for i1 in range(len(layer_beams)):
            one, other = layer_beams[i1, 0], layer_beams[i1, min(1, layers - 1)]
            twice = layers > 1 and one == other
            cross = 0 if one == other else power(_inner(beams[one], images[sample, other]))
            apart = 1 - cross / (levels[one] * levels[other])
            promises[i1] = 1
            for layer in range(layers):
                promises[i1] *= levels[layer_beams[i1, layer]] * apart
            if promises[i1] * (1 - TOLERANCE) > most and not twice:
                best, most = i1, promises[i1]

        level, margin = most ** (1 / layers), MARGINS[layers - 1]
        for _ in range(MAX_NARROWINGS):
            least = (level - margin * abs(level - 1)) ** layers
            listed[sample, 0], count = best, 1
            for i1 in range(len(layer_beams)):
                if promises[i1] >= least and i1 != best:
                    listed[sample, count] = i1
                    count += 1
            if count <= MAX_LISTED:
                break
            margin *= NARROWING
        listed[sample, count] = END


@kernel
def _inner(left: Complex, right: Complex) -> complex:
    total: complex = COMPLEX_ZERO
    for element in range(len(left)):
        total += left[element].conjugate() * right[element]
    return total


@entry
def race(
    columns: Real,
    beams: Real,
    layer_beams: Index,
    cophases: Complex,
    listed: Index,
    order: Index,
    pmis: Index,
    work: tuple[Complex, Complex, Real, Real, Complex, Real, Index],
) -> None:
    """Of the listed i1, the one with the highest rate for an MMSE receiver, and its best i2.

    Args:
        columns: from `weigh`, as float32 [batch, 2 · element, 2 · column].
        beams: [beam, element], with real and imaginary parts in turn.
        cophases: φ, [i2, layer].
        order: the subbands, in the order in which their rates are added up.
        pmis: the result [batch, 1 + subband]: i1, and then each i2.
        work: complex64 [2, column]; the four arguments of `mmse_errors` for [1, i2, mode, layer];
            float64 [2, subband]; and int64 [subband].
    """
    responses, gains, noise, errors, matrix, sums, i2 = work
    leaders_sums, own_sums = sums[0], sums[1]
    for sample in range(len(listed)):
        for place in range(listed.shape[1]):
            i1 = listed[sample, place]
            if i1 == END:
                break
            for layer in range(min(2, layer_beams.shape[1])):
                _respond(beams[layer_beams[i1, layer]], columns[sample], responses[layer])
            total = 0.0
            for step in range(len(order)):
                _layer_gains(responses, order[step], cophases, gains[0])
                mmse_errors(gains, noise, errors, matrix)
                i2[order[step]], rate = _best_cophase(errors[0])
                total = own_sums[step] = total + rate
                hope = COMEBACK * np.sqrt(len(order) - 1 - step) / len(order) + TOLERANCE
                if place and total + hope * leaders_sums[-1] < leaders_sums[step]:
                    break
            else:
                if not place or i1 < pmis[sample, 0] or total * (1 - TOLERANCE) > leaders_sums[-1]:
                    pmis[sample, 0] = i1
                    for step in range(len(order)):
                        leaders_sums[step], pmis[sample, 1 + step] = own_sums[step], i2[step]


@inlined
def _respond(beam: Real, columns: Real, responses: Complex) -> None:
    """responses = beam @ columns."""
    parts = responses.view(np.float32)
    for column in range(len(parts)):
        parts[column] = 0
    for element in range(len(beam) // 2):
        real, imag = beam[2 * element], beam[2 * element + 1]
        plain, turned = columns[2 * element], columns[2 * element + 1]
        for column in range(len(parts)):
            parts[column] += real * plain[column] + imag * turned[column]


@inlined
def _layer_gains(responses: Complex, subband: int, cophases: Complex, gains: Complex) -> None:
    """What each mode hears of each layer, [i2, mode, layer]. The layers alternate two beams."""
    choices, modes, layers = gains.shape
    subbands = responses.shape[1] // (2 * modes)
    for layer in range(layers):
        for mode in range(modes):
            first = responses[layer % 2, 2 * mode * subbands + subband]
            second = responses[layer % 2, (2 * mode + 1) * subbands + subband]
            for i2 in range(choices):
                gains[i2, mode, layer] = first + cophases[i2, layer] * second


@inlined
def _best_cophase(errors: Real) -> tuple[int, float]:
    """The i2 with the highest −Σ_layer ln(error) for errors [i2, layer], and that rate."""
    best, least = 0, np.inf
    for i2 in range(len(errors)):
        product = 1.0
        for layer in range(errors.shape[1]):
            product *= errors[i2, layer]
        if product < least * (1 - TOLERANCE):
            best, least = i2, product
    return best, -np.log(least)
