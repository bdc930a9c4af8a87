"""The built-in MIMO sample: impulse responses of TR 38.843's UMa set-up, drawn with Sionna."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from semcsi.data.atomic import replacing
from semcsi.data.mimo import BLOCK, Band, MimoChannels
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Real, as_pairs, from_pairs

SAMPLE_FILE = Path(__file__).with_name("uma_sample.npz")
PANEL = Panel(8, 2, 2)
ROUNDING_DB = -37.0
"""The most power that rounding adds, against the channel's."""


def load_uma_sample(band: Band | None = None) -> MimoChannels:
    """Still users with four antennas under 8 × 2 dual-polarised ports at 4 GHz, on any band."""
    band = band or Band()
    with np.load(SAMPLE_FILE) as stored:
        levels, steps, delays_s = stored["levels"], stored["steps"], stored["delays_s"]

    def blocks() -> Iterator[Complex]:
        for start in range(0, len(levels), BLOCK):
            users = slice(start, start + BLOCK)
            taps = from_pairs(levels[users]) * steps[users, :, None, None]
            yield from band.responses(np.moveaxis(taps, 1, -1), delays_s[users])

    return MimoChannels(
        name="built-in sample (UMa)",
        panel=PANEL,
        users=len(levels),
        receivers=levels.shape[2],
        tones=band.tones,
        blocks=blocks,
    )


def save_uma_sample(taps: Complex, delays_s: Real) -> None:
    """Round taps [user, rx, port, tap] to bytes, so that weak taps take little room."""
    pairs = as_pairs(np.moveaxis(taps, -1, 1))
    power = (pairs**2).mean(axis=(2, 3, 4))
    # Rounding to a step Δ adds a power of Δ²/12 to each tap. The strongest taps need a wider step.
    step = np.sqrt(12 * 10 ** (ROUNDING_DB / 10) * power.mean(axis=1, keepdims=True))
    steps = np.maximum(step, np.abs(pairs).max(axis=(2, 3, 4)) / 127)
    levels = np.rint(pairs / steps[..., None, None, None]).astype(np.int8)
    with replacing(SAMPLE_FILE) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, levels=levels, steps=steps, delays_s=delays_s)
