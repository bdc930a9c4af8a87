"""DeepMIMO v4 scenarios, read through the `deepmimo` package."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from semcsi.data.channels import Rays, fingerprint
from semcsi.data.names import unknown_source
from semcsi.errors import InputError, MalformedError
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array, Complex, Real

with redirect_stdout(io.StringIO()):  # it prints advice about its extras on import
    import deepmimo

BANDWIDTH_HZ = 10e6  # DeepMIMO's default
DEPARTURES = ("power", "phase", "delay", "aod_az", "aod_el")
ARRIVALS = ("aoa_az", "aoa_el")
PARAMETERS = "params.json"


@dataclass(frozen=True)
class Traced:
    """A scenario's links, from all base stations and snapshots, as DeepMIMO stores them."""

    name: str
    positions: Real
    """[link, 3], in metres."""
    matrices: dict[str, Real]
    """[link, path] each, in dBW, degrees and seconds; NaN where a link has no such path."""

    def present(self, spacing_hz: float) -> Array:
        """[link, path]. Like DeepMIMO, it leaves out what arrives after the symbol has ended."""
        present: Array = np.isfinite(sum(self.matrices.values()))
        delays = np.where(present, self.matrices["delay"] * spacing_hz, np.inf)
        present &= delays < 1 + delays.min(axis=1, keepdims=True)
        if not present.any():
            raise InputError(f"no user of {self.name} has a path")
        return present

    def gains(self) -> Complex:
        power, phase = self.matrices["power"], self.matrices["phase"]
        gains: Array = 10 ** (power / 20) * np.exp(1j * np.radians(phase))
        return gains

    def phase_steps(self, end: Literal["aod", "aoa"]) -> tuple[Real, Real]:
        """In cycles, over half a wavelength along +y and along +z, at the gNB or at the UE."""
        azimuth, zenith = (np.radians(self.matrices[f"{end}_{angle}"]) for angle in ("az", "el"))
        return np.sin(zenith) * np.sin(azimuth) / 2, np.cos(zenith) / 2


def read_scenario(scenario: str, matrices: Sequence[str], download: bool = False) -> Traced:
    """Read `matrices` of a folder, or of a name in DeepMIMO's scenarios folder."""
    folder = _locate(scenario, download)
    _check_folder(folder)
    _refuse_pickles(folder)
    try:
        with _as_scenarios_folder(folder), redirect_stdout(io.StringIO()):
            # deepmimo lower-cases a scenario's name, and refuses some; `.` is safe from both.
            links = list(_links(deepmimo.load(".", matrices=[*matrices, "rx_pos"])))
        positions = np.concatenate([link["rx_pos"] for link in links])
        return Traced(folder.name, positions, {key: _stack(links, key) for key in matrices})
    except Exception as error:  # deepmimo has no error types of its own
        raise MalformedError(
            f"{folder} is not a readable DeepMIMO v4 scenario: {error!r:.200}"
        ) from error


def load_scenario(
    scenario: str, grid: Grid, *, spacing_hz: float | None = None, download: bool = False
) -> Rays:
    """Every link that has a path, from all base stations, as `compute_channels` would make it.

    Each link is timed from its first arrival, where DeepMIMO keeps the time of flight.

    Args:
        scenario: a folder, or a name in DeepMIMO's scenarios folder.
        spacing_hz: subcarrier spacing; by default the grid spans 10 MHz.
    """
    traced = read_scenario(scenario, DEPARTURES, download)
    spacing_hz = spacing_hz or BANDWIDTH_HZ / grid.subcarriers
    present, power = traced.present(spacing_hz), traced.matrices["power"]
    ids = np.flatnonzero(np.isfinite(power).any(axis=1))
    u, v = traced.phase_steps("aod")
    rays = Rays(
        name=traced.name,
        site=fingerprint([ids, np.nanmax(power[ids], axis=1)]),
        ids=np.arange(len(power)),
        positions=traced.positions,
        gains=np.where(present, traced.gains() / np.sqrt(grid.subcarriers), 0).astype(np.complex64),
        u=np.where(present, u, 0).astype(np.float32),
        v=np.where(present, v, 0).astype(np.float32),
        delays=np.where(present, traced.matrices["delay"] * spacing_hz, 0).astype(np.float32),
    )
    return rays.take(np.flatnonzero(present.any(axis=1))).from_first_arrival()


def _locate(scenario: str, download: bool) -> Path:
    stored = Path(deepmimo.config.get("scenarios_folder")) / scenario.lower()
    for folder in (Path(scenario), stored):
        if folder.is_dir():
            return folder.resolve()
    if not download:
        raise unknown_source(scenario)
    try:
        with redirect_stdout(sys.stderr):
            deepmimo.download(scenario)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"could not download {scenario!r}: {error}") from error
    if not stored.is_dir():
        raise InputError(f"DeepMIMO did not deliver {scenario!r}; check the name and the network")
    return stored.resolve()


def _check_folder(folder: Path) -> None:
    """Name the usual reasons for which a folder is not a v4 scenario."""
    own, has_paths = (folder / PARAMETERS).exists(), any(folder.glob("power_*"))
    if not own and any(folder.glob("*params.mat")):
        raise InputError(
            f"{folder} has params.mat, so it is a DeepMIMO v3 scenario or older; semcsi reads "
            "v4, which has params.json. Fetch the v4 edition by its name with --download"
        )
    # A dynamic scenario has a folder for each snapshot, and its parameters in those or above them.
    if has_paths and _snapshots(folder if own else folder.parent) > 1:
        raise InputError(
            f"{folder} is one snapshot of a dynamic scenario; give the folder that holds them all"
        )
    inner = sorted(path.parent for path in folder.glob(f"*/{PARAMETERS}"))
    if own or (inner and _snapshots(inner[0]) > 1 and any(inner[0].glob("power_*"))):
        return
    if inner := inner or sorted(path.parents[1] for path in folder.glob(f"*/*/{PARAMETERS}")):
        raise InputError(f"{folder} holds scenarios; give one of them, such as {inner[0]}")
    raise InputError(f"{folder} is not a DeepMIMO v4 scenario, since it has no {PARAMETERS}")


def _snapshots(folder: Path) -> int:
    with suppress(OSError, ValueError, LookupError, TypeError):  # deepmimo reports a bad file
        return int(json.loads((folder / PARAMETERS).read_bytes())["scene"]["num_scenes"])
    return 1


def _refuse_pickles(folder: Path) -> None:
    """deepmimo opens .npz files with pickle allowed, which would run any code in them."""
    for path in folder.glob("**/*.npz"):
        _refuse_pickle(path)
    for link in (child for child in folder.iterdir() if child.is_symlink()):
        for path in link.glob("*.npz"):  # `**` does not follow links, and deepmimo does
            _refuse_pickle(path)


def _refuse_pickle(path: Path) -> None:
    try:
        with np.load(path, allow_pickle=False) as archive:
            for key in archive:
                archive[key]
    except (ValueError, TypeError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise MalformedError(f"{path} holds pickled objects or is damaged; not opened") from error


@contextmanager
def _as_scenarios_folder(folder: Path) -> Iterator[None]:
    before = deepmimo.config.get("scenarios_folder")
    deepmimo.config.set("scenarios_folder", str(folder))
    try:
        yield
    finally:
        deepmimo.config.set("scenarios_folder", before)


def _links(dataset: Any) -> Iterator[Any]:
    """One dataset for each base station, receiver set and snapshot."""
    if isinstance(dataset, deepmimo.MacroDataset):
        for child in dataset.datasets:
            yield from _links(child)
    else:
        yield dataset


def _stack(links: list[Any], key: str) -> Any:
    """[user, path] in float64 over all links, whose path counts may differ."""
    if any(link[key] is None for link in links):
        raise FileNotFoundError(f"a file of {key} is missing")
    parts = [np.asarray(link[key], np.float64) for link in links]
    width = max(part.shape[1] for part in parts)
    return np.concatenate(
        [np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=np.nan) for p in parts]
    )
