"""The UE's half: from targets to payloads."""

import numpy as np

from semcsi.reports.paths.alignment import ROTATIONS
from semcsi.reports.paths.bitstream import most_paths
from semcsi.reports.paths.coding import Coding
from semcsi.reports.paths.quantiser import ROUNDING, Rounding
from semcsi.reports.paths.records import PATH, blank, new_stream
from semcsi.reports.paths.search import EFFORT, PROGRESS, Effort, Work, encode_batch
from semcsi.reports.paths.spectrum import new_spectrum
from semcsi.reports.paths.targets import Targets
from semcsi.reports.paths.waves import BEST, SAMPLING, new_signals

DEAR_PATH_BITS, DEAR_BRANCH_BITS = 24, 4  # few paths cost more than this, and this for each branch
SMALL_REPORT, MAX_ZEAL = 256, 4.0  # bits times rank, below which the search tries harder
TUNE = {}


def encode(targets: Targets, coding: Coding, bits: int) -> tuple[list[str], Work]:
    """A string of 0 and 1 for each sample, and the search's state after the last."""
    batch, tones, branches, elements = targets.given.shape
    columns, rows, _ = coding.sizes.tolist()
    effort, rounding = _settings(coding, bits)
    work = Work(
        coding,
        effort,
        rounding,
        blank(SAMPLING),
        blank(ROTATIONS),
        new_stream(bits, decoding=False),
        blank(PROGRESS),
        new_signals(tones * elements, branches),
        np.zeros((BEST + 1, most_paths(coding, bits) + 1), PATH),
    )
    spectrum = new_spectrum(columns, rows, tones, targets.delays.shape[1])
    digits = np.empty((batch, bits), np.uint8)
    encode_batch(work, spectrum, *targets, digits)
    return [row.tobytes().decode() for row in digits + ord("0")], work


def _settings(coding: Coding, bits: int) -> tuple[Effort, Rounding]:
    """Each was tuned for the best quality at equal bits, within a bound on the time."""
    effort: Effort = blank(EFFORT)
    rounding: Rounding = blank(ROUNDING)
    # A small report is quick to try, and gains the most from a lucky rounding.
    zeal = min(max(SMALL_REPORT / (bits * coding.layers), 1.0), MAX_ZEAL)
    effort.first_probe = bits // (DEAR_PATH_BITS + DEAR_BRANCH_BITS * coding.branches)
    effort.far_sweeps, effort.near_sweeps = 2, int(2.5 + 0.7 * zeal)
    effort.trials, effort.polishes = int(1 + 2.3 * zeal), int(2 + 2 * zeal)
    effort.overdrafts = int(zeal / 1.7)
    effort.weakest_path, effort.weak_gain, effort.stale_peak = 1.1, 0.3, 1.0
    rounding.least_gain, rounding.least_path, rounding.thrift = 0.68, 0.85, 0.24
    if coding.channel:
        effort.weak_gain, effort.stale_peak = 0.0, 0.5
    for name, value in TUNE.items():
        setattr(effort if name in EFFORT.names else rounding, name, value)
    return effort, rounding
