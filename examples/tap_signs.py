"""A scheme with an option, which sends the channel itself.

semcsi compare --objective channel --scheme examples/tap_signs.py:TapSigns --option taps=1
"""

import numpy as np
from pydantic import BaseModel


class TapSigns:
    """Sends the signs of the first few delays."""

    class Options(BaseModel):
        taps: int = 4

    def encode(self, channel, config):
        taps = np.fft.ifft(channel)[..., : config.taps]
        signs = np.stack([taps.real, taps.imag], axis=-1).reshape(len(channel), -1) > 0
        return ["".join(map(str, row.astype(int))) for row in signs]

    def decode_channel(self, payloads, config):
        signs = 2 * np.array([list(map(int, bits)) for bits in payloads]) - 1
        taps = signs.reshape(-1, config.receivers, config.ports, config.taps, 2) @ [1, 1j]
        return np.fft.fft(taps, config.tones)
