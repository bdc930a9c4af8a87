"""The noise, interference and timing under which schemes are compared."""

import math
from dataclasses import asdict, dataclass, field

from semcsi.errors import InputError
from semcsi.evaluation.results import Row
from semcsi.evaluation.schemes.timeline import Timeline
from semcsi.reports.config import MAX_RANK

MAX_GROUP = 32
MAX_INTERFERERS = 16
MAX_SNR_DB, MAX_INR_DB, LEAST_ESTIMATE_SNR_DB = 80, 40, -100


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """An SNR is a user's mean |h|² over the noise in one entry, when the gNB sends a power of 1."""

    snr_db: float = 0.0
    """At which one user is served, and at which `auto` chooses the rank."""
    group: int = 4
    """How many users are served at once under zero forcing."""
    group_snr_db: float = 10.0
    estimate_snr_db: float = math.inf
    """Of the UE's channel estimates."""
    interferers: int = 0
    """Other cells that each UE hears, all equally strong."""
    inr_db: float = 10.0
    """Their summed power at a UE antenna, over the noise."""
    interferer_rank: int = 2
    """The layers that each of them sends."""
    timeline: Timeline = field(default_factory=Timeline)

    def __post_init__(self) -> None:
        if not (abs(self.snr_db) <= MAX_SNR_DB and abs(self.group_snr_db) <= MAX_SNR_DB):
            raise InputError(f"the SNRs at which users are served must be within ±{MAX_SNR_DB} dB")
        if not self.estimate_snr_db >= LEAST_ESTIMATE_SNR_DB:
            raise InputError(
                f"the SNR of the estimates must be at least {LEAST_ESTIMATE_SNR_DB} dB"
            )
        if not 2 <= self.group <= MAX_GROUP:
            raise InputError(f"a group has 2 to {MAX_GROUP} users, not {self.group}")
        if not 0 <= self.interferers <= MAX_INTERFERERS:
            raise InputError(
                f"interferers is {self.interferers}; it must be 0 to {MAX_INTERFERERS}"
            )
        if not abs(self.inr_db) <= MAX_INR_DB:
            raise InputError(f"inr_db is {self.inr_db}; it must be within ±{MAX_INR_DB} dB")
        if not 1 <= self.interferer_rank <= MAX_RANK:
            raise InputError(
                f"an interferer has 1 to {MAX_RANK} layers, not {self.interferer_rank}"
            )

    @property
    def noise_power(self) -> float:
        """Of a user who is served alone."""
        return 10 ** (-self.snr_db / 10)

    @property
    def estimate_noise(self) -> float | None:
        return 10 ** (-self.estimate_snr_db / 10) if math.isfinite(self.estimate_snr_db) else None

    def to_json(self) -> Row:
        stated = asdict(self)
        stated |= stated.pop("timeline")
        if self.timeline.history > 1:
            stated |= self.timeline.prediction
        if self.estimate_noise is None:
            stated["estimate_snr_db"] = "inf"
        return stated
