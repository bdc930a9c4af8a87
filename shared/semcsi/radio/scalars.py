"""Arithmetic for the compiled loops that stays in single precision."""

from typing import Any

import numpy as np

from semcsi.radio.compiled import kernel

# numba would widen a sum that began with one of Python's numbers.
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)
COMPLEX_ZERO: Any = np.complex64(0)
TINY: Any = np.float32(1e-12)
"""Keeps zeros out of divisions and logarithms; a layer's power is about 1."""


@kernel
def power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@kernel
def scaled(value: complex, factor: float) -> complex:
    """numba would make the factor complex first."""
    return complex(value.real * factor, value.imag * factor)
