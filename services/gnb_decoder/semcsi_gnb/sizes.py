"""Which of the gNB's jobs are long, and which are too large. A small request can ask for much."""

from semcsi.api.limits import MAX_REPLY_ENTRIES
from semcsi.errors import TooLargeError
from semcsi.radio.grid import Grid

INLINE_SAMPLES = 16
INLINE_ENTRIES = 2**15  # one sample on all subcarriers


def csi_is_long(grid: Grid, samples: int, subcarriers: str) -> bool:
    """Whether to leave the event loop for this CSI; refuses a reply past the limit."""
    entries = grid.antennas * (grid.subcarriers if subcarriers == "all" else grid.pilots)
    if samples * entries > MAX_REPLY_ENTRIES:
        raise TooLargeError(
            f"the CSI of {samples} samples is too large for one reply; "
            f"ask for at most {MAX_REPLY_ENTRIES // entries} at once"
        )
    return samples * entries > INLINE_ENTRIES
