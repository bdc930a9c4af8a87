"""A report as it travels from the UE to the gNB."""

from dataclasses import dataclass
from types import UnionType
from typing import Any, ClassVar, Self

import numpy as np

from semcsi.errors import InputError, ShapeError
from semcsi.messages import Message
from semcsi.radio.types import Array
from semcsi.reports.config import ReportConfig
from semcsi.reports.framing import stored_config

MAX_BATCH_AXES = 8
NESTED = list, tuple, np.ndarray


@dataclass(frozen=True, eq=False)
class Report(Message):
    """One sample's report, or a batch's. The gNB reads only `format`, `config` and `payload`.

    For one sample, `payload` is a string and the counts are integers. For a batch, `payload` is a
    list and the counts are arrays, nested like the channel's batch axes.
    """

    NOUN = "report"
    PER_SAMPLE = "payload", "bits", "rank", "cqi", "subband_cqi"
    JSON_TYPES: ClassVar[dict[str, type | UnionType]] = {
        "format": str,
        "config": dict,
        "payload": str | list,
        **dict.fromkeys(PER_SAMPLE[1:], int | float | list),
        "cqi_bits": int,
    }
    REQUIRED = "format", "config", "payload"
    MAKER = "format", "config"

    format: str
    """Names the bit format and its tables, and ends in a digest of the configuration."""
    config: ReportConfig
    payload: Any
    """Hex, most significant bit first."""
    bits: Any = None
    """How many bits the scheme made, with those of the rank under `auto`."""
    rank: Any = None
    cqi: Any = None
    """Wideband, 0 to 15, from `config.cqi_table`; only if the UE was given the noise power."""
    subband_cqi: Any = None
    """[..., subband]."""
    cqi_bits: int | None = None
    """What one sample's CQI takes to send. It is not part of `bits`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the batch; empty for one sample."""
        shape: list[int] = []
        probe = self.payload
        while isinstance(probe, NESTED):
            if not len(probe) or len(shape) == MAX_BATCH_AXES:
                raise ShapeError(f"payload is empty, or has more than {MAX_BATCH_AXES} axes")
            shape.append(len(probe))
            probe = probe[0]
        return tuple(shape)

    def payloads(self) -> list[str]:
        """Every sample's hex, in one flat list."""
        flat = [self.payload]
        for length in self.shape:
            if not all(isinstance(row, NESTED) and len(row) == length for row in flat):
                raise ShapeError("payload is ragged")
            flat = [item for row in flat for item in row]
        for sample, payload in enumerate(flat):
            if not isinstance(payload, str):
                raise InputError(f"the payload of sample {sample} is {payload!r:.40}, not hex text")
        return flat

    @staticmethod
    def from_indices(config: ReportConfig, indices: Any) -> Report:
        """The standard report that has these indices, as `semcsi.indices` names them."""
        from semcsi.reports.indices import from_indices  # which needs this module

        return from_indices(config, indices)

    def fields(self) -> dict[str, Any]:
        return super().fields() | {"config": self.config.model_dump(exclude_none=True)}

    def _array(self, name: str) -> Array:
        if name == "payload":
            return np.array(self.payloads(), object).reshape(self.shape)
        shape = self.shape + ((self.config.cqi_subbands,) if name == "subband_cqi" else ())
        try:
            # MATLAB's JSON drops axes of length 1.
            return np.asarray(getattr(self, name), np.int64).reshape(shape)
        except ValueError, TypeError, OverflowError:
            raise ShapeError(
                f"`{name}` must be integers of shape {list(shape)}, to match the payload"
            ) from None

    def _kind(self) -> dict[str, object]:
        return {"format": self.format} | {f"config.{name}": value for name, value in self.config}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        fields = fields | {"config": stored_config(fields["format"], fields["config"])}
        report = cls(**fields)
        return report._with(report._arrays())
