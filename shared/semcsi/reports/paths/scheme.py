"""The `paths` scheme, as the report core calls it.

Building a configuration imports this module, so the compiled ones are imported only when needed.
"""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from semcsi.errors import InputError, ShapeError
from semcsi.radio.subbands import Modes, by_subband
from semcsi.radio.types import Complex
from semcsi.reports.config import ReportConfig
from semcsi.reports.paths.formats import CHANNEL, MAX_LAYERS, PRECODERS, Format
from semcsi.reports.paths.tables import Tables, read_tables, shipped_tables

if TYPE_CHECKING:
    from semcsi.reports.paths.coding import Case
    from semcsi.reports.paths.decoder import PathList

DEFAULT_BITS = 128
File = str | PathLike[str]


class Paths:
    """Precoders or a channel as a sum of plane waves over the array and the band.

    See docs/paths.md.

    Args:
        tables: A file from `semcsi fit`, in place of the tables for precoders.
        channel_tables: One from `semcsi fit --objective channel`, likewise.
    """

    reads_padding = True
    thread_safe = True

    def __init__(self, tables: File | None = None, channel_tables: File | None = None) -> None:
        self._tables = _load(tables, PRECODERS)
        self._channel_tables = _load(channel_tables, CHANNEL)
        self.format, self.channel_format = self._tables.name, self._channel_tables.name

    @property
    def size_bytes(self) -> int:
        return len(self._tables.as_json()) + len(self._channel_tables.as_json())

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, int]:
        bits, channel = config.bits or DEFAULT_BITS, config.objective == "channel"
        budgets = (CHANNEL if channel else PRECODERS).budgets
        if bits not in budgets:
            content = "the channel" if channel else "precoders"
            raise InputError(
                f"bits is {bits}; paths takes {budgets[0]} to {budgets[-1]} for {content}"
            )
        return {"bits": bits}

    def check(self, config: ReportConfig) -> None:
        _check_receivers(config.receivers or 1)

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        from semcsi.radio.modes import strongest_modes
        from semcsi.reports.paths import encoder, targets

        # Compiled code does not check its indices.
        if channel.shape[2:] != (config.ports, config.tones):
            raise ShapeError(
                f"the channel has shape {list(channel.shape)}; it must be [batch, rx, port, tone], "
                f"with {config.ports} ports and {config.tones} tones"
            )
        if config.objective != "channel":
            grouped = by_subband(channel.astype("complex64", copy=False), config.subband)
            return self.encode_modes(strongest_modes(grouped, config.layers), config)
        bits = _budget(config)
        case = self._case(config.model_copy(update={"receivers": channel.shape[1]}))
        given = targets.of_channel(channel, config.polarisations, bits)
        return encoder.encode(given, case, bits)[0]

    def encode_modes(self, modes: Modes, config: ReportConfig) -> list[str]:
        from semcsi.reports.paths import encoder, targets

        case = self._case(config)
        given = targets.of_modes(modes, config.polarisations, config.layers, case.subspace)
        return encoder.encode(given, case, _budget(config))[0]

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        return self._decode(payloads, config)[0]

    def decode_channel(self, payloads: list[str], config: ReportConfig) -> Complex:
        return self._decode(payloads, config)[0].transpose(0, 3, 2, 1)

    def paths(self, payload: str, config: ReportConfig) -> PathList:
        """The paths that a string of 0 and 1 lists."""
        return self._decode([payload], config)[1]

    def _decode(self, payloads: list[str], config: ReportConfig) -> tuple[Complex, PathList]:
        from semcsi.reports.paths import decoder

        bits = _budget(config)
        for payload in payloads:
            if len(payload) < bits:
                raise InputError(f"it ends after {len(payload)} of its {bits} bits")
            if "1" in payload[bits:]:
                raise InputError(f"it goes on past its {bits} bits")
        return decoder.decode([payload[:bits] for payload in payloads], self._case(config), bits)

    def _case(self, config: ReportConfig) -> Case:
        from semcsi.reports.paths.coding import Case

        array, sides = (config.columns, config.rows), config.polarisations
        if config.objective != "channel":
            subspace = config.objective == "rate" and config.layers > 1
            return Case(self._tables, (*array, config.subbands), sides, config.layers, subspace)
        if config.receivers is None:
            raise InputError("config lacks `receivers`, the number of UE antennas")
        _check_receivers(config.receivers)
        return Case(self._channel_tables, (*array, config.tones), sides, config.receivers, False)


def _load(file: File | None, format: Format) -> Tables:
    return shipped_tables(format) if file is None else read_tables(Path(file), format)


def _check_receivers(receivers: int) -> None:
    if receivers > MAX_LAYERS:
        raise InputError(
            f"the channel has {receivers} UE antennas; paths sends that of up to {MAX_LAYERS}"
        )


def _budget(config: ReportConfig) -> int:
    """The core may have taken a few bits off what `complete` allowed."""
    bits, format = config.bits or 0, CHANNEL if config.objective == "channel" else PRECODERS
    if not 0 < bits <= format.budgets[-1]:
        raise InputError(f"bits is {config.bits}; paths takes up to {format.budgets[-1]}")
    return bits
