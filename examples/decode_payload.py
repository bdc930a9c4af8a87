"""The default bundle's payloads, decoded with NumPy alone.

It leaves out the gNB's learned corrections, which are small. The tables have four decimals.

- The first path lies at the beam's (p, q) plus `offset`, with delay 0, phase 0 and amplitude 1.
- Each later path lies at the first's (p, q) plus `p` and `q`, at `delay`, with the (phase,
  amplitude) of `gain`.
- The table of delays covers one period T, which is all that the pilots show. At 64 and 128 bits the
  later paths are listed in order of arrival, and that settles each one's period. The first of them
  lies in [−T, 0) if `early` is 1, and in [0, T) if not. Each of the others lies less than T after
  the one before it.
- At 32 bits t is constant over a subband: t = 4·(⌊k/48⌋ − 5).
- At 16 bits there is no room for a second path. The channel is the beam's wave times one of 256
  shapes, which k-means spread over randomly shifted training users. A shape is (real, imaginary)
  for each antenna in `3gpp` order. Beams with q = 0 use the table `horizon_shape`.
"""

import json

import numpy as np

from semcsi.feedback.bundle import SHIPPED

MANIFEST = json.loads((SHIPPED / "default/manifest.json").read_bytes())
TABLES = json.loads((SHIPPED / "default/payload-tables.json").read_bytes())
COLUMN, ROW = np.divmod(np.arange(64)[:, None], 8)


def decode(payload, k):
    """The channel [antenna, subcarrier] on the subcarriers `k`, at some scale and phase."""
    size = 4 * len(payload)
    rest, field, table = f"{int(payload, 16):0{size}b}", {}, TABLES[str(size)]
    for name, width in MANIFEST["payload_fields"][str(size)]:
        field[name], rest = int(rest[:width], 2), rest[width:]
    t = 4 * (k // 48 - 5) if size == 32 else k / 12 - 21

    def path(p, q, delay=0, phase=0, amplitude=1):
        turns = phase + p * (COLUMN - 4) / 16 + q * (ROW - 4) / 16 - delay * t
        return amplitude * np.exp(2j * np.pi * turns)

    p, q = divmod(field["beam"], 16)
    if size == 16:
        shape = table["shape" if q else "horizon_shape"][field["shape"]]
        return path(p, q) * (np.array(shape) @ [1, 1j])[:, None]
    p, q = np.add((p, q), table["offset"][field["offset"]])
    channel, before = path(p, q), -field.get("early", 0)
    for n in range(2, 2 + (len(field) - 2) // 4):
        dp, dq, delay, gain = (table[x][field[f"{x}_{n}"]] for x in ("p", "q", "delay", "gain"))
        before = delay = delay - np.floor(delay - before + 1e-9)
        channel += path(p + dp, q + dq, delay, *gain)
    return channel
