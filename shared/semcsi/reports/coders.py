"""What the UE sends for some samples, and the layers that the gNB will make of it."""

from functools import cached_property

import numpy as np

from semcsi.radio.modes import orthonormal, strongest_modes
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex, Index, Real
from semcsi.reports import gnb
from semcsi.reports.config import MAX_RANK
from semcsi.reports.framing import Frame, Framing
from semcsi.reports.preparation import Link


class PrecoderCoder:
    """Sends precoders, and so has other bits for each rank."""

    def __init__(self, link: Link, grouped: Complex, framing: Framing) -> None:
        self._framing, config = framing, framing.config
        self._made: dict[tuple[int, int], str] = {}
        self.modes: Modes | None = None
        if framing.scheme.takes_modes:
            modes = strongest_modes(grouped, min(MAX_RANK, config.ports))
            # At a fixed rank, the precoders do not depend on whether a CQI is asked for.
            self.modes = modes._replace(noise=link.noise if config.rank == "auto" else None)
        else:
            self._channel = np.pad(link.channel, [(0, 0)] * 3 + [(config.lead, 0)])

    def encode(self, choice: int, samples: Index) -> list[str]:
        source = self.modes.take(samples) if self.modes else self._channel[samples]
        bits = self._framing.scheme.encode(source, self._framing.configs[choice])
        self._made |= {(choice, n): each for n, each in zip(samples.tolist(), bits, strict=True)}
        return bits

    def layers(self, choice: int, samples: Index) -> Complex:
        """What the gNB will decode for these samples at this choice of rank, orthonormal."""
        bits = self.encode(choice, samples)
        return orthonormal(self._framing.scheme.decode(bits, self._framing.configs[choice]))

    def frame(self, choice: int, sample: int) -> Frame:
        return Frame(choice, self._made[choice, sample])


class ChannelCoder:
    """Sends the channel itself, whose bits serve every rank."""

    modes = None

    def __init__(self, channel: Complex, scale: Real, framing: Framing) -> None:
        self._framing = framing
        self._bits = framing.scheme.encode(channel, framing.configs[0])
        self._rebuilt = gnb.rebuild(self._bits, framing)
        self._scales = (scale * _best_gain(channel, self._rebuilt)).tolist()

    @cached_property
    def _vectors(self) -> Complex:
        return gnb.channel_modes(self._rebuilt, self._framing.config, self._framing.ranks[-1])

    def layers(self, choice: int, samples: Index) -> Complex:
        return self._vectors[samples, ..., : self._framing.ranks[choice]]

    def frame(self, choice: int, sample: int) -> Frame:
        return Frame(choice, self._bits[sample], self._scales[sample])


def _best_gain(channel: Complex, rebuilt: Complex) -> Real:
    """The g ≥ 0 [batch] with the least |channel − g · rebuilt|² on the measured tones."""
    measured = rebuilt * channel.any(axis=(1, 2), keepdims=True)
    flat, true = measured.reshape(len(channel), -1), channel.reshape(len(channel), -1)
    power = np.maximum(np.vecdot(flat, flat).real, np.finfo(np.float32).tiny)
    gain: Real = np.maximum(np.vecdot(flat, true).real / power, 0)
    return gain
