"""The fields in which CQI is sent."""

WIDEBAND_BITS, SUBBAND_BITS = 4, 2
SUBBAND_OFFSETS = -1, 2
"""The least and most that a subband's two bits can add to the wideband CQI (Table 5.2.2.1-1)."""


def cqi_bits(subbands: int) -> int:
    """What a wideband CQI and any subbands' offsets take to send (TS 38.212 §6.3.2.1.2)."""
    return WIDEBAND_BITS + (SUBBAND_BITS * subbands if subbands > 1 else 0)
