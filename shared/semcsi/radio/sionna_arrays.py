"""The port order of Sionna's antenna arrays, read from the arrays themselves."""

from typing import Any

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Index, Real

SAME_PLACE = 1e-4  # of the array's size


def layout_of(array: Any) -> tuple[int, ...]:
    """The `layout` of a Sionna array: for each port in `3gpp` order, its index in the channel.

    The configuration's `columns` and `rows` are those of all panels together.

    Args:
        array: a `PanelArray` or `AntennaArray` of sionna.phy, or a `PlanarArray` of sionna.rt.
    """
    positions, polarisation = _antennas(array)
    tolerance = SAME_PLACE * float(np.ptp(positions, axis=0).max())
    depth, column, row = (_steps(along, tolerance) for along in positions.T)
    sides = [int(index.max()) + 1 for index in (polarisation, column, row)]
    places = np.ravel_multi_index((polarisation, column, row), sides)
    if depth.any() or sorted(places) != list(range(np.prod(sides))):
        raise InputError(
            f"the array's {len(places)} antennas do not fill a grid of columns along y and rows "
            "along z, with each polarisation at every place"
        )
    return tuple(places.argsort().tolist())


def _antennas(array: Any) -> tuple[Real, Index]:
    """Each antenna's position [antenna, xyz] and polarisation, in the order of the channel."""
    if hasattr(array, "ant_ind_pol1"):
        positions = np.array(array.ant_pos.tolist())
        is_first = np.isin(np.arange(len(positions)), array.ant_ind_pol1.tolist())
        return positions, np.where(is_first, 0, 1)
    if hasattr(array, "normalized_positions"):  # all places of one polarisation, then the other's
        places = np.array(array.normalized_positions).T
        polarisation, place = np.divmod(np.arange(array.num_ant), len(places))
        return places[place], polarisation
    raise InputError(
        "layout_of takes Sionna's PanelArray, AntennaArray or PlanarArray, "
        f"not {type(array).__name__}"
    )


def _steps(coordinates: Real, tolerance: float) -> Index:
    """For each coordinate, how many distinct ones lie below it."""
    rising = np.sort(coordinates)
    return rising[1:][np.diff(rising) > tolerance].searchsorted(coordinates, "right")
