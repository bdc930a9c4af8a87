"""What travels from the UE to the gNB."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semcsi.errors import InputError, ShapeError
from semcsi.radio.types import Real

# float32 amplitudes lose digits, or overflow, not far outside this.
POWER_LIMIT_DB = 700


@dataclass(slots=True, eq=False)
class Feedback:
    """One sample's feedback, or a batch's. It has an embedding or a payload, never both."""

    model_id: str
    layout: str | None = None
    power_db: float | Real | None = None
    """10·log10(mean |pilots|²). It only scales the CSI."""
    embedding: Real | None = None
    """[value] or [batch, value]."""
    payload: str | list[str] | None = None
    """Hex."""
    bits: int | None = None
    site_specific: bool = False

    def __post_init__(self) -> None:
        if (self.embedding is None) == (self.payload is None):
            raise InputError("feedback needs either `embedding` or `payload`, and not both")
        if self.embedding is not None:
            if self.bits is not None:
                raise InputError("`bits` belongs with a payload, not with an embedding")
            if self.embedding.ndim not in (1, 2):
                raise ShapeError(
                    f"embedding has shape {list(self.embedding.shape)}, not 1 or 2 axes"
                )
        if not len(self):
            raise ShapeError("the feedback is empty")
        if self.power_db is not None and np.size(self.power_db) != len(self):
            raise ShapeError(
                f"power_db has {np.size(self.power_db)} values for {len(self)} samples"
            )

    @property
    def single(self) -> bool:
        """One sample that is not in a list; its results are not in a list either."""
        return isinstance(self.payload, str) if self.embedding is None else self.embedding.ndim == 1

    def __len__(self) -> int:
        if self.single:
            return 1
        return len(self.payload or ()) if self.embedding is None else len(self.embedding)

    @property
    def timing(self) -> str:
        """What delay zero is in the CSI made from this: the pilots' own, or the first path's."""
        return "absolute" if self.payload is None else "first_path"

    def split(self, size: int) -> Iterator["Feedback"]:
        """Batches of at most `size` samples."""
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            yield replace(self, **{k: v[start : start + size] for k, v in self._lists().items()})

    @staticmethod
    def join(parts: Sequence["Feedback"]) -> "Feedback":
        """Batches from one encoder as one."""
        if len(parts) == 1:
            return parts[0]
        lists = {k: np.concatenate([getattr(p, k) for p in parts]) for k in parts[0]._lists()}
        joined: dict[str, Any] = {k: v.tolist() if k == "payload" else v for k, v in lists.items()}
        return replace(parts[0], **joined)

    def _lists(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in ("power_db", "embedding", "payload")}
        return {name: value for name, value in values.items() if value is not None}
