"""Channels from other tools. Each module needs its tool installed."""
