"""A scheme that only spends time in Python, as a user's first draft may."""

import numpy as np


class Busy:
    def encode(self, channel, config):
        return [f"{sum(i * i for i in range(10**6)) % 2}" for _ in channel]

    def decode(self, payloads, config):
        return np.ones((len(payloads), config.subbands, config.ports, config.layers))
