"""The gNB's half: from payloads to paths, and on to precoders or a channel."""

import cmath
from typing import NamedTuple

import numpy as np

from semcsi.radio.compiled import entry, inlined
from semcsi.radio.types import Array, Complex, Real
from semcsi.reports.paths.bitstream import code_paths, most_paths
from semcsi.reports.paths.coding import Case, Coding, lay_out, working_memory
from semcsi.reports.paths.combining import separate
from semcsi.reports.paths.formats import AXES, DELAY, PHASES_PER_RING, SPARE_BIT_MOVE
from semcsi.reports.paths.rangecoder import code_uniform
from semcsi.reports.paths.records import PATH, Path, Stream, new_stream
from semcsi.reports.paths.synthesis import Room, add_traces, add_up, new_room


class PathList(NamedTuple):
    """What a payload says. A channel, or a precoder before its layers are made orthonormal, is

        w[t, (p, x, y), l] = Σ_k gains[k, l, p]·exp(j2π (column_k·x + row_k·y + delay_k·t)),

    with column x, row y and tone t counted from the middle. A precoder is the conjugate of the
    channel that it serves, so its coordinates are the negatives of the channel's. Its delays are
    counted from the first path's.
    """

    coordinates: Real  # [path, (column, row, delay)], in cycles
    gains: Complex  # [path, layer or UE antenna, polarisation], in quantiser steps


def decode(payloads: list[str], case: Case, bits: int) -> tuple[Complex, PathList]:
    """[batch, tone, port, layer or UE antenna] for payloads of `bits`, and the last's paths."""
    columns, rows, tones = case.sizes
    digits = np.frombuffer("".join(payloads).encode(), np.uint8).reshape(len(payloads), bits) & 1
    stream, coding, paths, room = working_memory(_prepare, case, bits)
    shape = len(payloads), tones, case.polarisations * columns * rows, case.layers
    result = np.empty(shape, np.complex64)
    count = _decode_batch(stream, coding, digits, paths, room, result)
    gains = room.gains[:count].reshape(count, case.layers, case.polarisations)
    return result, PathList(room.coordinates[:count].copy(), gains.copy())


def _prepare(case: Case, bits: int) -> tuple[Stream, Coding, Array, Room]:
    coding = lay_out(case)
    most = most_paths(coding, bits)
    return new_stream(bits, decoding=True), coding, np.zeros(most, PATH), new_room(coding, most)


@entry
def _decode_batch(
    stream: Stream, coding: Coding, digits: Array, paths: Array, room: Room, result: Complex
) -> int:
    count = 0
    for sample in range(len(digits)):
        for bit in range(stream.bits):
            stream.digits[stream.bits - 1 - bit] = digits[sample, bit]
        count = code_paths(stream, coding, paths, count)
        spare = code_uniform(stream, stream.spare, 1 << stream.spare_bits)
        _list_coordinates(paths[:count], room.coordinates)
        _list_gains(stream, coding, paths[:count], spare, room.gains)
        waves = count if coding.channel else add_traces(coding, room, count)
        add_up(coding, room, waves, result[sample])
    return count


@inlined
def _list_coordinates(paths: Array, coordinates: Real) -> None:
    for k in range(len(paths)):
        for axis in range(len(AXES)):
            cell, cells = paths[k].cell[axis], paths[k].cells[axis]
            coordinates[k, axis] = cell / cells - (2 * cell >= cells)
        if k:
            coordinates[k, DELAY] += coordinates[0, DELAY]


@inlined
def _list_gains(stream: Stream, coding: Coding, paths: Array, spare: int, gains: Complex) -> None:
    """From the last path back, each gain takes two spare bits: one along it and one across."""
    spare_bits = stream.spare_bits
    for k in range(len(paths) - 1, -1, -1):
        path: Path = paths[k]
        for branch in range(coding.branches):
            ring, gains[k, branch] = path.ring[branch], 0
            if ring:
                along = SPARE_BIT_MOVE * (2 * (spare & 1) - 1) * (spare_bits > 0)
                across = SPARE_BIT_MOVE * ((spare & 2) - 1) * (spare_bits > 1)
                spare, spare_bits = spare >> 2, spare_bits - 2
                angle = 2 * np.pi * path.phase[branch] / (PHASES_PER_RING * ring)
                gains[k, branch] = complex(ring + along, across) * cmath.rect(1.0, angle)
        separate(coding, stream.combining, path.phase_shift, gains[k])
