"""Moved to `semcsi.radio.axes`; this goes when nothing imports it."""

from semcsi.radio.axes import (
    ORDERS,
    ByteOrder,
    as_array,
    check_samples,
    find_axes,
    find_raw_axes,
)

__all__ = ["ORDERS", "ByteOrder", "as_array", "check_samples", "find_axes", "find_raw_axes"]
