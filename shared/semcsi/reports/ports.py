"""Between the caller's ports and those that a scheme sees: in `3gpp` order, and in phase.

A port with the phase error φ shows h · exp(jφ), so its precoder must carry exp(−jφ).
"""

import numpy as np

from semcsi.radio.types import Complex
from semcsi.reports.config import ReportConfig

PORT_AXIS = -2
"""Of channels [..., port, tone] and of precoders [..., port, layer] alike."""


def channel_from_caller(channel: Complex, config: ReportConfig) -> Complex:
    return config.panel.from_layout(_turned(channel, config, -1), config.layout, PORT_AXIS)


def channel_to_caller(channel: Complex, config: ReportConfig) -> Complex:
    return _turned(config.panel.to_layout(channel, config.layout, PORT_AXIS), config, +1)


def precoders_to_caller(precoders: Complex, config: ReportConfig) -> Complex:
    return _turned(config.panel.to_layout(precoders, config.layout, PORT_AXIS), config, -1)


def _turned(values: Complex, config: ReportConfig, sign: int) -> Complex:
    if config.calibration is None:
        return values
    phasors = np.exp(sign * 1j * np.radians(config.calibration)).astype(np.complex64)
    turned: Complex = values * phasors[:, None]
    return turned
