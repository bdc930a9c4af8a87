"""Adding up paths, and making a precoder's layers orthonormal."""

import math
from typing import NamedTuple

import numpy as np

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.scalars import power, scaled
from semcsi.radio.types import Complex, Real
from semcsi.reports.paths.alignment import jacobi_rotation
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.formats import AXES, COLUMN, DELAY, MAX_LAYERS, ROW

TRACE = 1e-3  # steps
TIE = 1e-6  # steps: gains that differ by less are equal
# Rounded gains are often equal. Each layer is made this much weaker than the last, which keeps the
# singular values apart, so that the singular vectors are the same on any processor.
SLOPE = 1 / 61
ORTHOGONAL = 1e-20  # a squared cosine
MAX_SWEEPS = 12  # four layers take about five
TINY = 1e-300


class Room(NamedTuple):
    """Working memory. The waves are the paths, and for precoders a trace for each layer."""

    coordinates: Real  # [wave, axis]
    gains: Complex  # [wave, branch]
    beams: Complex  # [wave, layer, port]: each at the middle of the band
    phasors: Complex  # [wave, (at this tone, from one tone to the next)]
    sums: Complex  # [layer, port], and one more entry that follows the layers' mixing


def new_room(coding: Coding, paths: int) -> Room:
    columns, rows, _ = coding.sizes.tolist()
    waves, ports = paths + MAX_LAYERS, coding.polarisations * columns * rows
    return Room(
        np.empty((waves, len(AXES))),
        np.empty((waves, coding.branches), complex),
        np.empty((waves, coding.layers, ports), complex),
        np.empty((waves, 2), complex),
        np.empty((coding.layers, ports + 1), complex),
    )


@inlined
def add_traces(coding: Coding, room: Room, count: int) -> int:
    """List a faint wave for each layer after the `count` paths. Returns the number of waves.

    A layer may have no path, or repeat another. So each gets a trace of the first path's beam on
    another polarisation, or of a beam beside it, and takes that where it has nothing better.
    """
    sides, columns, rows = coding.polarisations, coding.sizes[COLUMN], coding.sizes[ROW]
    first = last = 0.0  # the first path's largest gain on each polarisation
    for layer in range(coding.layers):
        first = max(first, math.sqrt(power(room.gains[0, layer * sides])))
        last = max(last, math.sqrt(power(room.gains[0, layer * sides + sides - 1])))
    stronger = last > first + TIE
    for layer in range(coding.layers):
        wave, beam = count + layer, layer // sides
        room.coordinates[wave, COLUMN] = room.coordinates[0, COLUMN] + beam % columns / columns
        room.coordinates[wave, ROW] = room.coordinates[0, ROW] + beam // columns / rows
        room.coordinates[wave, DELAY] = 0
        for branch in range(coding.branches):
            room.gains[wave, branch] = TRACE * (
                branch == layer * sides + (layer + stronger) % sides
            )
    return count + coding.layers


@inlined
def add_up(coding: Coding, room: Room, waves: int, result: Complex) -> None:
    """Fill [tone, port, layer]."""
    tones, ports, layers = result.shape
    beams, phasors, sums = room.beams, room.phasors, room.sums
    for wave in range(waves):
        _make_beam(coding, room.coordinates[wave], room.gains[wave], beams[wave])
        phasors[wave, 0], phasors[wave, 1] = _ramp(room.coordinates[wave, DELAY], tones)
    for tone in range(tones):
        _sum_waves(beams[:waves], phasors, sums)
        if coding.subspace:
            _to_singular_vectors(sums)
        if not coding.channel:
            _gram_schmidt(sums)
        for port in range(ports):
            for layer in range(layers):
                result[tone, port, layer] = sums[layer, port]


@kernel
def _ramp(cycles: float, size: int) -> tuple[complex, complex]:
    """The first of `size` phasors that are centred on phase 0, and the ratio of neighbours."""
    angle = 2 * math.pi * cycles
    start = -angle * (size - 1) / 2
    return complex(math.cos(start), math.sin(start)), complex(math.cos(angle), math.sin(angle))


@inlined
def _make_beam(coding: Coding, coordinates: Real, gains: Complex, beam: Complex) -> None:
    sides, columns, rows = coding.polarisations, coding.sizes[COLUMN], coding.sizes[ROW]
    of_column, across = _ramp(coordinates[COLUMN], columns)
    first_row, upward = _ramp(coordinates[ROW], rows)
    for column in range(columns):
        phasor = of_column * first_row
        for row in range(rows):
            for layer in range(coding.layers):
                for side in range(sides):
                    port = (side * columns + column) * rows + row
                    beam[layer, port] = gains[layer * sides + side] * phasor
            phasor *= upward
        of_column *= across


@kernel
def _sum_waves(beams: Complex, phasors: Complex, sums: Complex) -> None:
    """At one tone. It moves the phasors on to the next."""
    waves, layers, ports = beams.shape
    for layer in range(layers):
        total = sums[layer]
        for port in range(ports):
            total[port] = 0
        for wave in range(waves):
            phasor, beam = phasors[wave, 0], beams[wave, layer]
            for port in range(ports):
                total[port] += phasor * beam[port]
    for wave in range(waves):
        phasors[wave, 0] *= phasors[wave, 1]


@kernel
def _inner(a: Complex, b: Complex) -> complex:
    """aᴴ b over the ports, which leaves out the last entry."""
    real = imag = 0.0
    for port in range(len(a) - 1):
        real += a[port].real * b[port].real + a[port].imag * b[port].imag
        imag += a[port].real * b[port].imag - a[port].imag * b[port].real
    return complex(real, imag)


@kernel
def _to_singular_vectors(sums: Complex) -> None:
    """Make the layers W orthogonal and strongest first, by one-sided Jacobi rotations V.

    The phase of column i of W·V is then set so that Σ_l V[l, i]·exp(−j·l) is positive.
    """
    layers, entries = sums.shape
    for layer in range(layers):
        for port in range(entries - 1):
            sums[layer, port] = scaled(sums[layer, port], 1 - SLOPE * layer)
        sums[layer, -1] = complex(math.cos(layer), -math.sin(layer))
    for _ in range(MAX_SWEEPS):
        settled = True
        for later in range(layers):
            for earlier in range(later):
                settled &= _rotate(sums[earlier], sums[later])
        if settled or layers == 2:
            break
    for layer in range(layers):
        phase = sums[layer, -1].conjugate()
        for port in range(entries - 1):
            sums[layer, port] *= phase


@kernel
def _rotate(a: Complex, b: Complex) -> bool:
    """Make two layers orthogonal, with the stronger first. Returns whether they were already."""
    first, second, cross = _inner(a, a).real, _inner(b, b).real, _inner(a, b)
    if first >= second and power(cross) <= ORTHOGONAL * first * second:
        return True
    cosine, tangent = jacobi_rotation(second - first, cross)
    for index in range(len(a)):
        x = scaled(a[index] - tangent.conjugate() * b[index], cosine)
        y = scaled(tangent * a[index] + b[index], cosine)
        a[index], b[index] = (y, x) if second >= first else (x, y)
    return False


@kernel
def _gram_schmidt(sums: Complex) -> None:
    """In double precision, since a layer may be no more than its trace."""
    for layer in range(len(sums)):
        vector = sums[layer]
        for earlier in range(layer):
            along = _inner(sums[earlier], vector)
            for port in range(len(vector) - 1):
                vector[port] -= along * sums[earlier, port]
        scale = 1 / math.sqrt(_inner(vector, vector).real + TINY)
        for port in range(len(vector) - 1):
            vector[port] = scaled(vector[port], scale)
