"""A payload: the rank's bits under `auto`, a channel's scale and the scheme's bits, as hex."""

import hashlib
import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from semcsi.errors import InputError, ModelMismatchError
from semcsi.reports import registry
from semcsi.reports.config import MAX_BITS, ReportConfig
from semcsi.reports.scheme import CheckedScheme, find_scheme

HEX = re.compile("[0-9a-fA-F]*")
DIGEST = re.compile("/[0-9a-f]{8}$")
DECODING_FIELDS = (
    *("columns", "rows", "polarisations", "layout", "calibration"),
    *("tones", "subband", "precoders_per_cqi", "first_subband"),
    *("bits", "rank", "max_rank", "objective", "receivers"),
)
"""With the scheme's options, these give a payload its meaning."""

OCTAVE_BITS = 8
LOWEST_OCTAVE = -140
"""A channel's scale is 2^x, with x in 256 octaves from here. That leaves its peaks room."""
FRACTION_BITS = {32: 1, 64: 2, 128: 3, 256: 4, 512: 5, 1024: 6, 2048: 7, 4096: 8}
"""The bits of x below the point, from each budget on. Each is worth 6 dB of the scale's error."""


class Frame(NamedTuple):
    choice: int
    """The place of the rank among those that may be reported."""
    bits: str
    """The scheme's own."""
    scale: float = 0.0
    """The root of the mean power, in a report of the channel."""


class Framing:
    """How the reports of one configuration are put together. `framing_of` remembers these.

    Hex holds a multiple of four bits, and zeros fill the last digit. For a scheme that cannot
    tell where its own bits end, a single 1 comes before those zeros. It is not counted as sent.
    """

    def __init__(self, config: ReportConfig, scheme: CheckedScheme) -> None:
        self.config, self.scheme = config, scheme
        self.holds_channel = config.objective == "channel"
        self.scheme_format = scheme.channel_format if self.holds_channel else scheme.format
        self.format = f"{self.scheme_format}/{_digest(config)}"
        self.max_bits = config.bits or MAX_BITS
        self.ranks = _allowed_ranks(config, scheme)
        self.rank_bits = (len(self.ranks) - 1).bit_length()
        reached = [bits for budget, bits in FRACTION_BITS.items() if budget <= self.max_bits]
        self._fraction_bits = max(reached, default=0)
        self._scale_bits = (OCTAVE_BITS + self._fraction_bits) * self.holds_channel
        self.header_bits = self.rank_bits + self._scale_bits
        if self.header_bits > self.max_bits:
            raise InputError(f"bits is {config.bits}; the rank and scale take {self.header_bits}")
        self.configs = [self._for_scheme(rank) for rank in self.ranks]
        """What the scheme is given for each rank that may be reported, from the lowest."""

    def _for_scheme(self, rank: int) -> ReportConfig:
        """With its own budget, and for precoders with zero tones that fill the first subband."""
        config = self.config
        fields = {"rank": rank, "max_rank": self.ranks[-1]}
        if config.bits:
            fields["bits"] = config.bits - self.header_bits
        if config.first_subband and not self.holds_channel:
            fields["tones"] = config.lead + config.tones
            fields["first_subband"] = config.lead + config.first_subband
        return config.model_copy(update=fields)

    def pack(self, frame: Frame) -> str:
        bits = _field(frame.choice, self.rank_bits)
        if self.holds_channel:
            bits += _field(self._scale_code(frame.scale), self._scale_bits)
        bits += frame.bits
        if not self.scheme.reads_padding:
            bits += "1"
        bits += "0" * (-len(bits) % 4)
        return f"{int('1' + bits, 2):x}"[1:]  # the leading 1 keeps the leading zeros

    def unpack(self, payload: str) -> Frame:
        """The inverse of `pack`, but for any padding that the scheme reads itself."""
        digits = -(-(self.max_bits + (not self.scheme.reads_padding)) // 4)
        if len(payload) > digits:
            raise InputError(
                f"it has {len(payload)} hex digits, but {self.max_bits} bits take at most {digits}"
            )
        if not HEX.fullmatch(payload):
            raise InputError(f"{payload!r:.40} is not hex")
        bits = f"{int('1' + payload, 16):b}"[1:]
        if not self.scheme.reads_padding:
            bits, end, _ = bits.rpartition("1")
            if not end:
                raise InputError("it lacks the 1 that marks the end of its bits")
        if len(bits) < self.header_bits:
            raise InputError(f"it ends before its {'scale' if self.holds_channel else 'rank'}")
        choice = int("0" + bits[: self.rank_bits], 2)
        if choice >= len(self.configs):
            raise InputError("it names a rank that this configuration does not have")
        code = int("0" + bits[self.rank_bits : self.header_bits], 2)
        scale = 2 ** (LOWEST_OCTAVE + code / 2**self._fraction_bits) if code else 0.0
        return Frame(choice, bits[self.header_bits :], scale)

    def _scale_code(self, scale: float) -> int:
        """0 stands for a scale of zero."""
        if scale == 0:
            return 0
        code: int = round((float(np.log2(scale)) - LOWEST_OCTAVE) * 2**self._fraction_bits)
        if not 0 < code < 2**self._scale_bits:
            raise InputError(f"a scale of {scale:.1e} is beyond complex64; rescale the channel")
        return code


def framing_of(config: ReportConfig) -> Framing:
    """For new reports."""
    return _framing(config, find_scheme(config.scheme), None)


def framing_for(format: str, config: ReportConfig) -> Framing:
    """For a report that has this format, which must have been made with this configuration."""
    scheme, name = find_scheme(config.scheme), DIGEST.sub("", str(format))
    if name in scheme.earlier_formats:
        return _framing(config, scheme, name)
    if config.objective == "channel" and config.receivers is None:
        raise InputError("config lacks `receivers`; pass on the configuration that the UE returned")
    if name not in (scheme.format, scheme.channel_format):
        raise ModelMismatchError(
            f"the report has format {format!r:.60}, but scheme {scheme} here reads "
            f"{scheme.channel_format if config.objective == 'channel' else scheme.format!r}"
        )
    framing = _framing(config, scheme, None)
    # Reports that 0.2.0 stored have no digest.
    if format not in (framing.format, framing.scheme_format):
        fields = ", ".join([*DECODING_FIELDS, *config.options])
        raise ModelMismatchError(
            "the report's format shows that the UE had another `config`; pass it on unchanged. "
            f"One of these is lost or differs: {fields}"
        )
    return framing


def stored_config(format: str, fields: dict[str, Any]) -> ReportConfig:
    """A report's configuration from its JSON. Earlier formats have one precoder for each CQI."""
    entry = registry.known(str(fields.get("scheme", registry.DEFAULT)))
    if entry and format in find_scheme(entry).earlier_formats:
        fields = fields | {"precoders_per_cqi": 1}
    return ReportConfig(**fields)


@lru_cache(maxsize=256)
def _framing(config: ReportConfig, scheme: CheckedScheme, earlier: str | None) -> Framing:
    if earlier is None:
        # The configuration may have been built before this process knew its scheme.
        return Framing(config.replace(), scheme)
    reader = scheme.earlier_formats[earlier]
    checked = CheckedScheme(scheme.name, reader, reader)
    checked.reads_padding = scheme.reads_padding
    return Framing(config.replace(precoders_per_cqi=1), checked)


def _allowed_ranks(config: ReportConfig, scheme: CheckedScheme) -> list[int]:
    """The ranks that the scheme accepts. If there is none, its refusal of the first is raised."""
    ranks, refusals = [], []
    for rank in range(1, config.layers + 1) if config.rank == "auto" else [config.layers]:
        try:
            scheme.check(config.model_copy(update={"rank": rank}))
            ranks.append(rank)
        except InputError as error:
            refusals.append(error)
    if not ranks:
        raise refusals[0]
    return ranks


def _digest(config: ReportConfig) -> str:
    """Fields that are not set are left out, so that a field which is added later changes none."""
    fields = {name: getattr(config, name) for name in DECODING_FIELDS} | config.options
    stated = {name: value for name, value in fields.items() if value is not None}
    plain = json.loads(json.dumps(stated), parse_float=_short_number, parse_int=_short_number)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:8]


def _short_number(text: str) -> str:
    """Other languages write 2.0 as 2 and −0 as 0, and keep fewer digits."""
    return f"{float(text) + 0:.6g}"


def _field(value: int, width: int) -> str:
    return f"{value:0{width}b}" if width else ""
