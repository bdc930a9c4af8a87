"""What is simulated: the network, and how its UEs report."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from semcsi.errors import InputError, explain

ESTIMATE_MS = 5  # from one CSI-RS to the next
GROUP_PRBS = 4  # are scheduled together: a resource block group
SAMPLE_PRBS = 2  # have one precoder at least, and the SINR is taken on the first of them
SECTORS = 3
# Sionna correlates the shadowing of every two users, for each cell.
MAX_USERS = 630
MAX_PERIOD_MS = 80
MAX_MS = 10_000
IDEAL = "ideal"


class _Checked(BaseModel):
    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy, with some fields changed."""
        return type(self)(**dict(self) | changes)


class Network(_Checked):
    """By default 3GPP's dense urban case at 4 GHz and 10 MHz, with full buffers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    sites: Literal[1, 7, 19] = Field(default=7, description="Of three cells; 7 and 19 wrap around.")
    distance_m: float = Field(default=200, ge=150, le=2000, description="From site to site.")
    users: int = Field(default=10, ge=1, description="Dropped in each cell's area.")
    indoors: float = Field(default=0.8, ge=0, le=1, description="The share of the users.")
    indoor_kmh: float = Field(default=3, ge=0, le=500, description="Their speed.")
    outdoor_kmh: float = Field(default=30, ge=0, le=500, description="The speed of the rest.")
    carrier_ghz: float = Field(default=4, ge=0.5, le=7.125, description="In FR1.")
    release: Literal["16.1", "19.2"] = Field(
        default="19.2", description="Of TR 38.901. The default is Sionna's, and `uma`'s."
    )
    prbs: int = Field(default=52, ge=24, le=72, multiple_of=GROUP_PRBS, description="At 15 kHz.")
    power_dbm: float = Field(default=41, ge=0, le=60, description="Of a cell.")
    noise_figure_db: float = Field(default=9, ge=0, le=30, description="Of a UE.")
    columns: int = Field(default=8, ge=1, le=16, description="N1: pairs of ports across.")
    rows: int = Field(default=2, ge=1, le=4, description="N2: pairs of ports upward.")
    stacked: int = Field(default=4, ge=1, le=32, description="Elements in a port.")
    receivers: Literal[2, 4, 8] = Field(default=4, description="UE antennas.")
    max_rank: int = Field(default=2, ge=1, le=4, description="The most layers of a user.")
    max_layers: int = Field(default=12, ge=1, le=24, description="The most layers of a cell.")
    delay_ms: int = Field(default=4, ge=1, le=20, description="From an estimate to its first use.")
    loss: float = Field(default=0.01, ge=0, le=0.5, description="The share of reports lost.")
    interferers: int = Field(
        default=6, ge=0, description="Cells whose beams a UE sees. Weaker ones count as noise."
    )
    warmup_ms: int = Field(default=40, ge=0, le=MAX_MS, description="Of a drop; not counted.")
    duration_ms: int = Field(default=80, ge=ESTIMATE_MS, le=MAX_MS, description="Counted after it.")

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.total_users > MAX_USERS:
            raise ValueError(f"sites × 3 × users is {self.total_users}; the limit is {MAX_USERS}")
        limits = {"receivers": self.receivers, "ports": self.ports, "max_layers": self.max_layers}
        for name, limit in limits.items():
            if self.max_rank > limit:
                raise ValueError(f"max_rank is {self.max_rank}, but {name} is only {limit}")
        return self

    @property
    def cells(self) -> int:
        return SECTORS * self.sites

    @property
    def total_users(self) -> int:
        return self.cells * self.users

    @property
    def ports(self) -> int:
        return 2 * self.columns * self.rows


class Reporting(_Checked):
    """One way for all UEs to report. Further fields, such as `bits`, go to `ReportConfig`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    scheme: Any = "paths"
    """A name, FILE.py:Class, a class or an object. `ideal` is the exact channel's eigenvectors,
    known a slot after every CSI-RS, whatever the other fields say."""
    period_ms: int = Field(default=20, ge=ESTIMATE_MS, le=MAX_PERIOD_MS, multiple_of=ESTIMATE_MS)
    subband: Literal[2, 4, 8] = 4
    """PRBs with one precoder."""
    cqi_subband: Literal[4, 8] = 4
    """PRBs with one CQI: `subband`, or twice that, which is the standard's R = 2."""
    predict: bool = True
    """Report the channel of the middle of the report's use, and not that of the last estimate."""

    @model_validator(mode="after")
    def _one_or_two_precoders(self) -> Self:
        if self.cqi_subband not in (self.subband, 2 * self.subband):
            raise ValueError(
                f"cqi_subband is {self.cqi_subband}, but must be 1 or 2 subbands of {self.subband}"
            )
        return self

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})
