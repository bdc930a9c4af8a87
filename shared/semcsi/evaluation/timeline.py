"""Moved; goes when nothing imports it."""

from semcsi.evaluation.schemes.timeline import *  # noqa: F403
