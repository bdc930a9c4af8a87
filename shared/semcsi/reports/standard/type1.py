"""The `type1` scheme: the Type I single-panel codebook in mode 1 (TS 38.214 §5.2.2.2.1)."""

from collections.abc import Sequence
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
from semcsi.reports.standard.type1_codebook import Codebook, codebook_for

WIDEBAND = "i11", "i12", "i13"
DESIGN_NOISE = 1.0
"""The noise at which `rate` compares precoders if none is given: 0 dB for an entry of H."""
LEAST_NOISE, MOST_NOISE = 1e-2, 1e2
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

        codebook, layers = _codebook(config), config.layers
        if config.objective == "sgcs":
            present = modes.powers[:, :, None, :layers] > 0
            i1, i2 = search(modes.vectors[..., :layers] * present, codebook)
        else:
            given = DESIGN_NOISE if modes.noise is None else modes.noise[:, None, None]
            noise = np.minimum(np.maximum(given, LEAST_NOISE), MOST_NOISE, dtype=np.float32)
            # The powers are sums over a subband's tones, and what is sent is shared between the
            # layers and their two polarisations.
            noise *= 2 * layers * config.tones / config.subbands
            i1, i2 = search(modes.vectors, codebook, modes.powers / noise)
        return _pack(np.unravel_index(i1[:, None], codebook.sizes[:-1]), i2, codebook)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook = _codebook(config)
        i1, i2 = _unpack(payloads, codebook, config.subbands)
        precoders: Complex = codebook.precoders[*i1, i2]
        return precoders

    def indices(self, payloads: list[str], config: ReportConfig) -> list[Indices]:
        codebook = _codebook(config)
        i1, i2 = _unpack(payloads, codebook, config.subbands)
        batch = {name: index[:, 0] for name, index in zip(WIDEBAND, i1, strict=True)} | {"i2": i2}
        if config.layers == 1:
            del batch["i13"]
        return [
            named | {"part1": "", "part2": bits}
            for named, bits in zip(by_sample(batch), _pack(i1, i2, codebook), strict=True)
        ]

    def from_indices(self, indices: list[Indices], config: ReportConfig) -> list[str]:
        codebook = _codebook(config)
        *wideband, i2 = codebook.sizes
        ranges = dict(zip(WIDEBAND, map(Range, wideband), strict=True))
        given = by_name(indices, ranges | {"i2": Range(i2, {"subband": config.subbands})})
        return _pack([given[name][:, None] for name in WIDEBAND], given["i2"], codebook)

    def largest_pmi(self, config: ReportConfig) -> int:
        """The bits of a PMI. All have the same size."""
        self.check(config)
        return _fields(_codebook(config).sizes, config.subbands).lengths[0]


def _codebook(config: ReportConfig) -> Codebook:
    return codebook_for(config.columns, config.rows, config.layers)


@lru_cache(maxsize=32)
def _fields(sizes: tuple[int, ...], subbands: int) -> Fields:
    *wideband, i2 = sizes
    halves = [("i2", [i2] * len(range(first, subbands, 2))) for first in (0, 1)]
    return Fields([*zip(WIDEBAND, wideband, strict=True), *halves])


def _pack(i1: Sequence[Index], i2: Index, codebook: Codebook) -> list[str]:
    """From i11, i12 and i13, each [batch, 1], and i2 [batch, subband]."""
    fields = _fields(codebook.sizes, i2.shape[1])
    return fields.write([*i1, i2[:, ::2], i2[:, 1::2]], np.zeros(len(i2), np.int64))


def _unpack(payloads: list[str], codebook: Codebook, subbands: int) -> tuple[list[Index], Index]:
    fields = _fields(codebook.sizes, subbands)
    *i1, even, odd = fields.read(payloads, np.zeros(len(payloads), np.int64))
    i2 = np.empty((len(payloads), subbands), np.int64)
    i2[:, ::2], i2[:, 1::2] = even, odd
    return i1, i2
