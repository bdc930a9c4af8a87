"""Rough guesses at the time that one sample of a built-in scheme takes, on one core.

They size a client's requests and a service's steps, and change no result.
"""

from semcsi.api.limits import channel_entries, precoder_entries
from semcsi.reports.config import ReportConfig

ENCODE_S, DECODE_S = 1e-3, 2e-4
"""What any sample takes."""
WRITE_BIT_S, READ_BIT_S = 1e-5, 5e-7
ENTRY_S = 2e-7
"""For each entry of a channel that is denoised, whitened and scored."""
HISTORY_S = 2e-5
"""For each entry of the predictor's time × time matrices."""
EIGENVECTORS_S = 2e-9
"""For each subband, times the cube of its covariance's size."""
PRECODER_SEARCH_S, CHANNEL_SEARCH_S, REBUILD_S = 6e-9, 8e-10, 5e-11
"""For each entry that is coded, times the bits."""


def encoding_seconds(config: ReportConfig, receivers: int) -> float:
    entries = receivers * config.ports * config.tones
    search_s = PRECODER_SEARCH_S * precoder_entries(config)
    if config.objective == "channel":
        search_s = CHANNEL_SEARCH_S * entries
    return (
        ENCODE_S
        + ENTRY_S * entries * config.history
        + HISTORY_S * config.history**2
        + _eigenvector_seconds(config, receivers)
        + (WRITE_BIT_S + search_s) * (config.bits or 0)
    )


def decoding_seconds(config: ReportConfig) -> float:
    coded = channel_entries(config) + precoder_entries(config)
    return (
        DECODE_S
        + _eigenvector_seconds(config, config.receivers or 0)
        + ENTRY_S / 4 * coded
        + (READ_BIT_S + REBUILD_S * coded) * (config.bits or 0)
    )


def _eigenvector_seconds(config: ReportConfig, receivers: int) -> float:
    size = min(config.ports, receivers * config.subband)
    return EIGENVECTORS_S * config.subbands * size**3
