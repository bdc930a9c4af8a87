"""The `etype2` scheme: the enhanced Type II codebook of TS 38.214 §5.2.2.2.5 and §5.2.2.2.5a."""

from math import ceil
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from semcsi.errors import InputError
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Complex
from semcsi.reports.config import NUMBER, ReportConfig
from semcsi.reports.standard import etype2_bits
from semcsi.reports.standard.beams import ARRAYS, LARGE_ARRAYS, MAX_SUBBANDS, check_array
from semcsi.reports.standard.etype2_codebook import Codebook, precoders
from semcsi.reports.standard.etype2_search import search, strongest_beams

CLAUSE = "TS 38.214 §5.2.2.2.5"
MAX_N3 = 2 * MAX_SUBBANDS
"""The standard reaches more than 19 precoders by giving each subband two."""


class Combination(NamedTuple):
    beams: int
    """L."""
    delay_shares: tuple[float, ...]
    """p, for each rank that is allowed."""
    kept_share: float
    """β."""


COMBINATIONS = {
    1: Combination(2, (1 / 4, 1 / 4, 1 / 8, 1 / 8), 1 / 4),
    2: Combination(2, (1 / 4, 1 / 4, 1 / 8, 1 / 8), 1 / 2),
    3: Combination(4, (1 / 4, 1 / 4, 1 / 8, 1 / 8), 1 / 4),
    4: Combination(4, (1 / 4, 1 / 4, 1 / 8, 1 / 8), 1 / 2),
    5: Combination(4, (1 / 4, 1 / 4, 1 / 4, 1 / 4), 3 / 4),
    6: Combination(4, (1 / 2, 1 / 2, 1 / 4, 1 / 4), 1 / 2),
    7: Combination(6, (1 / 4, 1 / 4), 1 / 2),
    8: Combination(6, (1 / 4, 1 / 4), 3 / 4),
}
"""paramCombination, Table 5.2.2.2.5-1."""


class ETypeII:
    """Each layer is a sparse sum over L beams and M delays, with one precoder a subband (R = 1).

    A payload is the count of non-zero coefficients from CSI part 1, and then the PMI of CSI part 2.
    """

    format = "etype2-1"
    reads_padding = True
    thread_safe = True

    class Options(BaseModel):
        combination: Annotated[int, Field(ge=1, le=8), NUMBER] = Field(
            description="paramCombination-r16, 1 to 8."
        )

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, Any]:
        return {"bits": None}

    def check(self, config: ReportConfig) -> None:
        codebook_for(config)

    def encode(self, channel: Complex, config: ReportConfig) -> list[str]:
        codebook = codebook_for(config)
        vectors, powers = eigenmodes(channel, config.subband, codebook.layers)
        candidates = strongest_beams(vectors, codebook)
        pmi = search(candidates, codebook, powers if config.objective == "rate" else None)
        return etype2_bits.pack(pmi, codebook)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook = codebook_for(config)
        return precoders(etype2_bits.unpack(payloads, codebook), codebook)

    def largest_pmi(self, config: ReportConfig) -> int:
        """The bits of the largest PMI, which is the size that 3GPP's studies quote.

        A payload also holds the count of non-zero coefficients: ⌈log2 K0⌉ more bits at rank 1,
        and ⌈log2 2K0⌉ above it.
        """
        return etype2_bits.largest_pmi(codebook_for(config))


def codebook_for(config: ReportConfig) -> Codebook:
    """The sizes that `config` gives, if the standard allows it."""
    check_array(config, ARRAYS + LARGE_ARRAYS, "Tables 5.2.2.2.1-2 and 5.2.2.2.5a-1")
    number, subbands, layers = config.options["combination"], config.subbands, config.layers
    if number is None:
        raise InputError("etype2 needs a combination from 1 to 8 (TS 38.214 Table 5.2.2.2.5-1)")
    beams, delay_shares, kept_share = COMBINATIONS[number]
    if config.ports < (least := {2: 4, 4: 8, 6: 32}[beams]):
        raise InputError(
            f"combination {number} needs at least {least} ports, not {config.ports} ({CLAUSE})"
        )
    if layers > len(delay_shares):
        raise InputError(f"combination {number} allows rank 1 or 2, not {layers} ({CLAUSE})")
    if subbands > MAX_N3:
        raise InputError(
            f"tones={config.tones} and subband={config.subband} make {subbands} subbands; etype2 "
            f"has at most {MAX_N3} precoders ({CLAUSE} and Table 5.2.1.4-2)"
        )
    layer_limit = ceil(kept_share * 2 * beams * ceil(delay_shares[0] * subbands))
    if layers > 2 * layer_limit:
        raise InputError(
            f"combination {number} on {subbands} subbands allows {2 * layer_limit} non-zero "
            f"coefficients, which is too few for rank {layers} ({CLAUSE})"
        )
    delays = ceil(delay_shares[layers - 1] * subbands)
    windowed = subbands > MAX_SUBBANDS
    return Codebook(
        config.columns, config.rows, subbands, layers, beams, delays, layer_limit, windowed
    )
