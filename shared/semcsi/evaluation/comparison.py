"""Moved; goes when nothing imports it."""

from semcsi.evaluation.schemes.compare import *  # noqa: F403
