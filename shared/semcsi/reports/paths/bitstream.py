"""The bit format: a list of paths, strongest first. The same code writes and reads it.

Each path has its amplitudes, its coordinates, and its gains' phases. The quantiser's step is not
sent, and for precoders nor are the first path's delay and each layer's first phase. Bits that are
too few for another path come last, and each moves a gain.

A channel's paths, after the first, come in runs that share a peak and are sorted by delay. Any
order would give the same channel, so fixing one saves log₂ n! bits on a run of n.
"""

from semcsi.radio.compiled import inlined, kernel
from semcsi.radio.types import Array
from semcsi.reports.paths.amplitudes import code_choice, code_number, code_rings
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.combining import PAIRINGS, pairings
from semcsi.reports.paths.contexts import (
    peak,
    peak_rows,
    phase_shift_rows,
    run_rows,
    weight_context,
)
from semcsi.reports.paths.coordinates import code_coordinates, code_first_coordinates, count_cells
from semcsi.reports.paths.formats import DELAY, PHASE_SHIFTS, PHASES_PER_RING
from semcsi.reports.paths.rangecoder import (
    begin,
    code_more,
    code_uniform,
    overdraw,
    whole_bits_left,
)
from semcsi.reports.paths.records import Path, Stream

MAX_SPARE_BITS = 24
BITS_PER_CHANNEL_PATH = 4  # bounds the paths of a short payload, and so the work of reading it


@kernel
def most_paths(coding: Coding, bits: int) -> int:
    if coding.channel:
        return min(coding.max_paths, bits // BITS_PER_CHANNEL_PATH)
    return coding.max_paths


@kernel
def code_paths(stream: Stream, coding: Coding, paths: Array, count: int) -> int:
    """Write `count` paths and return how many of them fit, or read paths and return how many.

    It sets `stream.spare_bits`, and leaves those bits for the caller to code.
    """
    begin(stream)
    stream.choice_count = stream.spare_bits = 0
    layers_used = 0  # a bit for each layer whose phase is settled
    if coding.channel:
        layers_used = (1 << coding.layers) - 1
        _code_combining(stream, coding)
    most = most_paths(coding, stream.bits)
    top = coding.max_ring
    fitting = run = 0
    for k in range(most):
        earliest = paths[k - 1].centre[DELAY] if run else 0
        if not run:
            limit = top - 1 if coding.channel and k > 1 else top
            if k and not _code_more_paths(stream, coding, limit > 0, k < count):
                break
            rows = peak_rows(stream, coding, paths, k, layers_used)
            top = code_number(stream, coding, rows, (1, limit), peak(paths[k]))
            run = _code_run(stream, coding, paths[:most], k, count, top)
        path = paths[k]
        code_rings(stream, coding, paths, k, top, layers_used)
        count_cells(coding, path)
        if k:
            path.context = weight_context(coding, paths, k, layers_used)
            code_coordinates(stream, coding, paths, k, earliest, run)
        else:
            code_first_coordinates(stream, coding, path)
        if stream.combining % PAIRINGS:
            _code_phase_shift(stream, coding, paths, k)
        layers_used = _code_phases(stream, coding, path, layers_used)
        fitting += stream.unread >= 0
        run -= 1
    return fitting


@inlined
def _code_combining(stream: Stream, coding: Coding) -> None:
    pairing = code_uniform(stream, stream.combining % PAIRINGS, pairings(coding))
    polarised = code_uniform(stream, stream.combining // PAIRINGS, coding.polarisations)
    stream.combining = pairing + PAIRINGS * polarised


@inlined
def _code_more_paths(stream: Stream, coding: Coding, possible: bool, more: bool) -> bool:
    """Whether a path follows. Where none can, the bits that are left are spare."""
    if not possible or whole_bits_left(stream) < coding.min_path_bits:
        if stream.decoding or not more:
            stream.spare_bits = min(whole_bits_left(stream), MAX_SPARE_BITS)
            return False
        overdraw(stream)
    return code_more(stream, more)


@inlined
def _code_run(stream: Stream, coding: Coding, paths: Array, k: int, count: int, top: int) -> int:
    """How many paths from k on have the peak `top`, and do not send it again."""
    if not (coding.channel and k):
        return 1
    run = 1
    while k + run < count and peak(paths[k + run]) == top:
        run += 1
    return code_number(stream, coding, run_rows(stream, coding, k, top), (1, len(paths) - k), run)


@inlined
def _code_phase_shift(stream: Stream, coding: Coding, paths: Array, k: int) -> None:
    path: Path = paths[k]
    if k:
        rows, nearest = phase_shift_rows(stream, coding, paths, k)
        change = (path.phase_shift - nearest) % PHASE_SHIFTS
        change = code_choice(stream, coding, rows, (0, PHASE_SHIFTS - 1), change)
        path.phase_shift = (nearest + change) % PHASE_SHIFTS
    else:
        path.phase_shift = code_uniform(stream, path.phase_shift, PHASE_SHIFTS)


@inlined
def _code_phases(stream: Stream, coding: Coding, path: Path, layers_used: int) -> int:
    """The first phase on a layer that is not yet used is 0. Returns the layers now used."""
    for branch in range(coding.branches):
        layer = 1 << (branch // coding.polarisations)
        if path.ring[branch]:
            phases = PHASES_PER_RING * path.ring[branch] if layers_used & layer else 1
            path.phase[branch] = code_uniform(stream, path.phase[branch] + 0, phases)
            layers_used |= layer
    return layers_used
