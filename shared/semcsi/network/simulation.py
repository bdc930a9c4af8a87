"""Runs the drops, keeps those that are finished, and sums them up."""

import hashlib
import io
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from semcsi.api.client import Client
from semcsi.data.atomic import write_bytes
from semcsi.errors import InputError
from semcsi.evaluation.results import Row, Scores, versions
from semcsi.network.drop import Measures, run_drop
from semcsi.network.settings import Network, Reporting
from semcsi.network.summary import labels_of, summarise
from semcsi.network.uplink import Uplink


@dataclass(frozen=True)
class Simulation:
    """Throughput is in Mbit/s and overhead in bit/s, both for one user."""

    network: Network
    seed: int
    drops: int
    rows: list[Row]
    """One for each reporting: `mean_mbps`, `edge_mbps`, `overhead_bps` and more."""
    matches: list[Row]
    """For each scheme and each row of eType II, the overhead that does as well, and the gain."""
    scores: list[Scores]
    """For each row, the measures of each user, drop after drop."""

    def to_json(self) -> Row:
        return {
            "seed": self.seed,
            "drops": self.drops,
            "network": self.network.model_dump(),
            "versions": versions(),
            "rows": self.rows,
            "matches": self.matches,
        }


def simulate(
    reportings: Sequence[Reporting],
    network: Network | None = None,
    *,
    drops: int = 8,
    seed: int = 0,
    executor: Executor | None = None,
    folder: Path | str | None = None,
    services: Client | None = None,
    advance: Callable[[int], object] = lambda drops: None,
) -> Simulation:
    """The throughput of a whole network under each way of reporting. Needs the `sionna` extra.

    Args:
        drops: independent placements of the users. More drops with one seed extend fewer.
        executor: runs the drops; by default this thread does. It needs no access to `folder`.
        folder: keeps each finished drop, and a later call takes from it what it can.
        services: make and read the reports there, and not in this process.
        advance: is told how many more drops are finished.
    """
    network = network or Network()
    _check(reportings, drops, seed)
    scores = run_drops(reportings, network, drops, seed, executor, folder, services, advance)
    return Simulation(network, seed, drops, *summarise(scores, network, drops, seed), scores)


def run_drops(
    reportings: Sequence[Reporting],
    network: Network,
    drops: int,
    seed: int,
    executor: Executor | None = None,
    folder: Path | str | None = None,
    services: Client | None = None,
    advance: Callable[[int], object] = lambda drops: None,
) -> list[Scores]:
    """Each user's measures under each reporting; see `simulate`."""
    uplinks = [Uplink(reporting, network, services) for reporting in reportings]
    if (longest := max(each.period_ms for each in uplinks)) > network.duration_ms:
        raise InputError(
            f"period_ms is {longest}, so not every user reports in a duration_ms of "
            f"{network.duration_ms}"
        )
    labels = [labels_of(*pair) for pair in zip(reportings, uplinks, strict=True)]
    names = [_fingerprint(*pair, network, seed) for pair in zip(uplinks, labels, strict=True)]
    if twice := [own for own, name in zip(labels, names, strict=True) if names.count(name) > 1]:
        raise InputError("{method} {setting}".format(**twice[0]).strip() + " is there twice")

    store = _Store(folder)
    missing = {
        drop: absent
        for drop in range(drops)
        if (absent := [index for index, name in enumerate(names) if not store.has(name, drop)])
    }
    advance(drops - len(missing))
    jobs = {
        drop: (network, [reportings[index] for index in absent], seed, drop, services)
        for drop, absent in missing.items()
    }
    with closing(_run(jobs, executor)) as finished:
        for drop, results in finished:
            for index, measures in zip(missing[drop], results, strict=True):
                store.put(names[index], drop, measures)
            advance(1)

    scores = [Scores(own) for own in labels]
    for own, name in zip(scores, names, strict=True):
        for drop in range(drops):
            own.add(store.get(name, drop).items())
    return scores


def _check(reportings: Sequence[Reporting], drops: int, seed: int) -> None:
    is_list = isinstance(reportings, Sequence) and len(reportings) > 0
    if not (is_list and all(isinstance(each, Reporting) for each in reportings)):
        raise InputError("simulate takes a list of Reporting, such as [Reporting(bits=128)]")
    if drops < 2:
        raise InputError(f"drops is {drops}; an interval needs at least 2")
    if seed < 0:
        raise InputError(f"seed is {seed}; it must not be negative")


def _fingerprint(uplink: Uplink, labels: Row, network: Network, seed: int) -> str:
    """Names all that a drop's result depends on, after one trial, so that a refusal comes at once.

    A scheme's code or weights may change under one name, so what it makes of some channels is part
    of the name.
    """
    made, known = uplink.probe()
    numbers = {name: versions()[name] for name in ("semcsi", "sionna", "torch")}
    stated = labels, network, seed, numbers, made.format, made.payload
    parts = repr(stated).encode(), known.precoders.tobytes(), known.sinr.tobytes()
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _run(jobs: dict[int, Any], executor: Executor | None) -> Generator[tuple[int, list[Measures]]]:
    """Each drop's number and results, as it finishes."""
    if executor is None:
        yield from ((drop, run_drop(*job)) for drop, job in jobs.items())
        return
    futures = {executor.submit(run_drop, *job): drop for drop, job in jobs.items()}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


class _Store:
    """The results of each reporting and drop, also on disk if there is a folder."""

    def __init__(self, folder: Path | str | None) -> None:
        self._folder = None if folder is None else Path(folder)
        self._held: dict[tuple[str, int], Measures] = {}
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)

    def has(self, name: str, drop: int) -> bool:
        """A file that is damaged counts as missing, and is made again."""
        if self._folder:
            with suppress(OSError, ValueError, EOFError, BadZipFile):
                content = (self._folder / f"{drop}-{name}.npz").read_bytes()
                self._held[name, drop] = dict(np.load(io.BytesIO(content)))
        return (name, drop) in self._held

    def get(self, name: str, drop: int) -> Measures:
        return self._held[name, drop]

    def put(self, name: str, drop: int, measures: Measures) -> None:
        self._held[name, drop] = measures
        if self._folder:
            np.savez(content := io.BytesIO(), **measures)  # type: ignore[arg-type]
            write_bytes(self._folder / f"{drop}-{name}.npz", content.getvalue())
