"""Array aliases. Docstrings give the axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Complex = NDArray[np.complexfloating[Any, Any]]
Real = NDArray[np.floating[Any]]
Index = NDArray[np.integer[Any]]


def as_pairs(values: Complex) -> Real:
    """Complex [...] as float32 [..., 2], the form that the ONNX graphs take."""
    return np.ascontiguousarray(values, np.complex64)[..., None].view(np.float32)


def from_pairs(pairs: Real) -> Complex:
    """Real [..., 2] as complex64 [...]."""
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]
