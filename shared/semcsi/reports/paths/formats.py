"""The constants of the two bit formats. A change here needs a new name for the format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from semcsi.radio.types import Array

AXES = COLUMN, ROW, DELAY = 0, 1, 2
TURN_BITS = 24
TURN = 1 << TURN_BITS  # one cycle per column, row or tone
MAX_LAYERS = 4  # or UE antennas
MAX_BRANCHES = 2 * MAX_LAYERS  # branch = layer · polarisations + polarisation

# Gains lie on rings, one quantiser step apart. Ring n has 6·n phases, so those are too.
PHASES_PER_RING = 6
# A ring is coded as one of these classes, then evenly within it.
CLASS_STARTS = np.array([0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 64, *2 ** np.arange(7, 13)])
CLASSES = len(CLASS_STARTS) - 1
SPARE_BIT_MOVE = 0.25  # steps by which a spare bit moves a gain
PHASE_SHIFTS = 12  # of a path, from one UE antenna to its neighbour

# A path's coordinates follow a mixture of kernels around earlier paths. A kernel's direction is
# centred on such a neighbour. Its delay is that neighbour's, the first path's, or the last one's.
NEIGHBOUR, FIRST, PREVIOUS = 0, 1, 2
MAX_BINS = 1 << 15  # in one turn; beyond that, a kernel's bins are joined in twos or fours
MASS = 1 << 24  # of one kernel, over one turn
EVEN_SHARE = 128  # one part in so many is spread evenly, so that any cell can be sent


@dataclass(frozen=True)
class Format:
    name: str
    shipped: Path
    """The tables that come with semcsi."""
    budgets: range
    """The bits that a configuration may state."""
    max_paths: int
    max_cells: int
    classes: int
    """How many of the classes of rings it uses, which is also the width of its factors."""
    factor_rows: int
    weight_rows: int
    delay_centres: tuple[int, ...]
    """One for each kernel."""
    bins_per_beam: int
    """Kernels are given in parts of a beam or tap, so that they suit any array and band."""
    positive_knots: tuple[int, ...]
    kernel_mass: int
    """About the sum of a kernel's bins."""

    @property
    def knots(self) -> Array:
        """The offsets in bins between which a kernel's density is constant."""
        return np.array([*(-knot for knot in self.positive_knots[::-1]), 0, *self.positive_knots])

    def bins(self, size: int) -> tuple[int, Array]:
        """How many a turn has on an axis of this size, and in which each of a kernel's lies."""
        joined = ((self.bins_per_beam * size - 1) // MAX_BINS).bit_length()
        count, last = self.bins_per_beam * size >> joined, self.positive_knots[-1]
        return count, (np.arange(-last, last) >> joined) % count


# The rows of `factors` and `weights` come in blocks, which `contexts` lists.
PRECODERS = Format(
    name="paths-1",
    shipped=Path(__file__).with_name("tables.json"),
    budgets=range(16, 1025),
    max_paths=128,
    max_cells=1 << 15,
    classes=14,
    factor_rows=592,
    weight_rows=78,
    delay_centres=(NEIGHBOUR, NEIGHBOUR, NEIGHBOUR, FIRST, FIRST, PREVIOUS),
    bins_per_beam=8,
    positive_knots=(1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128, 256),
    kernel_mass=1 << 20,
)
CHANNEL = Format(
    name="paths-channel-1",
    shipped=Path(__file__).with_name("channel_tables.json"),
    budgets=range(32, 4097),
    max_paths=384,
    max_cells=1 << 22,
    classes=CLASSES,
    factor_rows=988,
    weight_rows=564,
    delay_centres=(NEIGHBOUR,) * 8,
    bins_per_beam=32,
    positive_knots=(1, 2, 4, 6, 9, 12, 16, 24, 32, 48, 64, 96, *(2**n for n in range(7, 15))),
    kernel_mass=1 << 22,
)
MAX_KERNELS = len(CHANNEL.delay_centres)
