"""Sionna has one random state for the whole process. This lends it to one drop at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sionna.phy

LOCK = threading.Lock()
"""For any call that draws from that state, even if the draws are not used."""


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Within it, what Sionna draws depends on `rng` alone, also where drops run on threads."""
    with LOCK:
        sionna.phy.config.seed = int(rng.integers(2**62))
        yield
