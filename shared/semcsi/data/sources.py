"""Channels by name, for every command and for training."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semcsi.data.arrays import Reading
from semcsi.data.channels import Channels
from semcsi.data.clusters import random_clusters
from semcsi.data.files import MimoFile, PilotFile, StoredChannels
from semcsi.data.mimo import BLOCK, Band, MimoChannels
from semcsi.data.names import (
    BUILT_IN,
    CDL_MODELS,
    TR38901_MODELS,
    known_name,
    names_a_file,
    unknown_source,
)
from semcsi.data.sample import SPACING_HZ, load_sample
from semcsi.data.uma_sample import load_uma_sample
from semcsi.errors import InputError, TooLargeError
from semcsi.radio.axes import MAX_PORTS, MAX_SAMPLE_ENTRIES, MAX_TONES
from semcsi.radio.grid import Grid
from semcsi.radio.layout import PortOrder
from semcsi.radio.panel import Panel
from semcsi.radio.types import Complex

if TYPE_CHECKING:
    from semcsi.data.tr38901 import Setup

Values = dict[str, Any]
READING = tuple(field.name for field in fields(Reading))

# The defaults on a bundle's grid. 100 ns is TR 38.901's nominal delay spread.
GRID_USERS = 4000
GRID_MODEL = {"spacing_khz": 30.0, "carrier_ghz": 3.5, "delay_spread_ns": 100.0}

# The defaults for reports: the set-up of TR 38.843's CSI compression study.
MIMO_USERS = 1000
MIMO_SAMPLE_USERS = 256
ARRAYS = {"columns": 8, "rows": 2, "polarisations": 2, "receivers": 4}
BAND = {"tones": 52, "spacing_khz": 15.0, "stride": 12}
MIMO_MODEL = {"carrier_ghz": 4.0, "speed_kmh": 0.0, "delay_spread_ns": 300.0}


@dataclass(frozen=True, kw_only=True)
class Source(Reading):
    """The options that choose channels. One that was not given is None, and takes its default.

    An option that a source cannot honour is refused: it would put a result under a false
    description.
    """

    name: str = "sample"
    """A built-in name, a model of TR 38.901, a DeepMIMO name or folder, or a file."""
    users: int | None = None
    seed: int = 0
    download: bool = False
    columns: int | None = None
    rows: int | None = None
    polarisations: int | None = None
    receivers: int | None = None
    tones: int | None = None
    spacing_khz: float | None = None
    stride: int | None = None
    stacked: int | None = None
    carrier_ghz: float | None = None
    speed_kmh: float | None = None
    indoors: float | None = None
    delay_spread_ns: float | None = None
    device: str | None = None
    layout: PortOrder | None = None
    calibration: Sequence[float] | None = None
    samples: int | None = None
    """The length of a file's time axis."""
    eigenvectors: bool = False

    @property
    def is_file(self) -> bool:
        return names_a_file(self.name)

    def load(self, grid: Grid) -> Channels:
        """For a bundle: all of a site's users, or `users` new ones of a random model."""
        name, users = known_name(self.name), self.users or GRID_USERS
        channels: Channels
        values: Values
        if self.is_file:
            self._values("a file", {}, "layout", *READING)
            file = PilotFile(Path(self.name), grid, self)
            layout = file.axes.layout(None if self.layout is None else str(self.layout))
            channels, values = StoredChannels.of(file, layout), {"layout": layout}
        elif name == "clusters":
            values = self._values(name, {"spacing_khz": GRID_MODEL["spacing_khz"]})
            channels = random_clusters(users, self.seed, 1e3 * values["spacing_khz"])
        elif name in BUILT_IN:
            values = self._values(name, {"spacing_khz": SPACING_HZ / 1e3})
            channels = load_sample(1e3 * values["spacing_khz"])
        elif name in TR38901_MODELS:
            from semcsi.data.tr38901 import draw_channels

            values = self._model_values(GRID_MODEL)
            band = Band(spacing_hz=1e3 * values["spacing_khz"])
            setup = self._setup(values, panel=Panel.of(grid), band=band, receivers=1, stacked=1)
            channels = draw_channels(setup, users, self.seed)
        else:
            self._scenario_values({}, "spacing_khz")
            from semcsi.data.scenario import BANDWIDTH_HZ, load_scenario

            given = self.spacing_khz
            spacing_hz = 1e3 * given if given else BANDWIDTH_HZ / grid.subcarriers
            values = {"spacing_khz": spacing_hz / 1e3}
            channels = load_scenario(self.name, grid, spacing_hz=spacing_hz, download=self.download)
        return replace(channels, parameters=values)

    def load_mimo(self, times_s: Sequence[float] = (0.0,)) -> MimoChannels:
        """For reports. Users who move are sampled at `times_s`, from 0 upwards."""
        name, users = known_name(self.name), self.users or MIMO_USERS
        if self.is_file:
            return self._mimo_file()
        # `layout` may be stated for any source, since no port order is then read from the user.
        if name == "sample":
            kind = "the built-in sample; --channels uma draws users to order"
            values = self._fixed(kind, ARRAYS) | self._values(kind, BAND, *ARRAYS, "layout")
            channels = load_uma_sample(_sizes(values)[1]).first(self.users or MIMO_SAMPLE_USERS)
        elif name in BUILT_IN:
            single = self._fixed(name, {"polarisations": 1, "receivers": 1})
            values = self._values(name, ARRAYS | single | BAND, "layout")
            panel, band = _sizes(values)
            channels = (_clusters if name == "clusters" else _campus)(panel, band, users, self.seed)
        elif name in TR38901_MODELS:
            from semcsi.data.tr38901 import draw_mimo

            values = self._model_values(ARRAYS | BAND | MIMO_MODEL, "stacked", "device", "layout")
            panel, band = _sizes(values)
            setup = self._setup(
                values,
                panel=panel,
                band=band,
                receivers=values["receivers"],
                stacked=self.stacked,
                speed_kmh=values["speed_kmh"],
                times_s=list(times_s) if self.speed_kmh else [0.0],
            )
            values["stacked"] = setup.elements
            channels = draw_mimo(setup, users, self.seed, self.device or "cpu")
        else:
            values = self._scenario_values(ARRAYS | BAND, "layout")
            from semcsi.data.scenario_mimo import load_mimo_scenario

            channels = load_mimo_scenario(
                self.name,
                *_sizes(values),
                values["receivers"],
                users=users,
                seed=self.seed,
                download=self.download,
            )
        return replace(channels, parameters=values)

    def _mimo_file(self) -> MimoChannels:
        array = ("columns", "rows", "layout")
        others = ("tones", "calibration", "samples", "eigenvectors", *READING)
        values = self._values("a file", dict.fromkeys(array) | {"polarisations": 2}, *others)
        if missing := [f"--{name}" for name in array if values[name] is None]:
            raise InputError(
                f"{self.name} does not say how its ports lie; give {', '.join(missing)}"
            )
        panel = Panel(values["columns"], values["rows"], values["polarisations"])
        places = panel.places(values["layout"])
        file = MimoFile(
            Path(self.name),
            self,
            ports=panel.ports,
            tones=self.tones,
            history=self.samples or 1,
            eigenvectors=self.eigenvectors,
        )

        def blocks() -> Iterator[Complex]:
            for chunk in file.chunks():
                # Conjugated eigenvectors are the rows of a channel with one tone in each subband.
                channel = chunk.conj() if self.eigenvectors else chunk
                if self.calibration is not None:
                    channel = channel * np.exp(-1j * np.radians(self.calibration))[:, None]
                yield channel.take(places, -2)

        if self.calibration is not None:
            values["calibration"] = list(self.calibration)
            if len(self.calibration) != panel.ports:
                raise InputError(f"calibration needs a phase for each of the {panel.ports} ports")
        if not isinstance(self.layout, str):
            values["layout"] = places.tolist()
        channels = MimoChannels(
            name=file.path.name,
            parameters=values | {"receivers": file.receivers, "tones": file.tones},
            panel=panel,
            users=len(file),
            receivers=file.receivers,
            tones=file.tones,
            samples=file.history,
            eigenvectors=self.eigenvectors,
            blocks=blocks,
        )
        return channels.first(self.users).with_paths()

    def _setup(self, values: Values, **others: Any) -> Setup:
        """Also notes in `values` the share of users indoors, whose default the set-up holds."""
        from semcsi.data.tr38901 import Setup

        setup = Setup(model=self.name.lower(), carrier_hz=1e9 * values["carrier_ghz"], **others)
        if setup.model in CDL_MODELS:
            return replace(setup, delay_spread_s=values["delay_spread_ns"] / 1e9)
        setup = replace(setup, indoors=self.indoors)
        values["indoors"] = setup.share_indoors
        return setup

    def _model_values(self, defaults: Values, *others: str) -> Values:
        model = self.name.lower()
        if model in CDL_MODELS:
            return self._values(model, defaults, *others)
        # These draw each user's delay spread.
        defaults = {name: value for name, value in defaults.items() if name != "delay_spread_ns"}
        return self._values(model, defaults, "indoors", *others)

    def _scenario_values(self, defaults: Values, *others: str) -> Values:
        # A misspelt name should not read as advice to install DeepMIMO.
        if not (self.download or Path(self.name).is_dir() or find_spec("deepmimo")):
            raise unknown_source(self.name)
        return self._values("a DeepMIMO scenario", defaults, "download", *others)

    def _values(self, kind: str, defaults: Values, *others: str) -> Values:
        """The value in force of each of `defaults`. Refuses any option but those and `others`."""
        given = self._given()
        _refuse(given.keys() - {"name", "users", "seed", *defaults, *others}, kind)
        return {name: given.get(name, default) for name, default in defaults.items()}

    def _fixed(self, kind: str, values: Values) -> Values:
        """`values`, which may be stated but not changed."""
        given = self._given()
        _refuse({name for name, value in values.items() if given.get(name, value) != value}, kind)
        return values

    def _given(self) -> Values:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: v for name, v in values.items() if v is not None and v is not False}


def _campus(panel: Panel, band: Band, users: int, seed: int) -> MimoChannels:
    """In random order, since users who are served together should not be neighbours."""
    rays = load_sample(band.spacing_hz)
    chosen = np.random.default_rng(seed).permutation(len(rays))[:users]
    return MimoChannels.of_rays(rays.take(chosen), panel, band)


def _clusters(panel: Panel, band: Band, users: int, seed: int) -> MimoChannels:
    """Drawn a block at a time, so that more users with one seed extend fewer."""

    def block(number: int) -> MimoChannels:
        block_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
        return MimoChannels.of_rays(
            random_clusters(BLOCK, block_seed, band.spacing_hz), panel, band
        )

    def blocks() -> Iterator[Complex]:
        for number in itertools.count():
            yield from block(number).blocks()

    return replace(block(0), users=users, blocks=blocks)


def _refuse(names: set[str], kind: str) -> None:
    if names:
        options = ", ".join("--" + name.replace("_", "-") for name in sorted(names))
        raise InputError(f"{options} cannot be used with {kind}")


def _sizes(values: Values) -> tuple[Panel, Band]:
    """The array and band, refused past the limits of a report before any user is made."""
    panel = Panel(values["columns"], values["rows"], values["polarisations"])
    band = Band(values["tones"], 1e3 * values["spacing_khz"], values["stride"])
    for size, what, limit in (
        (panel.ports, "ports", MAX_PORTS),
        (band.tones, "tones", MAX_TONES),
        (values["receivers"] * panel.ports * band.tones, "entries", MAX_SAMPLE_ENTRIES),
    ):
        if size > limit:
            raise TooLargeError(f"a user would have {size} {what}; the limit is {limit}")
    return panel, band
