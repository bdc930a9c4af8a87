"""The records that compiled code works on. Each is a NumPy struct with a protocol's fields."""

from typing import Annotated, Any, Protocol, get_args

import numpy as np

from semcsi.radio.compiled import record_type
from semcsi.radio.types import Array
from semcsi.reports.paths.formats import AXES, CHANNEL, MAX_BRANCHES, MAX_KERNELS

MAX_BITS = CHANNEL.budgets[-1]
MAX_PATHS = CHANNEL.max_paths
MAX_CHOICES = MAX_PATHS * (MAX_BRANCHES + 3) + 1  # rings, lead, run and phase shift; first delay


def struct(protocol: type[Any]) -> np.dtype[Any]:
    """The dtype of a protocol with fields of `int`, `float` and `Annotated[type, dtype, size]`."""
    fields = protocol.__annotations__.items()
    return record_type(*((name, *(get_args(kind)[1:] or [kind])) for name, kind in fields))


def blank(dtype: np.dtype[Any]) -> Any:
    """One record of zeros."""
    return np.zeros(1, dtype)[0]


class Path(Protocol):
    """One plane wave."""

    # As the UE fits it.
    coordinates: Annotated[Array, np.float32, len(AXES)]
    gain: Annotated[Array, np.complex64, MAX_BRANCHES]
    key: float  # to sort by
    # As it is sent.
    ring: Annotated[Array, np.int32, MAX_BRANCHES]
    phase: Annotated[Array, np.int32, MAX_BRANCHES]  # in turns / the ring's number of phases
    cell: Annotated[Array, np.int64, len(AXES)]  # the coordinates, in turns / `cells`
    phase_shift: int  # between paired UE antennas, in turns / PHASE_SHIFTS
    # What follows from that.
    cells: Annotated[Array, np.int64, len(AXES)]
    centre: Annotated[Array, np.int64, len(AXES)]  # in turns / TURN; delays from the first path's
    lead: int  # the first branch that has the path's largest ring
    context: int  # for the weights of the kernels that its coordinates are coded with


class Choice(Protocol):
    """A symbol as it was coded, which is what the factors are fitted to."""

    rows: Annotated[Array, np.int16, 3]
    low: Annotated[int, np.int16]
    high: Annotated[int, np.int16]
    made: Annotated[int, np.int16]


PATH, CHOICE = struct(Path), struct(Choice)


class Stream(Protocol):
    """A payload, the range coder's state, and what the payload holds beside its paths."""

    bits: int
    decoding: int
    digits: Annotated[Array, np.int64, MAX_BITS + 1]  # digit i weighs 2ⁱ; the last takes a carry
    range: int
    unread: int  # the bits below those of `range`; negative once the budget is overdrawn
    offset: int  # of the payload's number within the range, when decoding

    combining: int  # see the module of that name
    spare_bits: int  # how many follow the paths
    spare: int  # those bits, as a number

    # Room for coding coordinates, [path, kernel].
    weights: Annotated[Array, np.int64, (MAX_PATHS, MAX_KERNELS)]
    below: Annotated[Array, np.int64, (2, MAX_PATHS, MAX_KERNELS)]
    choices: Annotated[Array, CHOICE, MAX_CHOICES]
    choice_count: int


STREAM = struct(Stream)


def new_stream(bits: int, decoding: bool) -> Stream:
    stream: Stream = np.empty(1, STREAM)[0]  # the coder clears what it uses, which is little
    stream.bits, stream.decoding, stream.combining, stream.spare = bits, decoding, 0, 0
    return stream
