"""How every interface reads the axes of a caller's array.

A batch axis is found by its place or its name and never by its length, so an array is read the same
way whatever the number of samples. A report's channel is read by `find_channel_axes`. A bundle's
pilots are read by `find_axes`, which alone tells antennas from tones by their lengths.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np

from semcsi.errors import InputError, ShapeError, TooLargeError
from semcsi.radio.grid import Grid
from semcsi.radio.layout import Layout, check_layout
from semcsi.radio.types import Array, Complex, from_pairs

AxisNames = str | Sequence[str] | None
ByteOrder = Literal["C", "F"]
Shape = tuple[int, ...]

SIONNA_AXES = "batch,receiver,rx,transmitter,port,time,tone"
# A sample's axes, in the order in which they are taken. Layers and subbands stand in for UE
# antennas and tones.
CHANNEL_AXES = ("time", "rx", "port", "tone")
EIGENVECTOR_AXES = ("time", "layer", "port", "subband")
MAX_RX = 16
MAX_PORTS = 256
MAX_TONES = 4096
MAX_SAMPLE_ENTRIES = 2**21

BATCH_FIRST = ("batch,antenna,pilot", "batch,pilot,antenna")
BATCH_LAST = ("antenna,pilot,batch", "pilot,antenna,batch")
NO_BATCH = ("antenna,pilot", "pilot,antenna")
ORDERS = BATCH_FIRST + BATCH_LAST + NO_BATCH
AS_IS = ((0, 1, 2), (None, 0, 1))  # the usual cases, which need no transposing


def is_tensor(values: Any) -> bool:
    """Without importing torch."""
    return hasattr(values, "detach")


def as_array(values: Any, name: str = "pilots") -> Array:
    """As NumPy: an array, nested lists, a torch tensor on any device, or a list of them."""
    if isinstance(values, list | tuple) and any(map(is_tensor, values)):
        values = [as_array(each, name) for each in values]
    try:
        # `force` lets torch resolve gradients, devices and lazy conjugates.
        return np.asarray(values.numpy(force=True) if is_tensor(values) else values)
    except (ValueError, TypeError) as error:
        raise ShapeError(f"{name} is not a rectangular array of numbers") from error


def check_samples(samples: Complex, first: int = 0) -> None:
    """Refuse a sample of [batch, ...] that has no direction, naming it by `first` + index."""
    within = tuple(range(1, samples.ndim))
    for faulty, fault in (
        (~np.isfinite(samples).all(axis=within), "has NaN, Inf or a value too large for float32"),
        (~samples.any(axis=within), "is all zero (in float32), as for a user without paths"),
    ):
        if faulty.any():
            raise InputError(f"sample {first + faulty.argmax()} {fault}")


class SampleSizes(Protocol):
    """What a `ReportConfig` says of a sample's shape."""

    @property
    def history(self) -> int: ...
    @property
    def ports(self) -> int: ...
    @property
    def tones(self) -> int: ...
    @property
    def subbands(self) -> int: ...


@dataclass(frozen=True)
class ChannelAxes:
    """Where the batch, time, UE antennas, ports and tones lie in an array of some shape."""

    order: Shape
    """The array's axes as (batch..., time, rx, port, tone), without those that it lacks."""
    batch_shape: Shape
    sample_shape: Shape
    """(time, rx, port, tone)."""

    @property
    def samples(self) -> int:
        return math.prod(self.batch_shape)

    @property
    def batch_axes(self) -> Shape:
        return self.order[: len(self.batch_shape)]

    def arrange(self, array: Array) -> Complex:
        """`array`, or a block of its batch, as [sample, time, rx, port, tone]."""
        return array.transpose(self.order).reshape(-1, *self.sample_shape)

    def take(self, array: Array, start: int, stop: int) -> Complex:
        """Samples of the flattened batch, [sample, time, rx, port, tone], copying no others."""
        view = array.transpose(self.order)
        if len(self.batch_shape) > 1:
            view = view[np.unravel_index(np.arange(self.samples)[start:stop], self.batch_shape)]
        elif self.batch_shape:
            view = view[start:stop]
        return view.reshape(-1, *self.sample_shape)


def find_channel_axes(
    shape: Shape,
    dtype: np.dtype[Any],
    config: SampleSizes,
    axes: AxisNames = None,
    *,
    eigenvectors: bool = False,
) -> ChannelAxes:
    """Check a channel's shape against the configuration. Lengths never decide what an axis is.

    Args:
        axes: a name for each axis. `rx`, `port`, `tone` and `time` are those of a sample, and all
            others are batch axes. With no `rx`, the UE has one antenna. `sionna` stands for
            Sionna's seven. By default the array is [..., rx, port, tone], with time before rx if
            there is a history.
        eigenvectors: the array is [..., subband, port, layer], and `axes` uses those names. A
            sample is taken as [time, layer, port, subband], and is not conjugated.
    """
    got = f"channel has shape {list(shape)}"
    if dtype.kind != "c":
        raise InputError(f"channel must be complex numbers, not {dtype}")
    if 0 in shape:
        raise ShapeError(f"{got}, which is empty")
    names = axis_names(axes, len(shape), config.history, eigenvectors=eigenvectors)
    if len(names) != len(shape):
        raise ShapeError(f"{got}, but needs an axis for each of {', '.join(names)[:100]}")

    sample_axes = EIGENVECTOR_AXES if eigenvectors else CHANNEL_AXES
    length = dict.fromkeys(sample_axes, 1) | dict(zip(names, shape, strict=True))
    stated = {
        "port": (config.ports, "columns × rows × polarisations"),
        "tone": (config.tones, "tones"),
        "subband": (config.subbands, "tones / subband"),
        "time": (config.history, "history"),
    }
    read_as = f"{got}, read as [{', '.join(names)[:100]}]"
    hint = "" if axes else ". Name any other order with `axes`; for Sionna's seven, axes=sionna"
    for name, (expected, field) in stated.items():
        if name in sample_axes and length[name] != expected:
            raise ShapeError(
                f"{read_as}: its {name} axis has length {length[name]}, but the configuration's "
                f"{field} is {expected}{hint}"
            )
    sample_shape = tuple(length[name] for name in sample_axes)
    if (receivers := sample_shape[1]) > MAX_RX:
        raise ShapeError(
            f"{read_as}: {receivers} {'layers' if eigenvectors else 'UE antennas'}, and the limit "
            f"is {MAX_RX}. With only one, name the axes and leave out `{sample_axes[1]}`"
        )
    if (entries := math.prod(sample_shape)) > MAX_SAMPLE_ENTRIES:
        raise TooLargeError(
            f"{got}: one sample has {entries} entries, and the limit is {MAX_SAMPLE_ENTRIES}; "
            "send one tone for each PRB"
        )
    batch = [axis for axis, name in enumerate(names) if name not in sample_axes]
    order = (*batch, *(names.index(name) for name in sample_axes if name in names))
    return ChannelAxes(order, tuple(shape[axis] for axis in batch), sample_shape)


def axis_names(
    axes: AxisNames, count: int, history: int = 1, *, eigenvectors: bool = False
) -> list[str]:
    """The names that the caller gave, checked; or else the default ones for `count` axes."""
    usual = ["subband", "port", "layer"] if eigenvectors else ["rx", "port", "tone"]
    usual = ["time"] * (history > 1) + usual
    if axes is None:
        return ["batch"] * (count - len(usual)) + usual

    names = split_names(axes)
    given = f"axes is {','.join(names)!r:.100}"
    sample_axes = EIGENVECTOR_AXES if eigenvectors else CHANNEL_AXES
    optional = sample_axes[1]
    if eigenvectors and {"rx", "tone"} & set(names):
        raise InputError(f"{given}; for eigenvectors it names subband, port and maybe layer")
    for name in sample_axes:
        if names.count(name) > 1 or (name in usual and name != optional and name not in names):
            raise InputError(f"{given}; it must name `{name}` once")
    # Taken for a batch axis, UE antennas under another name would each get a report of their own.
    if optional not in names and (other := next(filter(_sounds_like_antennas, names), None)):
        raise InputError(
            f"{given}; call {other!r:.40} `{optional}`, or `batch` if it holds separate samples"
        )
    return names


def split_names(axes: str | Sequence[str]) -> list[str]:
    text = (axes if isinstance(axes, str) else ",".join(map(str, axes))).lower()
    return (SIONNA_AXES if text == "sionna" else text).replace(",", " ").split()


def _sounds_like_antennas(name: str) -> bool:
    words = ("rx", "ant", "layer", "rank", "stream", "receiv")
    return name in ("nr", "n_r") or any(word in name for word in words)


@dataclass(frozen=True)
class PilotAxes:
    """Where the batch, antennas and frequencies lie in an array of some shape."""

    names: str
    """The one of `ORDERS` that says so."""
    batch: int | None
    antenna: int
    frequency: int
    pair: int | None
    samples: int
    full_band: bool
    single: bool
    """The input was two-dimensional, so its result is not a list."""
    simulator: str | None
    """The simulator that alone makes arrays of this shape."""

    @property
    def batch_axes(self) -> Shape:
        return () if self.batch is None else (self.batch,)

    def layout(self, stated: str | None) -> Layout:
        """The caller's layout. It is `3gpp` by default, unless the shape tells of another."""
        if stated is None and self.simulator:
            raise InputError(
                f"pilots has the axes of a {self.simulator} channel, whose antennas are not in the "
                f'default order; add layout="{self.simulator.lower()}", or layout="3gpp" if you '
                "have reordered them (--layout on the command line)"
            )
        return check_layout("3gpp" if stated is None else stated)

    def arrange(self, array: Array, step: int = 1) -> Complex:
        """`array`, or some samples of it, as complex64 [batch, antenna, every step-th tone]."""
        if (
            array.dtype == np.complex64
            and step == 1
            and (self.batch, self.antenna, self.frequency) in AS_IS
            and array.ndim == self.frequency + 1
        ):
            return np.ascontiguousarray(array if self.batch == 0 else array[None])
        named = [a for a in (self.batch, self.antenna, self.frequency, self.pair) if a is not None]
        unit = [axis for axis in range(array.ndim) if axis not in named]
        view = array.transpose(unit + named)[(0,) * len(unit)]
        view = (view[None] if self.batch is None else view)[:, :, ::step]
        # What overflows becomes Inf, and is refused with the other non-finite values.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.pair is None:
                return np.ascontiguousarray(view, np.complex64)
            return from_pairs(view)

    def pilots(self, array: Array, grid: Grid) -> Complex:
        """`array` as complex64 [batch, antenna, pilot]."""
        return self.arrange(array, grid.pilot_spacing if self.full_band else 1)


@lru_cache(maxsize=256)
def find_axes(
    shape: Shape,
    dtype: np.dtype[Any],
    grid: Grid,
    axes: str | None = None,
    *,
    either_end: bool = False,
) -> PilotAxes:
    """Read a shape with its batch first, or as `axes` says. Other axes of length 1 are ignored.

    Args:
        axes: one of `ORDERS`.
        either_end: the batch may also be last, as in MATLAB. A shape that fits both is refused.
    """
    got = f"pilots has shape {list(shape)}"
    if dtype.kind not in "cfi":
        raise InputError(f"pilots must be complex numbers, not {dtype}")
    if axes is not None and axes not in ORDERS:
        raise InputError(f"axes is {axes[:40]!r}; it must be one of {' or '.join(ORDERS)}")
    if 0 in shape:
        raise ShapeError(f"{got}, which is empty")
    pair, lengths = None, shape
    if dtype.kind != "c":
        pair = max((axis for axis, length in enumerate(shape) if length != 1), default=None)
        if pair is None or shape[pair] != 2:
            raise ShapeError(f"{got} and is real; it needs a last axis of 2 (real, imaginary)")
        lengths = shape[:pair]

    simulator = _simulator(lengths, grid)
    if simulator and (fault := _several_channels(lengths, simulator, stated=axes is not None)):
        raise ShapeError(f"{got}, which as a {simulator} channel has {fault}")
    candidates = (axes,) if axes else BATCH_FIRST + BATCH_LAST * (either_end and len(lengths) > 2)
    fits = {
        names: places
        for names in candidates
        if (places := _places(lengths, names, grid, stated=axes is not None))
    }
    if not fits:
        raise ShapeError(f"{got}; {_what_would_fit(lengths, grid, axes)}")
    # On a grid with as many antennas as tones, the documented order wins.
    if len(fits) > 1 and not fits.keys().isdisjoint(BATCH_LAST):
        raise ShapeError(
            f"{got}, which is ambiguous; set axes to {' or '.join(fits)} "
            "(--axes on the command line)"
        )
    names, (batch, antenna, frequency) = next(iter(fits.items()))
    return PilotAxes(
        names,
        batch,
        antenna,
        frequency,
        pair,
        samples=1 if batch is None else shape[batch],
        full_band=shape[frequency] != grid.pilots,
        single=len(shape) - (pair is not None) == 2,
        simulator=None if names in BATCH_LAST else simulator,
    )


def find_raw_axes(shape: Shape, grid: Grid, axes: str | None, order: ByteOrder | None) -> PilotAxes:
    """As `find_axes`, for bare complex64 bytes, which are in C order unless `order` says F.

    Those who put the batch last mostly write from MATLAB or Fortran, where the first axis runs
    fastest. Such bytes read in C order are a valid array of noise, so the order must be stated.
    """
    if order is None and len(shape) > 2:
        candidates = [axes] if axes in ORDERS else BATCH_FIRST + BATCH_LAST
        fit = next((n for n in candidates if _places(shape, n, grid, stated=bool(axes))), None)
        if fit in BATCH_LAST:
            raise ShapeError(
                f"shape {list(shape)} has the batch last, so state the order of the bytes: add "
                f"order=F for MATLAB's fwrite and Fortran, or order=C and axes={fit} for NumPy's "
                "tofile (--order and --axes on the command line)"
            )
    return find_axes(shape, np.dtype(np.complex64), grid, axes, either_end=order == "F")


def _places(
    lengths: Shape, names: str, grid: Grid, *, stated: bool
) -> tuple[int | None, int, int] | None:
    """The batch, antenna and tone axes if `lengths` fits the order `names`."""
    long = [axis for axis, length in enumerate(lengths) if length != 1]
    batch = None
    if len(lengths) > 2 and names not in NO_BATCH:
        # The caller who names the axes may have axes of length 1 outside the batch too.
        among = long if stated and len(long) == 3 else range(len(lengths))
        batch = among[0 if names in BATCH_FIRST else -1]
    inner = [axis for axis in long if axis != batch]
    if len(inner) != 2:
        return None
    antenna, tone = inner if "antenna,pilot" in names else inner[::-1]
    fits = lengths[antenna] == grid.antennas and lengths[tone] in (grid.pilots, grid.subcarriers)
    return (batch, antenna, tone) if fits else None


def _simulator(lengths: Shape, grid: Grid) -> str | None:
    """DeepMIMO makes [user, rx antenna, antenna, tone]. Sionna makes [batch, rx, rx antenna, tx,
    antenna, symbol, tone], and its ray tracer the same without a batch.
    """
    if len(lengths) < 4 or lengths[-1] not in (grid.pilots, grid.subcarriers):
        return None
    if len(lengths) == 4:
        return "DeepMIMO" if lengths[-2] == grid.antennas else None
    return "Sionna" if lengths[-3] == grid.antennas else None


def _several_channels(lengths: Shape, simulator: str, *, stated: bool) -> str | None:
    """What makes each sample of a simulator's array more than one channel, and the way out."""
    if simulator == "Sionna":
        antennas, symbols = lengths[-5] if len(lengths) > 5 else 1, lengths[-2]
    else:  # four axes are common enough for the caller to overrule this reading
        antennas, symbols = 1 if stated else lengths[1], 1
    if antennas > 1:
        return (
            f"{antennas} UE antennas; a bundle takes one. Pick one, or feed back all of them in "
            "a report: semcsi.report, POST /v1/report or `semcsi report`"
        )
    if symbols > 1:
        return f"{symbols} OFDM symbols; pass one of them, such as h[..., :1, :]"
    return None


def _what_would_fit(lengths: Shape, grid: Grid, axes: str | None) -> str:
    takes = (
        f"this model takes [{grid.antennas}, {grid.pilots}]{f' (read as {axes})' if axes else ''}: "
        f"{grid.antennas} antennas, one pilot every {grid.pilot_spacing} subcarriers "
        f"(or all {grid.subcarriers}), and at most one batch axis, which comes first"
    )
    if names := next((n for n in ORDERS if _places(lengths, n, grid, stated=True)), None):
        takes += f'. If the axes are {names}, add axes="{names}" (--axes on the command line)'
    return f"{takes}. For another grid, use reports or train a bundle"
