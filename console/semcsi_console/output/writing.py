"""Where the file commands write, and in which format."""

import math
from collections.abc import Callable, Iterable, Iterator, Sized
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.api import wire
from semcsi.data.atomic import is_stream, replacing, write_bytes
from semcsi.data.formats import SUFFIXES
from semcsi.errors import InputError
from semcsi.messages import Message, each_part, stack
from semcsi.radio.types import Complex
from semcsi_console.output.tables import progress_bar

ARRAY_SUFFIXES = (".npy", ".mat")
# SciPy and every MATLAB read version 7, but it is written from memory. Larger files are 7.3.
MAT_V7_BYTES = 2**28
# The most that is decoded at once.
DECODED_SAMPLES = 256
DECODED_BYTES = 2**24


def check_output(file: Path, output: Path) -> None:
    if not is_stream(output) and output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"the output would overwrite the input, {file}")


def check_json_output(file: Path, output: Path, what: str) -> None:
    check_output(file, output)
    if output.suffix.lower() in SUFFIXES:
        raise InputError(f"a {what} file is JSON, so it cannot be called {output.name}")


def choose_suffix(output: Path | None, what: str, suffixes: tuple[str, ...]) -> str:
    """The output's format. Standard output, a pipe or a device takes the first by default."""
    suffix = output.suffix.lower() if output else ""
    if suffix in suffixes:
        return suffix
    # Text may go to the terminal unasked, but an array only with `-o -`.
    if is_stream(output) if output else suffixes != ARRAY_SUFFIXES:
        return suffixes[0]
    raise InputError(f"name a {' or '.join(suffixes)} file for the {what} with -o")


def counted[Part: Sized](parts: Iterable[Part], title: str, samples: int) -> Iterator[Part]:
    """The parts of a batch, with a progress bar on a terminal."""
    with progress_bar(title, samples) as advance:
        for part in parts:
            yield part
            advance(len(part))


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, wire.dumps(content) + b"\n")


def write_decoded[AnyMessage: Message](
    path: Path, name: str, message: AnyMessage, decode: Callable[[AnyMessage], Complex]
) -> None:
    """Decode a message a few samples at a time, to one array with its batch axes in front."""

    def arrays() -> Iterator[Complex]:
        size = max(1, DECODED_BYTES // decode(next(message.split(1))).nbytes)
        parts = counted(message.split(min(size, DECODED_SAMPLES)), "Decoding", len(message))
        yield from each_part(parts, decode)

    write_array(path, name, arrays(), message.shape)


def write_array(
    path: Path,
    name: str,
    parts: Iterator[Complex],
    batch: tuple[int, ...],
    v7_bytes: int = MAT_V7_BYTES,
) -> None:
    """Write `parts`, [sample, ...] each, as one complex64 array with the axes `batch` in front."""
    is_npy = choose_suffix(path, name, ARRAY_SUFFIXES) == ".npy"
    with replacing(path) as scratch:
        first = next(parts)
        shape = (*batch, *first.shape[1:])
        narrow = (np.ascontiguousarray(part, "<c8") for part in chain([first], parts))
        if is_npy:
            with scratch.open("wb") as stream:
                header = {"descr": "<c8", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
                stream.writelines(part.data for part in narrow)
        elif 8 * math.prod(shape) > v7_bytes:
            from semcsi.data.matlab import write_v73

            write_v73(scratch, name, narrow, batch)
        else:
            import scipy.io

            with scratch.open("wb") as stream:
                scipy.io.savemat(stream, {name: stack(narrow, batch)}, oned_as="column")
