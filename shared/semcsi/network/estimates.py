"""What the UEs measure at each CSI-RS. The errors are drawn once, and are alike for all schemes."""

from collections import deque

import numpy as np

from semcsi.network.settings import GROUP_PRBS
from semcsi.radio.types import Complex, Index, Real, from_pairs
from semcsi.reports.config import ReportConfig
from semcsi.reports.ue import predict

HISTORY = 5  # estimates that a UE predicts from
AVERAGED = 4  # measurements of the interference that it averages
ELEMENTS_PER_PRB = 4  # of one such measurement: a CSI-IM resource


class Estimates:
    """A CSI-RS has one element for each port in each PRB, and all cells send theirs at once.

    The error of one entry therefore has the power of the other cells and the noise, `disturbance`.

    Attributes:
        exact: the newest channel, [user, rx, port, PRB].
    """

    def __init__(self, disturbance: Real, rng: np.random.Generator) -> None:
        self._noise, self._rng = disturbance, rng
        self._history: deque[Complex] = deque(maxlen=HISTORY)

    def measure(self, channel: Complex) -> None:
        users, rx, _, prbs = channel.shape
        deviation = np.sqrt(self._noise, dtype=np.float32)[:, None, None, None]
        self.exact = channel
        self._history.append(channel + deviation * self._gaussian(channel.shape))
        samples = AVERAGED * GROUP_PRBS * ELEMENTS_PER_PRB
        white = self._gaussian((users, prbs // GROUP_PRBS, rx, samples))
        self._white_covariance = white @ white.conj().swapaxes(2, 3) / samples
        self._refined: dict[tuple[ReportConfig, bytes], Complex] = {}

    def channel(self, users: Index, config: ReportConfig) -> Complex:
        """Denoised and predicted as `config` says, once for all the schemes that ask for it."""
        key = config, users.tobytes()
        if key not in self._refined:
            history = np.stack([each[users] for each in self._history][-config.history :], axis=1)
            self._refined[key] = predict(
                history if config.history > 1 else history[:, 0],
                config,
                estimate_noise=self._noise[users],
                workers=1,
            )
        return self._refined[key]

    def interference(self, users: Index, covariance: Complex) -> Complex:
        """The sample covariance that UEs find for a true one, both [user, group, rx, rx]."""
        root = np.linalg.cholesky(covariance)
        measured: Complex = root @ self._white_covariance[users] @ root.conj().swapaxes(2, 3)
        return measured

    def _gaussian(self, shape: tuple[int, ...]) -> Complex:
        return from_pairs(self._rng.standard_normal((*shape, 2), np.float32) * 0.5**0.5)
