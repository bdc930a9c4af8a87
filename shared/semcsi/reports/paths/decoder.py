"""From bits to paths, and from paths to precoders."""

from typing import NamedTuple

import numpy as np

from semcsi.radio.compiled import entry
from semcsi.radio.subbands import exact_orthonormal
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.paths.bitstream import code_paths
from semcsi.reports.paths.model import AXES, MAX_PATHS, NUDGE, PATH, PHASES_PER_RING, Model
from semcsi.reports.paths.rangecoder import code_uniform
from semcsi.reports.paths.stream import Stream, load_payload, new_stream

FILL = 1e-3  # steps


class PathList(NamedTuple):
    """What a payload says. Before its layers are made orthonormal, the precoder is

        w[t, (p, x, y), l] = Σ_k gains[k, l, p]·exp(j2π (column_k·x + row_k·y + delay_k·t)),

    with column x, row y and subband t counted from the middle. A precoder is the conjugate of the
    channel that it serves, so these places are the negatives of the channel's. Delays are counted
    from the first path's.
    """

    places: Real  # [path, (column, row, delay)], in cycles from −½ to ½
    gains: Complex  # [path, layer, polarisation], in quantiser steps; many are zero


@entry
def _read(stream: Stream, model: Model, paths: Array) -> int:
    count = code_paths(stream, model, paths, MAX_PATHS)
    stream.signs = code_uniform(stream, 0, 1 << stream.nudges)
    return count


def read_paths(payload: str, model: Model) -> PathList:
    stream, paths = new_stream(len(payload)), np.zeros(MAX_PATHS, PATH)
    load_payload(stream, payload)
    paths = paths[: _read(stream, model, paths)]
    slots = model.slots
    rings, phases = (paths[name][:, :slots] for name in ("ring", "phase"))
    # From the last path back, each gain takes two spare bits: one along it and one across.
    path, slot = np.nonzero(rings[::-1])
    bits = np.arange(2 * len(path))
    moves = np.where(stream.signs >> bits.clip(0, 8) & 1, NUDGE, -NUDGE) * (bits < stream.nudges)
    gains = rings.astype(complex)
    gains[::-1][path, slot] += moves.view(complex)
    gains *= np.exp(2j * np.pi / PHASES_PER_RING * phases / np.maximum(rings, 1))
    cell, cells = paths["cell"], paths["cells"]
    return PathList(cell / cells - (2 * cell >= cells), gains.reshape(len(paths), model.rank, -1))


def add_up(paths: PathList, model: Model) -> Complex:
    """[subband, port, layer].

    A layer may have no path, or repeat another. So each also gets a trace of the first path's beam
    on another polarisation, or of a beam beside it, and takes that where it has nothing better.
    """
    columns, rows, subbands = model.sizes.tolist()
    rank, polarisations = paths.gains.shape[1:]
    layers = np.arange(rank)
    beams, sides = np.divmod(layers, polarisations)
    lead = abs(paths.gains[0]).max(0).round(6).argmax()  # rounded, so that a tie stays one
    fill = np.zeros((rank, rank, polarisations))
    fill[layers, layers, (sides + lead) % polarisations] = FILL
    beside = np.stack([beams % columns / columns, beams // columns / rows, 0 * beams], 1)
    places = np.concatenate([paths.places, paths.places[0] + beside])
    gains = np.concatenate([paths.gains, fill])
    x, y, t = (
        np.exp(2j * np.pi * places[:, axis, None] * (np.arange(size) - (size - 1) / 2))
        for axis, size in zip(AXES, (columns, rows, subbands), strict=True)
    )
    elements = (x[:, :, None] * y[:, None]).reshape(len(places), 1, -1, 1)
    ports = gains.swapaxes(1, 2)[:, :, None] * elements
    total: Complex = (t.T @ ports.reshape(len(places), -1)).reshape(subbands, -1, rank)
    return total


def separate_layers(sums: Complex, model: Model) -> Complex:
    """Orthonormal layers for [..., port, layer]: its singular vectors, if layers may be mixed."""
    if not model.subspace:
        return exact_orthonormal(sums)
    index = np.arange(sums.shape[-1])
    # Rounded gains are often equal. The slope keeps singular values apart, so that the vectors
    # are the same on any processor, and `mixture` does the same for their phases.
    slope = 1 - index / 61
    vectors, _, right = np.linalg.svd(sums * slope, full_matrices=False)
    mixture = right @ np.exp(1j * index)
    layers: Complex = vectors * np.exp(1j * np.angle(mixture))[..., None, :]
    return layers
