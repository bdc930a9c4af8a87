"""Gets the schemes ready before a service listens, and makes the report that /docs shows."""

import subprocess
import sys
from collections.abc import Sequence
from functools import cache

import numpy as np

from semcsi.radio import compiled
from semcsi.radio.types import Complex
from semcsi.reports.config import ReportConfig
from semcsi.reports.gnb import csi, precoders
from semcsi.reports.message import Report
from semcsi.reports.registry import BUILT_IN
from semcsi.reports.scheme import load_scheme
from semcsi.reports.ue import report

CONFIG = ReportConfig(columns=2, rows=1, layout="3gpp", tones=8, subband=2, bits=64, rank=2)


def warm_up_reports(schemes: Sequence[str]) -> tuple[Complex, Report]:
    """Load the user's `schemes`, each FILE.py:Class, and run the built-in ones.

    Returns:
        A small channel [rx, port, tone], and its report.
    """
    for target in schemes:
        load_scheme(target)
    compiled.on_miss = _compile_in_another_process
    try:
        return _run_built_in_schemes()
    finally:
        compiled.on_miss = compiled.announce


@cache
def _compile_in_another_process() -> None:
    """Fill numba's cache. A process that has compiled holds 80 MB more for good."""
    subprocess.run([sys.executable, "-P", "-m", __name__], check=False)


def _run_built_in_schemes() -> tuple[Complex, Report]:
    real, imag = np.random.default_rng(0).normal(size=(2, 2, CONFIG.ports, CONFIG.tones)).round(2)
    channel = (real + 1j * imag).astype(np.complex64)
    for scheme in BUILT_IN:
        config = CONFIG.replace(scheme=scheme, combination=1, rank="auto")
        precoders(report(channel, config, noise_power=0.1))
    whole = report(channel, CONFIG.replace(objective="channel", rank="auto"), noise_power=0.1)
    precoders(whole)
    csi(whole)
    history = np.stack([channel, 1j * channel + 0.1 * channel[::-1]])
    moving, interference = CONFIG.replace(history=2, ahead=1), np.eye(2, dtype=complex)[None]
    report(history, moving, noise_power=0.1, estimate_noise=0.01, interference=interference)
    return channel, report(channel, CONFIG)


if __name__ == "__main__":
    _run_built_in_schemes()
