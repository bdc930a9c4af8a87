"""Outline the campus for the dashboard's map: python -m benchmarks.samples.campus_map FOLDER

The scenario has a user on every square metre that a path reaches. What is left is buildings.
"""

import json
import sys

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from semcsi.data.atomic import write_bytes
from semcsi.data.scenario import load_scenario
from semcsi.radio.grid import Grid
from semcsi_console.dashboard.campus import OUTLINE_FILE


def corners(ring):
    """A closed line without the points that lie on a straight stretch."""
    steps = np.diff(ring, axis=0)
    return ring[:-1][(steps != np.roll(steps, 1, axis=0)).any(axis=1)]


positions = load_scenario(sys.argv[1], Grid()).positions[:, :2]
south_west = positions.min(axis=0)
column, row = np.rint(positions - south_west).astype(int).T
reached = np.zeros((row.max() + 1, column.max() + 1), bool)
reached[row, column] = True
# A speck in deep shadow is no building. The border closes those that the edge cuts.
built = np.pad(ndimage.binary_opening(~reached, np.ones((3, 3))), 1)
rings = contour_generator(z=built.astype(float)).lines(0.5)
outline = {
    "south_west": (south_west - 0.5).astype(float).round(1).tolist(),
    "north_east": (positions.max(axis=0) + 0.5).astype(float).round(1).tolist(),
    "buildings": [(corners(ring) - 1 + south_west).round(1).tolist() for ring in rings],
}
write_bytes(OUTLINE_FILE, json.dumps(outline, separators=(",", ":")).encode() + b"\n")
