"""Moved; goes when nothing imports it."""

from semcsi_console.output.tables import *  # noqa: F403
