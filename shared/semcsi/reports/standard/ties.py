"""Choices that rounding does not decide, so that every BLAS library gives the same PMI.

Simple channels, such as one plane wave, make many PMIs equally good.
"""

from functools import lru_cache

import numpy as np

from semcsi.radio.types import Complex, Index, Real

TOLERANCE = 1e-5
"""The share of the best score within which two scores tie. float32 rounds to about 1e-7."""
DITHER = 1e-3
"""The relative error that `dither` gives an eigenvector. It costs 1e-6 of SGCS."""


def first_best(scores: Real) -> Index:
    """The first of those that tie for the highest score, along the last axis."""
    first: Index = (scores >= scores.max(axis=-1, keepdims=True) * (1 - TOLERANCE)).argmax(axis=-1)
    return first


def ranked(scores: Real, count: int) -> Index:
    """The `count` highest along a short last axis, best first; of two that tie, the earlier."""
    handicap = scores.max(axis=-1, keepdims=True) * TOLERANCE * np.arange(scores.shape[-1])
    order: Index = (handicap - scores).argsort(axis=-1, kind="stable")
    return order[..., :count]


@lru_cache(maxsize=16)
def dither(subbands: int, ports: int) -> Complex:
    """Fixed factors near 1, [subband, port, 1], that take away a channel's symmetries."""
    phases = np.arange(subbands * ports).reshape(subbands, ports, 1) ** 2  # radians, so irregular
    factors: Complex = (1 + DITHER * np.exp(1j * phases)).astype(np.complex64)
    return factors
