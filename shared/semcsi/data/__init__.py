"""Sets of channels: from paths, files or the built-in sample, and their splits."""
