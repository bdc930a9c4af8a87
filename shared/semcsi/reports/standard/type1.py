"""The `type1` scheme: the Type I single-panel codebook in mode 1 (TS 38.214 §5.2.2.2.1)."""

from functools import lru_cache
from typing import Any

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex, Index
from semcsi.reports.config import ReportConfig
from semcsi.reports.named_indices import Indices, Range, by_name, by_sample
from semcsi.reports.standard.beams import ARRAYS, MAX_SUBBANDS, check_array
from semcsi.reports.standard.fields import Fields
from semcsi.reports.standard.type1_codebook import Codebook, codebook_for, precoders

WIDEBAND = "i11", "i12", "i13"
DESIGN_NOISE = 1.0
"""The noise at which `rate` compares precoders if none is given: 0 dB for an entry of H."""
NOISE_RANGE = 1e-2, 1e2
"""Beyond ±20 dB the best precoder hardly changes, and float32's rounding starts to matter."""


class TypeI:
    """A payload is CSI part 2: i11, i12 and i13; i2 of the even subbands; i2 of the odd ones.

    The widths are those of TS 38.212 Table 6.3.1.1.2-1.
    """

    title = "Type I"
    format = "type1-1"
    reads_padding = True
    thread_safe = True

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, Any]:
        return {"bits": None}

    def check(self, config: ReportConfig) -> None:
        check_array(config, ((1, 1), *ARRAYS), "Tables 5.2.2.2.1-1 and -2")
        if config.precoders_per_cqi != 1:
            raise InputError(
                "type1 needs precoders_per_cqi=1, since it has one i2 for each CQI subband "
                "(TS 38.214 §5.2.1.4)"
            )
        if config.subbands > MAX_SUBBANDS:
            raise InputError(
                f"tones and subband={config.subband} make {config.subbands} subbands; type1 has at "
                f"most {MAX_SUBBANDS} (TS 38.214 Table 5.2.1.4-2)"
            )

    def encode_modes(self, modes: Modes, config: ReportConfig) -> list[str]:
        from semcsi.reports.standard.type1_search import search  # loads numba

        layers = config.layers
        if config.objective == "sgcs":
            present = modes.powers[:, :, None, :layers] > 0
            i1, i2 = search(modes.vectors[..., :layers] * present, _codebook(config))
        else:
            noise = DESIGN_NOISE if modes.noise is None else modes.noise.clip(*NOISE_RANGE)
            shares = np.reshape(noise * layers * config.tones / config.subbands, (-1, 1, 1))
            i1, i2 = search(modes.vectors, _codebook(config), modes.powers / shares.astype("f4"))
        return _pack(np.unravel_index(i1, _codebook(config).sizes), i2, config)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook, (i1, i2) = _codebook(config), _unpack(payloads, config)
        return precoders(np.ravel_multi_index(i1, codebook.sizes), i2, codebook)

    def indices(self, payloads: list[str], config: ReportConfig) -> list[Indices]:
        i1, i2 = _unpack(payloads, config)
        batch = dict(zip(WIDEBAND, i1, strict=True)) | {"i2": i2}
        if config.layers == 1:
            del batch["i13"]
        return [
            named | {"part1": "", "part2": bits}
            for named, bits in zip(by_sample(batch), _pack(i1, i2, config), strict=True)
        ]

    def from_indices(self, indices: list[Indices], config: ReportConfig) -> list[str]:
        codebook = _codebook(config)
        ranges = dict(zip(WIDEBAND, map(Range, codebook.sizes), strict=True))
        ranges["i2"] = Range(len(codebook.layer_cophases), {"subband": config.subbands})
        given = by_name(indices, ranges)
        return _pack(tuple(given[name] for name in WIDEBAND), given["i2"], config)

    def largest_pmi(self, config: ReportConfig) -> int:
        """The bits of a PMI. All have the same size."""
        self.check(config)
        return int(_fields(config).lengths[0])


def _codebook(config: ReportConfig) -> Codebook:
    return codebook_for(config.columns, config.rows, config.layers)


@lru_cache(maxsize=32)
def _fields(config: ReportConfig) -> Fields:
    codebook = _codebook(config)
    i2 = np.full(config.subbands, len(codebook.layer_cophases))
    return Fields([*zip(WIDEBAND, codebook.sizes, strict=True), ("i2", i2[::2]), ("i2", i2[1::2])])


def _pack(i1: tuple[Index, ...], i2: Index, config: ReportConfig) -> list[str]:
    values = [*(index[:, None] for index in i1), i2[:, ::2], i2[:, 1::2]]
    return _fields(config).write(values, np.zeros(len(i2), int))


def _unpack(payloads: list[str], config: ReportConfig) -> tuple[tuple[Index, ...], Index]:
    """i11, i12 and i13, each [batch], and i2 [batch, subband]."""
    *i1, even, odd = _fields(config).read(payloads, np.zeros(len(payloads), int))
    i2 = np.empty((len(payloads), config.subbands), np.int64)
    i2[:, ::2], i2[:, 1::2] = even, odd
    return tuple(index[:, 0] for index in i1), i2
