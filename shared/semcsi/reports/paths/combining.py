"""Sending a channel's gains as sums and differences of branches.

A path reaches neighbouring UE antennas with nearly one gain, but for a phase shift. With that
shift taken off, their difference is weak, and so takes few bits. A path that is polarised upright
or level does the same on the gNB's two slanted polarisations.

A report's `combining` is pairing + PAIRINGS · (1 if the polarisations are combined). The pairing
has the bits in which the numbers of paired UE antennas differ: 1 pairs antennas 0 and 1, and 2 and
3; 2 pairs 0 and 2, and 1 and 3; 3 does both, for four antennas in a line.
"""

import math

import numpy as np

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.formats import PHASE_SHIFTS

PAIRINGS = 4
SHIFTS = np.exp(2j * np.pi / PHASE_SHIFTS * np.arange(PHASE_SHIFTS))
HALF_ROOT = math.sqrt(0.5)


@kernel
def pairings(coding: Coding) -> int:
    """How many there are to choose from. Three antennas are not paired."""
    return 1 if coding.layers == 3 else coding.layers


@kernel
def differences(coding: Coding, combining: int, branch: int) -> int:
    """How many times over a branch is a difference of UE antennas, and not their sum."""
    paired = branch // coding.polarisations & combining % PAIRINGS
    return (paired & 1) + (paired >> 1)


@kernel
def partner(coding: Coding, combining: int, branch: int) -> int:
    """The sum that a difference belongs to."""
    paired = branch // coding.polarisations & combining % PAIRINGS
    return branch - paired * coding.polarisations


@kernel
def combine(coding: Coding, combining: int, phase_shift: int, gains: Array) -> None:
    """Turn a path's gains into those that are sent, in place. It keeps their total power."""
    _shift(coding, combining, -phase_shift, gains)
    _butterflies(coding, combining, gains)


@kernel
def separate(coding: Coding, combining: int, phase_shift: int, gains: Array) -> None:
    """The inverse of `combine`."""
    _butterflies(coding, combining, gains)
    _shift(coding, combining, phase_shift, gains)


@kernel
def _shift(coding: Coding, combining: int, phase_shift: int, gains: Array) -> None:
    pairing = combining % PAIRINGS
    for branch in range(coding.branches if pairing else 0):
        position = (branch >> (coding.polarisations - 1) & pairing) >> (pairing == 2)
        gains[branch] *= SHIFTS[position * phase_shift % PHASE_SHIFTS]


@kernel
def _butterflies(coding: Coding, combining: int, gains: Array) -> None:
    """(a, b) ← (a + b, a − b) / √2, for the branches whose numbers differ in each paired bit."""
    paired = combining % PAIRINGS * coding.polarisations + combining // PAIRINGS
    while paired:
        bit = paired & -paired
        paired -= bit
        for branch in range(coding.branches):
            if branch & bit:
                a, b = gains[branch - bit], gains[branch]
                gains[branch - bit], gains[branch] = (a + b) * HALF_ROOT, (a - b) * HALF_ROOT
