"""Rough guesses at the time that one sample of a built-in scheme takes, on one core.

They size a client's requests and a service's steps, and change no result.
"""

from semcsi.api.limits import channel_entries, precoder_entries
from semcsi.reports.config import ReportConfig

ENCODE_S, DECODE_S = 1e-3, 2e-4
"""What any sample takes."""
ENTRY_S = 2e-7
"""For each entry of a channel that is denoised, whitened and scored."""
HISTORY_S = 2e-5
"""For each entry of the predictor's time × time matrices."""
EIGENVECTORS_S = 5e-9
"""For each subband, times the cube of its covariance's size."""
SEARCH_S, REBUILD_S = 1e-8, 2e-10
"""For each entry that is coded, times the bits."""


def encoding_seconds(config: ReportConfig, receivers: int) -> float:
    entries = receivers * config.ports * config.tones
    coded = entries if config.objective == "channel" else precoder_entries(config)
    return (
        ENCODE_S
        + ENTRY_S * entries * config.history
        + HISTORY_S * config.history**2
        + _eigenvector_seconds(config, receivers)
        + SEARCH_S * coded * (config.bits or 0)
    )


def decoding_seconds(config: ReportConfig) -> float:
    coded = channel_entries(config) + precoder_entries(config)
    return (
        DECODE_S
        + _eigenvector_seconds(config, config.receivers or 0)
        + (ENTRY_S / 4 + REBUILD_S * (config.bits or 0)) * coded
    )


def _eigenvector_seconds(config: ReportConfig, receivers: int) -> float:
    size = min(config.ports, receivers * config.subband)
    return EIGENVECTORS_S * config.subbands * size**3
