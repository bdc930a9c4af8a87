"""The bit format: a list of paths, strongest first. The same code writes and reads it.

Each path has its amplitudes, its place, and its gains' phases. What does not change a precoder is
not sent: the step, the first path's delay, and each layer's first phase. Bits that are too few for
another path come last, and each nudges a gain.
"""

from semcsi.radio.compiled import kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.amplitudes import code_rings
from semcsi.reports.paths.model import DELAY, MAX_PATHS, PHASES_PER_RING, TURN, Model
from semcsi.reports.paths.places import code_place, count_cells
from semcsi.reports.paths.rangecoder import (
    begin,
    code_more,
    code_uniform,
    overdraw,
    whole_bits_left,
)
from semcsi.reports.paths.stream import Stream


@kernel
def code_paths(stream: Stream, model: Model, paths: Array, count: int) -> int:
    """Write `count` paths and return how many of them fit, or read paths and return how many.

    It leaves the number of spare bits in `stream.nudges`, for the caller to code.
    """
    begin(stream)
    used = fitting = stream.chosen = stream.nudges = 0
    for k in range(MAX_PATHS):
        if k and whole_bits_left(stream) < model.spare:
            if stream.decoding or k >= count:
                stream.nudges = whole_bits_left(stream)
                break
            overdraw(stream)
        if k and not code_more(stream, k < count):
            break
        path = paths[k]
        code_rings(stream, model, paths, k, used)
        count_cells(model, path)
        if k:
            code_place(stream, model, paths, k, stream.mix)
        else:
            path.cells[DELAY] = 1
            for axis in range(3):
                path.cell[axis] = code_uniform(stream, path.cell[axis], path.cells[axis])
                path.spot[axis] = path.cell[axis] * TURN // path.cells[axis]
        for slot in range(model.slots):
            ring, layer = path.ring[slot], 1 << (slot // model.polarisations)
            if ring:
                phases = PHASES_PER_RING * ring if used & layer else 1
                path.phase[slot] = code_uniform(stream, path.phase[slot], phases)
                used |= layer
        fitting += stream.unread >= 0
    return fitting
