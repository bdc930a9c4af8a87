"""Moved; goes when nothing imports it."""

from semcsi_console.output.plots import *  # noqa: F403
