"""Metrics, baselines, and the scoring of a bundle."""
