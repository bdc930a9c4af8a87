"""The `etype2` scheme: the enhanced Type II codebook of TS 38.214 §5.2.2.2.5 and §5.2.2.2.5a."""

from dataclasses import replace
from math import ceil
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BaseModel, Field

from semcsi.errors import InputError, UnsupportedError
from semcsi.radio.subbands import Modes
from semcsi.radio.types import Complex
from semcsi.reports.config import NUMBER, ReportConfig
from semcsi.reports.named_indices import Indices
from semcsi.reports.standard import etype2_bits, etype2_indices
from semcsi.reports.standard.beams import ARRAYS, LARGE_ARRAYS, MAX_SUBBANDS, check_array
from semcsi.reports.standard.etype2_codebook import Codebook, precoders

CLAUSE = "TS 38.214 §5.2.2.2.5"
MAX_N3 = 2 * MAX_SUBBANDS - 1
"""With R = 2. A band has 19 subbands only if its first or its last is at most half of one."""
LEAST_PORTS = {2: 4, 4: 8, 6: 32}
"""For each L."""
MOST_BEAMS = 6
"""The L that the standard allows only with R = 1, and up to rank 2."""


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


class FirstFormat:
    """Reads `etype2-1`, which has R = 1 on any band and sizes K_NZ for the report's own rank."""

    def check(self, config: ReportConfig) -> None:
        _sizes(config)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook = replace(_sizes(config), max_rank=config.layers)
        return precoders(etype2_bits.unpack(payloads, codebook), codebook)

    def indices(self, payloads: list[str], config: ReportConfig) -> list[Indices]:
        if config.subbands > MAX_SUBBANDS:
            raise UnsupportedError(
                f"format etype2-1 with more than {MAX_SUBBANDS} precoders is not a codebook of "
                f"{CLAUSE}, and has no indices; make the report again"
            )
        codebook = codebook_for(config)
        pmi = etype2_bits.unpack(payloads, replace(codebook, max_rank=config.layers))
        return ETypeII().indices(etype2_bits.pack(pmi, codebook), config)


class ETypeII:
    """Each layer is a sparse sum over L beams and M delays.

    A payload is the count of non-zero coefficients from CSI part 1, and then the PMI of CSI part 2.
    """

    title = "eType II"
    format = "etype2-2"
    earlier_formats: ClassVar = {"etype2-1": FirstFormat()}
    sizes: ClassVar = {"combination": range(1, len(COMBINATIONS) + 1)}
    reads_padding = True
    thread_safe = True

    class Options(BaseModel):
        combination: Annotated[int, Field(ge=1, le=len(COMBINATIONS)), NUMBER] = Field(
            description="paramCombination-r16, 1 to 8."
        )

    @staticmethod
    def complete(config: ReportConfig) -> dict[str, Any]:
        needed = 2 if config.subbands > MAX_SUBBANDS else 1
        if config.rank == "auto" and config.max_rank:
            # Without `max_rank`, `auto` keeps to the ranks that are allowed.
            _check_rank(config, config.max_rank, config.precoders_per_cqi or needed)
        return {"bits": None, "precoders_per_cqi": config.precoders_per_cqi or needed}

    def check(self, config: ReportConfig) -> None:
        codebook_for(config)

    def encode_modes(self, modes: Modes, config: ReportConfig) -> list[str]:
        from semcsi.reports.standard.etype2_search import search, strongest_beams  # loads numba

        codebook = codebook_for(config)
        powers = modes.powers[..., : codebook.layers]
        vectors = modes.vectors[..., : codebook.layers] * (powers > 0)[:, :, None]
        candidates = strongest_beams(vectors, codebook)
        pmi = search(candidates, codebook, powers if config.objective == "rate" else None)
        return etype2_bits.pack(pmi, codebook)

    def decode(self, payloads: list[str], config: ReportConfig) -> Complex:
        codebook = codebook_for(config)
        return precoders(etype2_bits.unpack(payloads, codebook), codebook)

    def indices(self, payloads: list[str], config: ReportConfig) -> list[Indices]:
        codebook = codebook_for(config)
        pmi, count = etype2_bits.unpack(payloads, codebook), etype2_bits.count_bits(codebook)
        unpadded = etype2_bits.pack(pmi, codebook)
        return [
            named | {"part1": bits[:count], "part2": bits[count:]}
            for named, bits in zip(etype2_indices.to_indices(pmi, codebook), unpadded, strict=True)
        ]

    def from_indices(self, indices: list[Indices], config: ReportConfig) -> list[str]:
        codebook = codebook_for(config)
        return etype2_bits.pack(etype2_indices.from_indices(indices, codebook), codebook)

    def largest_pmi(self, config: ReportConfig) -> int:
        """The bits of the largest PMI, which is the size that 3GPP's studies quote.

        A payload also holds the count of non-zero coefficients: ⌈log2 K0⌉ more bits if only rank 1
        is allowed, and otherwise ⌈log2 2K0⌉.
        """
        return etype2_bits.largest_pmi(codebook_for(config))


def codebook_for(config: ReportConfig) -> Codebook:
    """The sizes that `config` gives, if the standard allows it."""
    codebook = _sizes(config)
    most = MAX_N3 if config.precoders_per_cqi == 2 else MAX_SUBBANDS
    if config.subbands > most:
        raise InputError(
            f"tones and subband={config.subband} make {config.subbands} precoders; with "
            f"precoders_per_cqi={config.precoders_per_cqi}, etype2 has at most {most} ({CLAUSE} "
            "and Table 5.2.1.4-2)"
        )
    if codebook.beams == MOST_BEAMS and config.precoders_per_cqi == 2:
        raise InputError(
            f"combination {config.options['combination']} needs precoders_per_cqi=1, and so at "
            f"most {MAX_SUBBANDS} precoders ({CLAUSE})"
        )
    return codebook


def _sizes(config: ReportConfig) -> Codebook:
    """As `codebook_for`, without the standard's limits on R."""
    check_array(config, ARRAYS + LARGE_ARRAYS, "Tables 5.2.2.2.1-2 and 5.2.2.2.5a-1")
    number, per_cqi = config.options["combination"], config.precoders_per_cqi or 1
    beams, delay_shares, _ = COMBINATIONS[number]
    if config.ports < LEAST_PORTS[beams]:
        raise InputError(
            f"combination {number} needs at least {LEAST_PORTS[beams]} ports, not {config.ports} "
            f"({CLAUSE})"
        )
    _check_rank(config, config.layers, per_cqi)
    return Codebook(
        config.columns,
        config.rows,
        config.subbands,
        config.layers,
        beams,
        delays=ceil(delay_shares[config.layers - 1] * config.subbands / per_cqi),
        layer_limit=_layer_limit(config, per_cqi),
        windowed=config.subbands > MAX_SUBBANDS,
        max_rank=config.max_rank or config.layers,
    )


def _layer_limit(config: ReportConfig, per_cqi: int) -> int:
    """K0 = ⌈β·2L·M₁⌉, with M₁ = ⌈p₁·N3 / R⌉."""
    beams, delay_shares, kept_share = COMBINATIONS[config.options["combination"]]
    return ceil(kept_share * 2 * beams * ceil(delay_shares[0] * config.subbands / per_cqi))


def _check_rank(config: ReportConfig, rank: int, per_cqi: int) -> None:
    number = config.options["combination"]
    if rank > len(COMBINATIONS[number].delay_shares):
        raise InputError(f"combination {number} allows rank 1 or 2, not {rank} ({CLAUSE})")
    if rank > (most := 2 * _layer_limit(config, per_cqi)):
        raise InputError(
            f"combination {number} on {config.subbands} precoders allows {most} non-zero "
            f"coefficients, which is too few for rank {rank} ({CLAUSE})"
        )
