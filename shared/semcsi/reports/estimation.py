"""From a UE's estimates to the channel that it reports: denoised, and predicted."""

import numpy as np

from semcsi.radio.types import Complex, Real
from semcsi.reports import denoising
from semcsi.reports.config import ReportConfig
from semcsi.reports.prediction import extrapolate


def refine(history: Complex, estimate_noise: Real | None, config: ReportConfig) -> Complex:
    """The channel `config.ahead` periods after the last estimate, [batch, rx, port, tone].

    The result is on the input's scale, and may be a view of it.

    Args:
        history: complex64 [batch, time, rx, port, tone] in `3gpp` order. Each sample has a mean
            power of 1 over its entries that are not zero.
        estimate_noise: the variance of the error in one entry, [batch], if the caller stated it.
    """
    newest = history[:, -1]
    if config.denoise is False:
        noise = np.zeros(len(history))
    elif estimate_noise is not None:
        noise = estimate_noise
    elif config.denoise or config.history > 1:
        noise = denoising.estimate_noise(newest, None)
    else:
        return newest
    refined = newest.copy()
    for sample, variance in enumerate(noise.tolist()):
        if config.history > 1:
            refined[sample] = extrapolate(history[sample], variance, config)
        elif variance:
            refined[sample] = denoising.denoise(newest[sample], variance, config)
    return refined
