"""The UE's half: from targets to payloads."""

import numpy as np

from semcsi.reports.paths.alignment import ROTATIONS
from semcsi.reports.paths.bitstream import most_paths
from semcsi.reports.paths.coding import Case, Coding, lay_out, working_memory
from semcsi.reports.paths.quantiser import ROUNDING, Rounding
from semcsi.reports.paths.records import PATH, blank, new_stream
from semcsi.reports.paths.search import EFFORT, FITS, PROGRESS, Effort, Work, encode_batch
from semcsi.reports.paths.spectrum import Spectrum, new_spectrum
from semcsi.reports.paths.targets import Targets
from semcsi.reports.paths.waves import SAMPLING, new_signals

DEAR_PATH_BITS, DEAR_BRANCH_BITS = 24, 4  # few paths cost more than this, and this for each branch
SMALL_REPORT, MAX_ZEAL = 256, 4.0  # bits times rank, below which the search tries harder
LARGE_FIT = 2048  # entries of a branch, beyond which a spectrum is too dear to make for each path


def encode(targets: Targets, case: Case, bits: int) -> tuple[list[str], Work]:
    """A string of 0 and 1 for each sample, and the search's state after the last."""
    batch, tones = targets.tones.shape
    work, spectrum = working_memory(_prepare, case, bits, tones, targets.delays.shape[1])
    digits = np.empty((batch, bits), np.uint8)
    encode_batch(work, spectrum, *targets, digits)
    return [row.tobytes().decode() for row in digits + ord("0")], work


def _prepare(case: Case, bits: int, tones: int, delays: int) -> tuple[Work, Spectrum]:
    coding, (columns, rows, _) = lay_out(case), case.sizes
    entries = tones * columns * rows
    work = Work(
        coding,
        _effort(coding, bits, entries),
        _rounding(coding),
        blank(SAMPLING),
        blank(ROTATIONS),
        new_stream(bits, decoding=False),
        blank(PROGRESS),
        new_signals(entries, coding.branches),
        np.zeros((len(FITS), most_paths(coding, bits) + 1), PATH),
    )
    return work, new_spectrum(columns, rows, tones, delays)


def _effort(coding: Coding, bits: int, entries: int) -> Effort:
    """Tuned, like the rounding, for the best quality at equal bits within a bound on the time."""
    effort: Effort = blank(EFFORT)
    channel, branches = coding.channel, coding.branches
    # A small report is quick to try, and gains the most from a lucky rounding.
    zeal = min(max(SMALL_REPORT / (bits if channel else bits * coding.layers), 1.0), MAX_ZEAL)
    effort.first_probe = bits // (DEAR_PATH_BITS + DEAR_BRANCH_BITS * branches)
    effort.far_sweeps = 2
    effort.near_sweeps = int(2.5 + 0.7 * zeal)
    effort.trials = int(1 + 2.3 * zeal)
    effort.polishes = int(2 + 2 * zeal)
    effort.overdrafts = int(zeal / 1.7)
    effort.weakest_path = 1.1
    effort.stale_peak = 0.5 if channel or entries > LARGE_FIT else 1.0
    # In a channel a weak gain may belong to a strong sum, so none is zeroed before it is rounded.
    effort.weak_gain = 0.0 if channel else 0.3
    if channel and branches == 1 and zeal == 1:  # the most paths for its bits, so the slowest
        effort.far_sweeps, effort.near_sweeps, effort.trials, effort.polishes = 1, 2, 2, 2
    return effort


def _rounding(coding: Coding) -> Rounding:
    rounding: Rounding = blank(ROUNDING)
    rounding.least_gain = 0.68
    rounding.least_path = 1.0 if coding.channel else 0.85
    rounding.thrift = 0.1 if coding.channel else 0.24
    return rounding
