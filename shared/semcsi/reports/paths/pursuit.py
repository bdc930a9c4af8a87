"""Newtonised orthogonal matching pursuit (Mamandipoor, Ramasamy and Madhow, 2016).

Each new path starts at a peak of the residual's spectrum. Then every path in turn takes a Newton
step on its coordinates, and its gains are fitted again. A path has a gain on each branch; one that
would not be worth its bits is zero.
"""

import math

from semcsi.radio.compiled import kernel
from semcsi.radio.scalars import power, scaled
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.records import Path
from semcsi.reports.paths.waves import (
    Sampling,
    add_wave,
    add_wave_and_find_slopes,
    correlate,
    make_wave,
)

LONGEST_STEP = 0.25  # of a beam or tap
KEPT_GAIN = 0.99  # of a path's largest power: a gain above this is never zeroed
TINY = 1e-20


@kernel
def add_path(sampling: Sampling, signals: Array, path: Path, sign: float) -> None:
    """Add the path, whose wave was the last made, to the residual, or with −1 take it out."""
    for branch in range(sampling.branches):
        if power(path.gain[branch]):
            add_wave(signals, branch, scaled(path.gain[branch], sign))


@kernel
def measure(sampling: Sampling, signals: Array, path: Path) -> float:
    """Fit the gains of a path that is in the residual, and return the largest one's power."""
    make_wave(signals, path)
    largest = 0.0
    for branch in range(sampling.branches):
        path.gain[branch] = scaled(correlate(signals, branch), 1 / sampling.measured)
        largest = max(largest, power(path.gain[branch]))
    return largest


@kernel
def release(sampling: Sampling, signals: Array, path: Path) -> None:
    """Put a path back into the residual, and take a Newton step on its coordinates.

    The step on an axis is Σ p·Im(conj(path)·residual) / (2π·σ²·Σ|path|²), over positions p of
    variance σ².
    """
    make_wave(signals, path)
    x = y = t = 0.0
    energy = TINY
    for branch in range(sampling.branches):
        gain = path.gain[branch] + 0j
        if power(gain):
            dx, dy, dt = add_wave_and_find_slopes(signals, branch, gain)
            x, y, t, energy = x + dx, y + dy, t + dt, energy + power(gain)
    slopes = x, y, t
    for axis in range(len(slopes)):
        if sampling.variance[axis]:
            step = slopes[axis] / (
                2 * math.pi * sampling.variance[axis] * energy * sampling.measured
            )
            longest = LONGEST_STEP * sampling.reach[axis]
            path.coordinates[axis] += min(max(step, -longest), longest)


@kernel
def take(sampling: Sampling, signals: Array, path: Path, threshold: float) -> float:
    """Fit a path's gains, zero the weak ones, and take it out. Returns the largest one's power."""
    largest = measure(sampling, signals, path)
    for branch in range(sampling.branches):
        if power(path.gain[branch]) < min(threshold, KEPT_GAIN * largest):
            path.gain[branch] = 0
    add_path(sampling, signals, path, -1.0)
    return largest


@kernel
def refine(sampling: Sampling, signals: Array, paths: Array, threshold: float) -> float:
    """One Newton step on each path, the last first. Returns the weakest path's largest power."""
    weakest = math.inf
    for k in range(len(paths) - 1, -1, -1):
        release(sampling, signals, paths[k])
        weakest = min(weakest, take(sampling, signals, paths[k], threshold))
    return weakest


@kernel
def triangulate(coding: Coding, path: Path) -> None:
    """Mix the layers so that the first path's gains [layer, polarisation] are triangular.

    That is the R of their QR decomposition. It leaves the fewest gains to send.
    """
    sides = coding.polarisations
    gain, first, last, cross = path.gain, 0.0, 0.0, 0j
    for layer in range(coding.layers):
        a, b = gain[layer * sides], gain[layer * sides + sides - 1]
        first, last, cross = first + power(a), last + power(b), cross + a.conjugate() * b
    for branch in range(coding.branches):
        gain[branch] = 0
    lead, norm = int(last > first), math.sqrt(max(first, last) + TINY)
    gain[lead] = norm
    if sides == 2:
        gain[1 - lead] = (cross.conjugate() if lead else cross) * (1 / norm)
        gain[3 - lead] = math.sqrt(max(min(first, last) - power(gain[1 - lead]), 0.0))
