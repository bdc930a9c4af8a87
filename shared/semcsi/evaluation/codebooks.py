"""Moved; goes when nothing imports it."""

from semcsi.evaluation.bundles.codebooks import *  # noqa: F403

ETypeII = ETypeIIStyle  # noqa: F405
