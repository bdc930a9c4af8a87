"""The `paths` scheme, as the report core calls it."""

from functools import lru_cache, partial
from os import PathLike
from pathlib import Path

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Complex
from semcsi.reports.config import ReportConfig
from semcsi.reports.paths.decoder import PathList, add_up, read_paths, separate_layers
from semcsi.reports.paths.encoder import Encoder
from semcsi.reports.paths.model import Model, lay_out
from semcsi.reports.paths.modes import weighted_modes
from semcsi.reports.paths.rangecoder import MAX_BITS
from semcsi.reports.paths.tables import SHIPPED, fingerprint, read_tables

VERSION = "paths-1"
MIN_BITS = 13  # the least budget, 16, less what `auto` may take from it


class Paths:
    """Precoders as a sum of plane waves over the array and the band. See docs/reports.md.

    Args:
        tables: A file from `semcsi fit`, in place of the tables that come with semcsi.
    """

    reads_padding = True
    thread_safe = True

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, int]:
        bits = config.bits or 128
        if not 16 <= bits <= MAX_BITS:
            raise InputError(f"bits is {bits}; paths takes 16 to {MAX_BITS}")
        return {"bits": bits}

    def __init__(self, tables: str | PathLike[str] = SHIPPED) -> None:
        learned = read_tables(Path(tables))
        self.format = f"{VERSION}-{fingerprint(learned)}"
        self.size_bytes = Path(tables).stat().st_size
        self._lay_out = lru_cache(maxsize=32)(partial(lay_out, learned))  # 220 kB each

    def check(self, config: ReportConfig) -> None:
        _budget(config)

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        model = self._model(config)
        modes = weighted_modes(channel, config.subband, config.layers, bool(model.subspace))
        return list(map(Encoder(model, _budget(config)).encode, modes))

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        model = self._model(config)
        shape = len(payloads), config.subbands, config.ports, config.layers
        precoders = np.empty(shape, np.complex64)
        for sample, payload in enumerate(payloads):
            precoders[sample] = separate_layers(add_up(self.paths(payload, config), model), model)
        return precoders

    def paths(self, payload: str, config: ReportConfig) -> PathList:
        """The paths that a string of 0 and 1 lists."""
        bits = _budget(config)
        if len(payload) < bits:
            raise InputError(f"it ends after {len(payload)} of its {bits} bits")
        if "1" in payload[bits:]:
            raise InputError(f"it goes on past its {bits} bits")
        return read_paths(payload[:bits], self._model(config))

    def _model(self, config: ReportConfig) -> Model:
        sizes = config.columns, config.rows, config.subbands
        return self._lay_out(sizes, config.polarisations, config.layers, config.objective == "rate")


def _budget(config: ReportConfig) -> int:
    if config.bits is None or not MIN_BITS <= config.bits <= MAX_BITS:
        raise InputError(f"bits is {config.bits}; paths takes 16 to {MAX_BITS}")
    return config.bits
