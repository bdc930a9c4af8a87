"""One scorer with its measures and intervals, and its two fronts, `evaluate` and `compare`."""
