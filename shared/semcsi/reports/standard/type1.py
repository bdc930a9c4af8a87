"""The `type1` scheme: the Type I single-panel codebook in mode 1 (TS 38.214 §5.2.2.2.1)."""

from typing import Any

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex
from semcsi.reports.config import MAX_RANK, ReportConfig
from semcsi.reports.standard.beams import ARRAYS, MAX_SUBBANDS, check_array
from semcsi.reports.standard.fields import Reader, width, write
from semcsi.reports.standard.type1_codebook import codebook_for, precoders
from semcsi.reports.standard.type1_search import search

DESIGN_SNR = 1.0
"""The SNR for one entry of the channel at which the `rate` objective compares precoders."""


class TypeI:
    """A payload is i1,1, i1,2 and i1,3; then i2 of the even subbands; then i2 of the odd ones.

    The widths are those of TS 38.212 Table 6.3.1.1.2-1.
    """

    format = "type1-1"
    reads_padding = True
    thread_safe = True

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, Any]:
        return {"bits": None}

    def check(self, config: ReportConfig) -> None:
        check_array(config, ((1, 1), *ARRAYS), "Tables 5.2.2.2.1-1 and -2")
        if config.subbands > MAX_SUBBANDS:
            raise InputError(
                f"tones={config.tones} and subband={config.subband} make {config.subbands} "
                f"subbands; type1 has at most {MAX_SUBBANDS} (TS 38.214 Table 5.2.1.4-2)"
            )

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        codebook = codebook_for(config.columns, config.rows, config.layers)
        if config.objective == "sgcs":
            i1, i2 = search(eigenmodes(channel, config.subband, config.layers)[0], codebook)
        else:
            vectors, powers = eigenmodes(channel, config.subband, min(MAX_RANK, config.ports))
            snr = powers * (DESIGN_SNR / config.layers * config.subbands / config.tones)
            i1, i2 = search(vectors, codebook, snr)
        sizes = codebook.layer_beams.shape[:3]
        wideband = np.transpose(np.unravel_index(i1, sizes)).tolist()
        return [
            "".join(write([index], size) for index, size in zip(indices, sizes, strict=True))
            + write(cophases[::2] + cophases[1::2], len(codebook.layer_cophases))
            for indices, cophases in zip(wideband, i2.tolist(), strict=True)
        ]

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook = codebook_for(config.columns, config.rows, config.layers)
        sizes = codebook.layer_beams.shape[:3]
        i1 = np.empty((3, len(payloads)), int)
        i2 = np.empty((len(payloads), config.subbands), int)
        for sample, reader in enumerate(map(Reader, payloads)):
            i1[:, sample] = list(map(reader.field, ("i1,1", "i1,2", "i1,3"), sizes))
            for half in i2[sample, ::2], i2[sample, 1::2]:
                half[:] = reader.fields("i2", len(codebook.layer_cophases), len(half))
            reader.finish()
        return precoders(np.ravel_multi_index(tuple(i1), sizes), i2, codebook)

    def largest_pmi(self, config: ReportConfig) -> int:
        """The bits of a PMI. All have the same size."""
        self.check(config)
        codebook = codebook_for(config.columns, config.rows, config.layers)
        wideband = sum(map(width, codebook.layer_beams.shape[:3]))
        return wideband + config.subbands * width(len(codebook.layer_cophases))
