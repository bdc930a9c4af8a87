"""A user's file of pilots, channels, eigenvectors or covariances, read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semcsi.data.arrays import Reading, StoredArray
from semcsi.data.channels import Channels, fingerprint
from semcsi.data.variable import Variable
from semcsi.errors import InputError, ShapeError
from semcsi.radio.axes import (
    axis_names,
    check_samples,
    find_axes,
    find_channel_axes,
    find_raw_axes,
    split_names,
)
from semcsi.radio.grid import Grid
from semcsi.radio.layout import Layout
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex, Index

COVARIANCE_AXES = ["tone", "row", "column"]


class PilotFile:
    """The one array in a file that holds pilots or channels on a bundle's grid."""

    def __init__(self, path: Path, grid: Grid, reading: Reading) -> None:
        self.path, self.grid = path, grid
        self._array = StoredArray(path, reading, self._may_fit)
        found = self._array.variable
        if reading.shape:
            self.axes = find_raw_axes(found.shape, grid, reading.axes, reading.order)
        else:
            self.axes = find_axes(
                found.shape, found.dtype, grid, reading.axes, either_end=found.from_matlab
            )

    def _may_fit(self, variable: Variable) -> bool:
        lengths, grid = [length for length in variable.shape if length != 1], self.grid
        return (
            grid.antennas in lengths
            and (grid.pilots in lengths or grid.subcarriers in lengths)
            and (variable.dtype.kind == "c" or lengths[-1] == 2)
        )

    def __len__(self) -> int:
        return self.axes.samples

    def read(self, samples: Index) -> Complex:
        """[sample, antenna, tone] in the file's layout; `samples` must be ascending."""
        return self.axes.arrange(self._array.read(dict.fromkeys(self.axes.batch_axes, samples)))

    def chunks(self) -> Iterator[Complex]:
        """All samples in order, a few megabytes at a time, each one checked."""
        start = 0
        for block in self._array.blocks(self.axes.batch_axes):
            samples = self.axes.arrange(self._array.read(block))
            check_samples(samples, first=start)
            start += len(samples)
            yield samples


@dataclass(frozen=True, kw_only=True)
class StoredChannels(Channels):
    """A file's samples, taken as clean channels."""

    file: PilotFile
    layout: Layout

    @classmethod
    def of(cls, file: PilotFile, layout: Layout) -> StoredChannels:
        site, ids = fingerprint(file.chunks()), np.arange(len(file))
        return cls(name=file.path.name, site=site, ids=ids, file=file, layout=layout)

    def identity(self) -> str:
        return fingerprint([np.array([super().identity(), self.layout])])

    def wideband(self, grid: Grid) -> Complex:
        return Panel.of(grid).from_layout(self.file.read(self.ids), self.layout, 1)

    def response(self, grid: Grid, subcarriers: Index) -> Complex:
        if self.file.axes.full_band:
            return self.wideband(grid).take(subcarriers, axis=2)
        if len(subcarriers) != grid.pilots:
            raise InputError(f"{self.name} has only pilots, and this needs all subcarriers")
        return self.wideband(grid)


class _Sizes(NamedTuple):
    history: int
    ports: int
    tones: int
    subbands: int


class MimoFile:
    """The one array in a file that holds MIMO channels, by default [..., rx, port, tone].

    Args:
        tones: the length that the tone axis must have, if the user stated one.
        history: the length of the time axis.
        eigenvectors: the file holds precoding vectors, by default [..., subband, port, layer].
            `tones` then counts subbands, and `receivers` layers.
    """

    def __init__(
        self,
        path: Path,
        reading: Reading,
        *,
        ports: int,
        tones: int | None = None,
        history: int = 1,
        eigenvectors: bool = False,
    ) -> None:
        def may_fit(variable: Variable) -> bool:
            return variable.dtype.kind == "c" and ports in variable.shape

        self.path, self.history = path, history
        self._array = StoredArray(path, reading, may_fit)
        variable = self._array.variable
        names = axis_names(reading.axes, len(variable.shape), history, eigenvectors=eigenvectors)
        if variable.dtype.kind == "c":
            self._refuse_doubt(reading, names, tones)
        shape = self._array.pad_to(len(names))
        length = dict(zip(names, shape, strict=False))
        self.tones = tones or length.get("subband" if eigenvectors else "tone", 1)
        self.axes = find_channel_axes(
            shape,
            variable.dtype,
            _Sizes(history, ports, self.tones, self.tones),
            reading.axes,
            eigenvectors=eigenvectors,
        )
        self.receivers = self.axes.sample_shape[1]

    def _refuse_doubt(self, reading: Reading, names: list[str], tones: int | None) -> None:
        """Read the wrong way, each of these would pass for valid channels."""
        variable = self._array.variable
        holds = f"{self.path} holds {list(variable.shape)}"
        if reading.axes:
            if reading.shape and not reading.order:
                raise ShapeError(
                    "raw bytes with their own --axes need --order too: F for MATLAB's fwrite and "
                    "Fortran, or C for NumPy's tofile"
                )
        elif "batch" not in names:
            batch = ["batch", *(name for name in names if name not in ("rx", "layer"))]
            raise ShapeError(
                f"{holds}, so name its axes: --axes {','.join(names)} for one sample, or "
                f"--axes {','.join(batch)} for many with one "
                + ("UE antenna" if "rx" in names else "layer")
            )
        elif variable.from_matlab and not tones:
            raise ShapeError(
                f"{holds}, and MATLAB may have the batch at either end; name each axis with "
                "--axes, or give --tones for the default order"
            )

    def __len__(self) -> int:
        return self.axes.samples

    def parts(self) -> Iterator[list[slice]]:
        """The part of each batch axis that each of `chunks` holds."""
        batch = self.axes.batch_axes
        for block in self._array.blocks(batch):
            yield [block.get(axis, slice(None)) for axis in batch]

    def chunks(self) -> Iterator[Complex]:
        """The flattened batch in order, a few megabytes at a time, in the file's scale and layout.

        They are [sample, rx, port, tone] or [sample, layer, port, subband], with time after the
        sample if there is a history.
        """
        for block in self._array.blocks(self.axes.batch_axes):
            samples = self.axes.arrange(self._array.read(block))
            samples = samples if self.history > 1 else samples[:, 0]
            yield np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))


class CovarianceFile:
    """The interference of a file's samples: [..., tone, row, column] over the UE's antennas.

    `reading.axes` names any other order. The tone axis may also be called `subband`, or be left
    out. The batch axes are those of `channels`, or else there is one covariance for all samples.
    """

    def __init__(self, path: Path, reading: Reading, channels: MimoFile) -> None:
        def may_fit(variable: Variable) -> bool:
            square = [channels.receivers] * 2
            return any(list(pair) == square for pair in pairwise(variable.shape))

        self._channels = channels
        self._array = StoredArray(path, reading, may_fit)
        if reading.axes:
            names = ["tone" if name == "subband" else name for name in split_names(reading.axes)]
        else:
            names = ["batch"] * (len(self._array.shape) - len(COVARIANCE_AXES)) + COVARIANCE_AXES
        shape = self._array.pad_to(len(names))
        holds = f"{path} holds {list(shape)}, read as [{', '.join(names)[:100]}]"
        advice = "name its axes, as in --interference-axes batch,row,column"
        counts = [names.count(name) for name in COVARIANCE_AXES]
        if len(names) != len(shape) or counts not in ([1, 1, 1], [0, 1, 1]):
            raise ShapeError(f"{holds}; {advice}, with one name for each")

        batch = [axis for axis, name in enumerate(names) if name not in COVARIANCE_AXES]
        self._order = [*batch, *(names.index(name) for name in COVARIANCE_AXES if name in names)]
        length = {"tone": 1} | dict(zip(names, shape, strict=True))
        self._sample_shape = [length[name] for name in COVARIANCE_AXES]
        self._long_axes = [axis for axis in batch if shape[axis] > 1]
        # With no batch axis in sight, [user, rx, rx] could pass for one user's tones.
        for_all = not self._long_axes and bool(batch or reading.axes)
        wanted = channels.axes.batch_shape
        if not for_all and [shape[a] for a in self._long_axes] != [n for n in wanted if n > 1]:
            raise ShapeError(f"{holds}, but the channels have a batch of {list(wanted)}; {advice}")

    def chunks(self) -> Iterator[Complex]:
        """[sample or 1, tone, rx, rx], for each of the channels' chunks."""
        batch_shape = self._channels.axes.batch_shape
        for parts in self._channels.parts():
            long = [part for part, length in zip(parts, batch_shape, strict=True) if length > 1]
            block = self._array.read(dict(zip(self._long_axes, long, strict=False)))
            yield block.transpose(self._order).reshape(-1, *self._sample_shape)
