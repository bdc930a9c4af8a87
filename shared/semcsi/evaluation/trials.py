"""Moved; goes when nothing imports it."""

from semcsi.evaluation.schemes.conditions import *  # noqa: F403
