"""What the file commands read: channels with their configuration, and the UE's messages."""

import math
import sys
from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from semcsi.api import wire
from semcsi.data.arrays import Reading, StoredArray
from semcsi.data.files import MimoFile
from semcsi.data.formats import SUFFIXES
from semcsi.data.variable import Variable
from semcsi.errors import InputError, MalformedError
from semcsi.feedback.message import Feedback
from semcsi.reports.config import ReportConfig
from semcsi.reports.inputs import read_variance
from semcsi.reports.message import Report
from semcsi.reports.scheme import load_scheme
from semcsi_console.options import pop_config

ARRAY = ("columns", "rows", "polarisations")


def read_config(settings: dict[str, Any], stored: dict[str, Any] | None = None) -> dict[str, Any]:
    """As `pop_config`. Only --scheme loads a user's scheme, so no file can make code run."""
    if settings["scheme"]:
        settings["scheme"] = load_scheme(settings["scheme"])
    return pop_config(settings, stored=stored)


def open_channels(
    path: Path, fields: dict[str, Any], reading: Reading, *, eigenvectors: bool = False
) -> tuple[MimoFile, ReportConfig]:
    """A file of channels, and the configuration of `fields`. `tones` is by default the file's."""
    if missing := [f"--{name}" for name in ("columns", "rows", "layout") if name not in fields]:
        raise InputError(
            f"{path} does not say how its ports lie; give {', '.join(missing)}, or --config"
        )
    if "tones" in fields:
        sizes = ReportConfig(**fields)
        length = sizes.subbands if eigenvectors else sizes.tones
    elif eigenvectors and "first_subband" in fields:
        raise InputError("eigenvectors do not show the band; with --first-subband, give --tones")
    else:  # the fields that can be checked before the band is known
        known = {name: fields[name] for name in (*ARRAY, "subband", "history") if name in fields}
        sizes, length = ReportConfig(**known, layout="3gpp", tones=1), None
    file = MimoFile(
        path,
        reading,
        ports=sizes.ports,
        tones=length,
        history=sizes.history,
        eigenvectors=eigenvectors,
    )
    tones = file.tones * sizes.subband if eigenvectors else file.tones
    return file, ReportConfig(**{"tones": tones} | fields)


def variances(given: float | Path | None, name: str, channels: MimoFile) -> Iterator[Any]:
    """For each chunk of `channels`, the number that was given, or its samples' values in a file."""
    if not isinstance(given, Path):
        return repeat(given)

    def may_fit(variable: Variable) -> bool:
        return variable.dtype.kind != "c" and math.prod(variable.shape) == len(channels)

    shape = channels.axes.batch_shape
    values = read_variance(StoredArray(given, Reading(), may_fit).read({}), name, shape)
    by_axis = np.reshape(np.asarray(values), shape)
    return (by_axis[tuple(part)].ravel() for part in channels.parts())


def read_message(file: Path) -> Feedback | Report:
    """A feedback file or a report file, or standard input for `-`."""
    if file.suffix.lower() in SUFFIXES:
        raise InputError(
            f"{file} is an array; this takes the JSON that `semcsi encode` or `semcsi report` "
            "makes of one"
        )
    return read_json(file, wire.read_message)


def read_reports(file: Path, scheme: str | None) -> Report:
    """A report file, with the user's scheme loaded."""
    if scheme:
        load_scheme(scheme)
    if not isinstance(message := read_message(file), Report):
        raise InputError(f"{file} holds a bundle's feedback, not reports: semcsi decode {file}")
    return message


def read_json[Parsed](file: Path, parse: Callable[[bytes], Parsed]) -> Parsed:
    piped = str(file) == "-"
    name = "standard input" if piped else file
    if not (content := sys.stdin.buffer.read() if piped else file.read_bytes()):
        raise MalformedError(f"{name} is empty")
    try:
        return parse(content)
    except MalformedError as error:
        raise MalformedError(f"{name}: {error}") from None
