"""A bundle's feedback as it travels from the UE to the gNB."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import UnionType
from typing import Any, ClassVar, Self

import numpy as np

from semcsi.errors import InputError, ShapeError
from semcsi.messages import Message
from semcsi.radio.axes import as_array, is_tensor
from semcsi.radio.types import Array, Real

# float32 amplitudes lose digits, or overflow, not far outside this.
POWER_LIMIT_DB = 700


@dataclass(slots=True, eq=False)
class Feedback(Message):
    """One sample's feedback, or a batch's. It has an embedding or a payload, never both."""

    NOUN = "feedback"
    JSON_TYPES: ClassVar[dict[str, type | UnionType]] = {
        "model_id": str,
        "layout": str,
        "power_db": int | float | list,
        "embedding": list,
        "payload": str | list,
        "bits": int,
        "site_specific": bool,
    }
    REQUIRED = MAKER = ("model_id",)
    PER_SAMPLE = "power_db", "embedding", "payload"

    model_id: str
    layout: str | None = None
    power_db: float | Real | None = None
    """10·log10 of the channel's mean |h|², which only scales the CSI. Bundles that 0.1.0 made
    count the noise in the pilots too."""
    embedding: Real | None = None
    """[value] or [batch, value]."""
    payload: str | list[str] | None = None
    """Hex."""
    bits: int | None = None
    site_specific: bool = False

    def __post_init__(self) -> None:
        for name in ("embedding", "power_db"):
            if isinstance(values := getattr(self, name), list):
                setattr(self, name, _rectangular(values, name))
            elif is_tensor(values):
                setattr(self, name, as_array(values, name))
        if (self.embedding is None) == (self.payload is None):
            raise InputError("feedback needs either `embedding` or `payload`, and not both")
        if self.embedding is not None:
            if self.bits is not None:
                raise InputError("`bits` belongs with a payload, not with an embedding")
            if self.embedding.ndim not in (1, 2):
                raise ShapeError(
                    f"embedding has shape {list(self.embedding.shape)}, not 1 or 2 axes"
                )
        if not (samples := len(self)):
            raise ShapeError("the feedback is empty")
        if self.power_db is not None and (count := getattr(self.power_db, "size", 1)) != samples:
            raise ShapeError(f"power_db has {count} values for {samples} samples")

    @property
    def single(self) -> bool:
        """One sample that is not in a list; its results are not in a list either."""
        return isinstance(self.payload, str) if self.embedding is None else self.embedding.ndim == 1

    def __len__(self) -> int:
        if self.single:
            return 1
        return len(self.payload or ()) if self.embedding is None else len(self.embedding)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the batch; empty for one sample."""
        return () if self.single else (len(self),)

    def reshape(self, shape: tuple[int, ...]) -> Self:
        if len(shape) > 1:
            raise ShapeError(f"feedback has at most one batch axis, not {list(shape)}")
        return Message.reshape(self, shape)

    def _array(self, name: str) -> Array:
        values = np.asarray(getattr(self, name), object if name == "payload" else None)
        return values if name == "embedding" else values.reshape(self.shape)

    def _kind(self) -> dict[str, object]:
        content = "a payload" if self.embedding is None else f"{self.embedding.shape[-1]} floats"
        return {
            "model_id": self.model_id,
            "layout": self.layout,
            "bits": self.bits,
            "content": content,
            "site_specific": self.site_specific,
        }

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        payload = fields.get("payload")
        if isinstance(payload, list) and not all(isinstance(text, str) for text in payload):
            raise InputError("payload must be hex text, or a list of such texts")
        # In float32, as the encoder made them. The decoder refuses what overflows.
        with np.errstate(over="ignore"):
            arrays = {
                name: _rectangular(fields[name], name).astype(np.float32)
                for name in ("embedding", "power_db")
                if isinstance(fields.get(name), list)
            }
        fields = fields | arrays
        return cls(**fields)


def _rectangular(values: Sequence[Any], name: str) -> Real:
    with suppress(ValueError):
        array = np.array(values)
        if array.dtype.kind in "fiu":
            return array.astype(float, copy=False)
    raise ShapeError(f"{name} is ragged, or holds more than numbers")
