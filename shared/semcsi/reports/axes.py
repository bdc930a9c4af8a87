"""Moved to `semcsi.radio.axes`; this goes when nothing imports it."""

from semcsi.radio.axes import SIONNA_AXES, AxisNames, ChannelAxes, find_channel_axes

__all__ = ["SIONNA_AXES", "AxisNames", "ChannelAxes", "find_channel_axes"]
