"""The learned tables, and their file."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Array
from semcsi.reports.paths.formats import AXES, Format

LARGEST_FACTOR = 4095  # within this and a format's `kernel_mass`, the coder's products fit 63 bits
NAMES = "factors", "weights", "kernels"


@dataclass(frozen=True, eq=False)
class Tables:
    """All that is learned for one format."""

    format: Format
    factors: Array
    """[row, symbol]"""
    weights: Array
    """[row, kernel]"""
    kernels: Array
    """[axis, kernel, interval between knots]: the mass in each of its bins."""

    def as_json(self) -> bytes:
        lists = {name: getattr(self, name).tolist() for name in NAMES}
        return json.dumps(lists, separators=(",", ":")).encode() + b"\n"

    @cached_property
    def name(self) -> str:
        """The format's name and a hash of the tables."""
        return f"{self.format.name}-{hashlib.sha256(self.as_json()).hexdigest()[:8]}"


def read_tables(path: Path, format: Format) -> Tables:
    try:
        stored = json.loads(path.read_bytes())
        factors, weights, kernels = (np.array(stored[name], np.int64) for name in NAMES)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(f"{path} holds no tables from `semcsi fit`: {error!r:.80}") from None
    widths, count = np.diff(format.knots), len(format.delay_centres)
    sound = (
        factors.shape == (format.factor_rows, format.classes)
        and weights.shape == (format.weight_rows, count)
        and kernels.shape == (len(AXES), count, len(widths))
        and min(factors.min(), weights.min(), kernels.min()) >= 1
        and max(factors.max(), weights.max()) <= LARGEST_FACTOR
        and (kernels @ widths.astype(float)).max() < 1.5 * format.kernel_mass
    )
    if not sound:
        raise InputError(f"{path} has other tables than `semcsi fit` makes for {format.name}")
    return Tables(format, factors, weights, kernels)


@cache
def shipped_tables(format: Format) -> Tables:
    return read_tables(format.shipped, format)
