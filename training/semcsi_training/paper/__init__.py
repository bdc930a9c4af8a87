"""The paper's networks, its recipe and its table of results."""
