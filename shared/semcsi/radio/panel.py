"""A gNB's planar array of ports, and the orders in which simulators number them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.grid import Grid
from semcsi.radio.layout import PortOrder, check_layout, port_places
from semcsi.radio.types import Array, Index


@dataclass(frozen=True)
class Panel:
    """N1 columns along +y and N2 rows along +z, with one or two polarisations at each place.

    | Layout | Port |
    |---|---|
    | `3gpp` | (polarisation · columns + column) · rows + row |
    | `sionna` | The same with the rows counted from the top |
    | `deepmimo` | (polarisation · rows + row) · columns + column |
    | `quadriga` | (column · rows + row) · polarisations + polarisation |
    | A tuple | Its entry at the port's `3gpp` index |
    """

    columns: int
    rows: int
    polarisations: int = 1

    @classmethod
    def of(cls, grid: Grid) -> Self:
        """The array of a bundle's grid."""
        return cls(grid.columns, grid.rows)

    @property
    def ports(self) -> int:
        return self.columns * self.rows * self.polarisations

    def places(self, layout: PortOrder) -> Index:
        """For each port in `3gpp` order, its index in `layout`. Refuses what is no order."""
        if isinstance(layout, str):
            return port_places(self.columns, self.rows, self.polarisations, check_layout(layout))
        if len(layout) != self.ports:
            raise InputError(f"layout lists {len(layout)} ports; the array has {self.ports}")
        if missing := set(range(self.ports)).difference(layout):
            raise InputError(
                f"layout lacks port {min(missing)}; it must list each of 0 to {self.ports - 1} once"
            )
        return np.array(layout, int)

    def from_layout(self, values: Array, layout: PortOrder, axis: int) -> Array:
        """Reorder the port axis from `layout` to `3gpp`."""
        return values if layout == "3gpp" else values.take(self.places(layout), axis)

    def to_layout(self, values: Array, layout: PortOrder, axis: int) -> Array:
        """Reorder the port axis from `3gpp` to `layout`."""
        return values if layout == "3gpp" else values.take(self.places(layout).argsort(), axis)
