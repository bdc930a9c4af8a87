"""The beam-delay domain, in which a channel is a few strong bins and noise is spread evenly.

It is oversampled twice. A path between two bins of a plain DFT leaks into many, and filtering
those bin by bin costs some 2 dB more error. The tones are padded with zeros for that, so a zero
tone inside the band is to it what the tones outside are: it adds nothing to any bin.
"""

from functools import lru_cache

import numpy as np

from semcsi.radio.panel import Panel
from semcsi.radio.types import Array, Complex, Real

OVERSAMPLING = 2


@lru_cache(maxsize=8)
def _beams(panel: Panel) -> Complex:
    """Unit-norm DFT beams [beam, port of one polarisation]."""

    def along(ports: int) -> Complex:
        beams = OVERSAMPLING * ports if ports > 2 else ports  # two ports have no side lobes
        dft: Complex = np.fft.fft(np.eye(ports), beams, axis=0) / np.sqrt(ports)
        return dft

    return np.kron(along(panel.columns), along(panel.rows)).astype(np.complex64)


def to_delays(values: Complex, oversampling: int) -> Complex:
    """The unitary DFT of [..., tone], padded to `oversampling` times as many."""
    # NumPy would pad too, but then transforms one row at a time, at a third of the speed.
    padded: Array = np.zeros((*values.shape[:-1], oversampling * values.shape[-1]), np.complex64)
    padded[..., : values.shape[-1]] = values
    return np.fft.fft(padded, norm="ortho", out=padded)


def to_bins(channel: Complex, panel: Panel) -> Complex:
    """One sample's [..., port, tone] as [look, bin]. White noise keeps its variance.

    A look is an entry of the leading axes and a polarisation. All looks see the same paths.
    """
    beams = _beams(panel)
    looks = channel.reshape(-1, beams.shape[1], channel.shape[-1])
    delays = to_delays(looks, OVERSAMPLING)
    bins: Complex = (beams * np.float32(OVERSAMPLING**0.5)) @ delays
    return bins.reshape(len(looks), -1)


def bin_power(bins: Complex) -> Real:
    """The mean |x|² of each bin of [look, bin]."""
    parts = bins.view(np.float32)
    squares = np.einsum("lb,lb->b", parts, parts)
    power: Real = (squares[::2] + squares[1::2]) / len(bins)
    return power


def from_bins(bins: Complex, panel: Panel) -> Complex:
    """The pseudo-inverse of `to_bins`, [rx, port, tone]."""
    beams = _beams(panel)
    inverse = beams.conj().T * np.float32(beams.shape[1] / len(beams) / OVERSAMPLING**0.5)
    delays = inverse @ bins.reshape(len(bins), len(beams), -1)
    tones = delays.shape[-1] // OVERSAMPLING
    channel = np.fft.ifft(delays, norm="ortho")[..., :tones]
    return channel.reshape(-1, panel.ports, tones)
