"""What the UE and the gNB agree on before any report is sent."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    WrapValidator,
    field_serializer,
    model_validator,
)

from semcsi.errors import InputError, explain
from semcsi.plugins import call
from semcsi.radio.axes import MAX_PORTS, MAX_RX, MAX_TONES
from semcsi.radio.layout import LAYOUTS, Layout
from semcsi.radio.panel import Panel
from semcsi.radio.types import Index
from semcsi.reports import registry

MAX_SUBBANDS = 275  # one for each PRB of the widest carrier
MAX_RANK = 4
MAX_HISTORY = 32
MAX_AHEAD = 16
MAX_BITS = 2**16


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _listed(value: Any) -> Any:
    """A list may come as an array, as text with commas in a query, or as MATLAB's lone number."""
    if isinstance(value, str):
        return value if value in LAYOUTS else value.split(",", MAX_PORTS)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return [value] if isinstance(value, int | float) else value


def _one_error(message: str) -> WrapValidator:
    """pydantic would complain about each side of a union."""

    def validator(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(message) from None

    return WrapValidator(validator)


NUMBER = BeforeValidator(_no_flag)
Count = Annotated[int, Field(ge=1), NUMBER]
Layers = Annotated[int, Field(ge=1, le=MAX_RANK), NUMBER]
Rank = Annotated[Layers | Literal["auto"], _one_error(f"must be 1 to {MAX_RANK}, or auto")]
PortOrder = Annotated[
    Layout | Annotated[tuple[Annotated[int, NUMBER], ...], Field(max_length=MAX_PORTS)],
    BeforeValidator(_listed),
    _one_error(f"must be one of {', '.join(LAYOUTS)}, or a list of port numbers"),
]
Phases = Annotated[
    tuple[Annotated[float, NUMBER], ...], Field(max_length=MAX_PORTS), BeforeValidator(_listed)
]
SchemeChoice = Annotated[
    Any,
    PlainValidator(registry.name_or_entry),
    PlainSerializer(str, return_type=str),
    WithJsonSchema({"type": "string"}),
]


class ReportConfig(BaseModel):
    """The array, the band, and how reports are made. It cannot be changed; see `replace`.

    A scheme's own parameters, such as eType II's `combination`, are further fields.
    """

    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    columns: Count = Field(le=MAX_PORTS, description="N1: ports across, in one polarisation.")
    rows: Count = Field(le=MAX_PORTS, description="N2: ports upward, in one polarisation.")
    polarisations: Count = Field(default=2, le=2, description="1 or 2.")
    layout: PortOrder = Field(
        description="The order of the ports, in the channel and the precoders: a name, or for each "
        "port in 3gpp order its index in yours."
    )
    calibration: Phases | None = Field(
        default=None, description="The phase error of each of your ports, in degrees."
    )
    tones: Count = Field(
        le=MAX_TONES, description="Equally spaced channel estimates: PRBs or subcarriers."
    )
    subband: Count = Field(
        default=4, le=MAX_TONES, description="Tones of one precoder. The last may have fewer."
    )
    precoders_per_cqi: Annotated[int, Field(ge=1, le=2), NUMBER] | None = Field(
        default=None,
        description="The standard's R. By default 1, or 2 for etype2 above 19 precoders.",
    )
    first_subband: Count | None = Field(
        default=None,
        description="Tones in the first CQI subband, if the band does not start on an edge.",
    )
    scheme: SchemeChoice = Field(
        default=registry.DEFAULT, description="paths, etype2, type1, or a scheme of your own."
    )
    bits: Annotated[int, Field(ge=1, le=MAX_BITS), NUMBER] | None = Field(
        default=None,
        description="The most that a report may take. For paths 16 to 1,024, or 32 to 4,096 for "
        "the channel, and by default 128. The standard's schemes set their own size.",
    )
    rank: Rank = Field(default=1, description="Layers: 1 to 4, or auto for the UE to choose.")
    max_rank: Layers | None = Field(
        default=None, description="The highest rank that auto may choose."
    )
    cqi_table: Literal["256qam", "64qam"] = Field(
        default="256qam", description="TS 38.214 Table 5.2.2.1-3 or -2."
    )
    objective: Literal["rate", "sgcs", "channel"] = Field(
        default="rate",
        description="rate keeps the subspace that carries the data, sgcs each eigenvector, and "
        "channel the channel itself.",
    )
    receivers: Annotated[int, Field(ge=1, le=MAX_RX), NUMBER] | None = Field(
        default=None, description="UE antennas in a report of the channel. The UE fills it in."
    )
    history: Count = Field(
        default=1, le=MAX_HISTORY, description="Equally spaced estimates in time, oldest first."
    )
    ahead: Annotated[float, NUMBER] = Field(
        default=0.0,
        ge=0,
        le=MAX_AHEAD,
        description="Report the channel of this many sample periods after the last estimate.",
    )
    denoise: bool | None = Field(
        default=None,
        description="By default noise is removed only if estimate_noise is given. true measures "
        "it if it is not given; false never removes it.",
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    # Marked as pydantic's own, so that a request which holds a configuration does not call it.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _only_the_schemes_options(cls, fields: Any) -> Any:
        """Another scheme's options are dropped, so that `replace` can change the scheme."""
        if not isinstance(fields, dict):
            return fields
        core = {name: value for name, value in fields.items() if name in cls.model_fields}
        given = {n: value for n, value in fields.items() if n not in core and value is not None}
        scheme = core["scheme"] = registry.name_or_entry(fields.get("scheme", registry.DEFAULT))
        if (entry := registry.known(scheme)) is None:
            return core | given  # a service that knows the scheme will check them
        for name in [name for name in given if name not in entry.options.model_fields]:
            if (owner := registry.owner_of(name)) is None:
                raise ValueError(f"unknown field {name[:40]!r}")
            if "scheme" not in fields:
                raise ValueError(f"{name} is for another scheme; also set scheme to {owner}")
            del given[name]
        if clash := entry.options.model_fields.keys() & {*cls.model_fields, *vars(cls)}:
            raise ValueError(f"{entry}'s option {min(clash)} has the name of a common field")
        try:
            return core | entry.options(**given).model_dump(mode="json")
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.ports > MAX_PORTS:
            raise ValueError(
                f"columns × rows × polarisations is {self.ports} ports; the limit is {MAX_PORTS}"
            )
        if self.subbands > MAX_SUBBANDS:
            raise ValueError(
                f"tones / subband is {self.subbands} subbands; the limit is {MAX_SUBBANDS}"
            )
        self.panel.places(self.layout)
        if self.calibration is not None and len(self.calibration) != self.ports:
            raise ValueError(
                f"calibration has {len(self.calibration)} phases; the array has {self.ports} ports"
            )
        if self.rank != "auto" and self.rank > self.ports:
            raise ValueError(f"rank is {self.rank}, but the array has only {self.ports} ports")
        if self.rank != "auto" and self.rank > (self.max_rank or MAX_RANK):
            raise ValueError(f"rank is {self.rank}, but max_rank is {self.max_rank}")
        if self.ahead and self.history == 1:
            raise ValueError("ahead needs a history of at least 2 estimates to predict from")
        self._settle()
        if (self.first_subband or 0) > self.cqi_subband:
            raise ValueError(
                f"first_subband is {self.first_subband}, but a whole subband has only "
                f"{self.cqi_subband} tones (TS 38.214 §5.2.1.4)"
            )
        return self

    def _settle(self) -> None:
        """Fill in what depends on the scheme, before anyone else holds this frozen object."""
        fields, entry = vars(self), registry.known(self.scheme)
        if entry and hasattr(entry.prototype, "complete"):
            fields |= call(f"{entry}.complete", entry.prototype.complete, self)
        fields["precoders_per_cqi"] = self.precoders_per_cqi or 1
        if self.objective != "channel":
            fields["receivers"] = None

    @field_serializer("layout", "calibration")
    def _as_in_json(self, value: Any) -> Any:
        return list(value) if isinstance(value, tuple) else value

    if not TYPE_CHECKING:  # or no misspelt attribute would be found

        def __getattr__(self, name: str) -> Any:
            """An option of another scheme reads as None."""
            try:
                return super().__getattr__(name)
            except AttributeError:
                if name.startswith("_") or registry.owner_of(name) is None:
                    raise
                return None

    def replace(self, **changes: Any) -> ReportConfig:
        """A checked copy, with some fields changed."""
        fields = dict(self)
        if "precoders_per_cqi" not in self.model_fields_set:
            del fields["precoders_per_cqi"]  # its default depends on the others
        if "scheme" in changes:
            entry = registry.known(registry.name_or_entry(changes["scheme"]))
            kept = entry.options.model_fields if entry else {}
            fields |= {name: None for name in self.options if name not in kept}
        return ReportConfig(**fields | changes)

    @property
    def options(self) -> dict[str, Any]:
        """The scheme's own parameters."""
        return self.model_extra or {}

    @property
    def panel(self) -> Panel:
        return Panel(self.columns, self.rows, self.polarisations)

    @property
    def ports(self) -> int:
        return self.columns * self.rows * self.polarisations

    @property
    def lead(self) -> int:
        """How many tones the first precoder is short of a whole subband."""
        return -(self.first_subband or 0) % self.subband

    @property
    def subbands(self) -> int:
        """How many precoders there are: the standard's N3."""
        return -(-(self.lead + self.tones) // self.subband)

    @property
    def starts(self) -> Index:
        """The first tone of each precoder."""
        return self._starts(self.subband)

    @property
    def cqi_subband(self) -> int:
        """The tones that share a CQI."""
        return self.subband * (self.precoders_per_cqi or 1)

    @property
    def cqi_starts(self) -> Index:
        """The first tone of each CQI subband."""
        return self._starts(self.cqi_subband)

    def _starts(self, size: int) -> Index:
        lead = -(self.first_subband or 0) % size
        starts: Index = np.maximum(np.arange(-lead, self.tones, size), 0)
        return starts

    @property
    def cqi_subbands(self) -> int:
        return len(self.cqi_starts)

    @property
    def layers(self) -> int:
        """The length of the precoders' last axis: the rank, or under `auto` the highest."""
        return min(self.max_rank or MAX_RANK, self.ports) if self.rank == "auto" else self.rank
