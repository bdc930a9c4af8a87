"""What the scorer keeps of each method, and what `evaluate` and `compare` return."""

import platform
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from semcsi.data.channels import Channels
from semcsi.data.mimo import MimoChannels
from semcsi.radio.types import Array, Index

Row = dict[str, Any]
Side = Literal["ue", "gnb"]
NAMING = ("method", "setting", "feedback", "bits", "snr_db")
# Packages that can shape a result. Only those that the process has imported are recorded.
PACKAGES = ("numpy", "numba", "onnxruntime", "torch", "sionna", "deepmimo")


@dataclass
class Scores:
    """One method's measures for each user, and the time that it took."""

    labels: Row
    """What was scored, such as its `method` and `bits`."""
    seconds: dict[Side, float] = field(default_factory=dict)
    size_bytes: int | None = None
    """Of the method's model or learned tables."""
    is_baseline: bool = False
    """Whether the other methods' leads and matching bits are taken against it."""
    _parts: dict[str, list[Array]] = field(default_factory=lambda: defaultdict(list))

    def add(self, measures: Iterable[tuple[str, Array]]) -> None:
        """The next batch of users."""
        for name, values in measures:
            self._parts[name].append(values)

    @property
    def name(self) -> Row:
        """The labels that tell this method's row from the others."""
        return {label: self.labels[label] for label in NAMING if label in self.labels}

    @property
    def users(self) -> dict[str, Array]:
        """Each measure, [user]."""
        return {name: np.concatenate(parts) for name, parts in self._parts.items()}

    def cost(self) -> Row:
        """Wall-clock milliseconds for one user of a batch, and the size in kB, where known."""
        users = sum(map(len, next(iter(self._parts.values()))))
        cost = {f"{side}_ms": round(1e3 * total / users, 4) for side, total in self.seconds.items()}
        return cost | ({} if self.size_bytes is None else {"size_kb": self.size_bytes / 1e3})


@dataclass(frozen=True)
class Result:
    about: Row
    """The channels, configuration, conditions, seed and versions."""
    rows: list[Row]
    """For each method and size, its bits and its measures with 95% intervals."""
    matches: list[Row]
    """The bits with which each method matches each size of a baseline, on each measure."""
    scores: list[Scores]
    """For each row, every user's measures (`.users`) and the time taken."""
    ids: Index
    """Each user's place in its source."""

    def to_json(self) -> Row:
        costs = [scores.name | scores.cost() for scores in self.scores]
        return self.about | {"rows": self.rows, "matches": self.matches, "costs": costs}


def describe_run(channels: Channels | MimoChannels, seed: int) -> Row:
    """What every result says of its channels, and of what made it."""
    return {
        "data": channels.name,
        "description": channels.description,
        "parameters": channels.parameters,
        "users": len(channels),
        "seed": seed,
        "versions": versions(),
    }


def versions() -> dict[str, str]:
    used = {name: sys.modules[name].__version__ for name in PACKAGES if name in sys.modules}
    return {"semcsi": version("semcsi"), "python": platform.python_version()} | {
        name: str(number) for name, number in used.items()
    }
