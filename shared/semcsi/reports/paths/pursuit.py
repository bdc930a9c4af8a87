"""Newtonised orthogonal matching pursuit (Mamandipoor, Ramasamy and Madhow, 2016).

Each new path starts at the residual's strongest place on a grid. Then every path in turn takes a
Newton step on its place, and its gains are fitted again. A path has one place and a gain on each
slot; a gain that would not be worth its bits is zero.
"""

import math

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.model import Model, Path
from semcsi.reports.paths.waves import add_wave, correlate, make_wave, power, slopes


@kernel
def shift(model: Model, signals: Array, path: Path, sign: float) -> None:
    """Add the path, whose wave was the last made, to the residual, or with −1 take it out."""
    for slot in range(model.slots):
        if path.gain[slot] != 0:
            add_wave(signals, slot, sign * path.gain[slot])


@kernel
def measure(model: Model, signals: Array, path: Path) -> float:
    """Fit the gains of a path that is in the residual, and return the largest one's power."""
    make_wave(signals, path)
    share, largest = 1 / (model.sizes[0] * model.sizes[1] * model.sizes[2]), 0.0
    for slot in range(model.slots):
        path.gain[slot] = correlate(signals, slot) * share
        largest = max(largest, power(path.gain[slot]))
    return largest


@kernel
def release(model: Model, signals: Array, path: Path) -> None:
    """Put a path back into the residual, and take a Newton step on its place.

    The step on an axis is Σ p·Im(conj(path)·residual) / (2π·σ²·Σ|path|²), over positions p of
    variance σ². It is limited to a quarter of a beam or tap.
    """
    make_wave(signals, path)
    x = y = t = 0.0
    energy = 1e-20
    for slot in range(model.slots):
        gain = path.gain[slot] + 0j
        if gain != 0:
            add_wave(signals, slot, gain)
            dx, dy, dt = slopes(signals, slot, gain)
            x, y, t, energy = x + dx, y + dy, t + dt, energy + power(gain)
    energy *= model.sizes[0] * model.sizes[1] * model.sizes[2]
    for axis, slope in enumerate((x, y, t)):
        size = model.sizes[axis]
        if size > 1:
            step = slope / (2 * math.pi * energy * (size * size - 1) / 12)
            path.place[axis] += min(max(step, -0.25 / size), 0.25 / size)


@kernel
def take(model: Model, signals: Array, path: Path, threshold: float) -> float:
    """Fit a path's gains, zero the weak ones, and take it out. Returns the largest one's power."""
    largest = measure(model, signals, path)
    for slot in range(model.slots):
        if power(path.gain[slot]) < min(threshold, 0.99 * largest):
            path.gain[slot] = 0
    shift(model, signals, path, -1.0)
    return largest


@inlined
def refine(model: Model, signals: Array, paths: Array, threshold: float) -> float:
    """One Newton step on each path, the last first. Returns the weakest path's largest power."""
    weakest = math.inf
    for k in range(len(paths) - 1, -1, -1):
        release(model, signals, paths[k])
        weakest = min(weakest, take(model, signals, paths[k], threshold))
    return weakest


@kernel
def triangulate(model: Model, path: Path) -> None:
    """Mix the layers so that the first path's gains [layer, polarisation] are triangular.

    That is the R of their QR decomposition. It leaves the fewest gains to send.
    """
    sides = model.polarisations
    gain, first, last, cross = path.gain, 0.0, 0.0, 0j
    for layer in range(model.rank):
        a, b = gain[layer * sides], gain[layer * sides + sides - 1]
        first, last, cross = first + power(a), last + power(b), cross + a.conjugate() * b
    for slot in range(model.slots):
        gain[slot] = 0
    lead, norm = int(last > first), math.sqrt(max(first, last) + 1e-20)
    gain[lead] = norm
    if sides == 2:
        gain[1 - lead] = (cross.conjugate() if lead else cross) * (1 / norm)
        gain[3 - lead] = math.sqrt(max(min(first, last) - power(gain[1 - lead]), 0.0))
