"""Antenna orders. Inside semcsi every array is in the `3gpp` order."""

from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Index

Layout = Literal["3gpp", "deepmimo", "sionna", "quadriga"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
# A name, or for each port in `3gpp` order its index in the caller's.
PortOrder = Layout | tuple[int, ...]


def check_layout(layout: str | None) -> Layout:
    """Refuse a missing or unknown layout: a wrong one gives wrong beams with no sign."""
    for known in LAYOUTS:
        if layout == known:
            return known
    got = "missing" if layout is None else repr(layout)[:40]
    raise InputError(f"layout is {got}; it must be one of {', '.join(LAYOUTS)}")


@lru_cache(maxsize=64)
def port_places(columns: int, rows: int, polarisations: int, layout: Layout) -> Index:
    """For each port in `3gpp` order, its index in `layout`."""
    ports = np.arange(polarisations * columns * rows)
    if layout == "deepmimo":  # columns run fastest
        ports = ports.reshape(-1, rows, columns).swapaxes(1, 2).ravel()
    elif layout == "sionna":  # rows are counted from the top
        ports = ports.reshape(-1, rows)[:, ::-1].ravel()
    elif layout == "quadriga":  # polarisations run fastest
        ports = ports.reshape(-1, polarisations).T.ravel()
    ports.flags.writeable = False
    return ports
