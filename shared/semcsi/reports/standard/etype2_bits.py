"""An eType II PMI as bits, with the widths and order of TS 38.212 §6.3.2.1.2.

| Part | Fields |
|---|---|
| CSI part 1 (Table 6.3.2.1.2-8) | K_NZ − 1, which fixes the length of the rest |
| Group 0 (Tables 6.3.2.1.2-1A and -5A) | i11, i12, and each layer's i18 |
| Group 1 | Each layer's i23; i15; each layer's i16; the start of i24, i25 and i17 |
| Group 2 | The last ⌊K_NZ / 2⌋ entries of i24, i25 and i17 |
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Array, Index
from semcsi.reports.standard.etype2_codebook import Codebook, Pmi
from semcsi.reports.standard.etype2_indices import (
    FULL_AMPLITUDE,
    FULL_REFERENCE,
    check_bitmap,
    delay_indices,
    find_delays,
    find_strongest,
    ranges,
    strongest_coefficient,
    strongest_index,
    strongest_polarisation,
)
from semcsi.reports.standard.fields import Fields, subset, subset_index, width


def count_bits(codebook: Codebook) -> int:
    """The width of K_NZ − 1. It is the same for every rank, since the rank is sent beside it."""
    return width(_count_choices(codebook))


def largest_pmi(codebook: Codebook) -> int:
    """The bits of CSI part 2 when every allowed coefficient is sent."""
    return _fields(codebook).lengths[-1] - count_bits(codebook)


def pack(pmi: Pmi, codebook: Codebook) -> list[str]:
    counts = pmi.present.sum(axis=(1, 2, 3))
    i15, i16 = delay_indices(pmi, codebook)
    order = _by_priority(pmi.delays, codebook)
    reported = _reported(pmi.present, pmi.strongest, order, codebook)
    filled = _filled(counts, codebook)
    i24, i25 = np.zeros((2, *filled.shape), np.int64)
    i24[filled], i25[filled] = pmi.amplitudes.take(reported), pmi.phases.take(reported)
    group = i24, i25, pmi.present.take(order)
    values = (
        counts[:, None] - 1,
        pmi.rotation[:, None],
        subset_index(pmi.beams, codebook.columns * codebook.rows)[:, None],
        strongest_index(pmi, codebook),
        pmi.references[~strongest_polarisation(pmi.strongest, codebook)].reshape(i16.shape),
        i15[:, None],
        i16,
        *group,
        *group,
    )
    return _fields(codebook).write(values, counts - codebook.layers)


def unpack(payloads: Sequence[str], codebook: Codebook) -> Pmi:
    counts = _read_counts(payloads, codebook)
    values = _fields(codebook).read(payloads, counts - codebook.layers)
    _, i11, i12, i18, i23, i15, i16, *groups = values
    # Each entry is sent in one of the two groups, and reads as 0 in the other.
    i24, i25, i17 = map(np.add, groups[:3], groups[3:], strict=True)
    if not i23.all():
        raise InputError("i23 is 0, which is reserved")
    for ones, count in zip(i17.sum(axis=1).tolist(), counts.tolist(), strict=True):
        if ones != count:
            raise InputError(f"the bitmap i17 has {ones} ones, and K_NZ is {count}")

    window, delays = find_delays(i15[:, 0], i16, codebook)
    order = _by_priority(delays, codebook)
    present = np.zeros((len(payloads), *codebook.shape), bool)
    present.put(order, i17)
    check_bitmap(present, codebook)
    strongest = find_strongest(i18, present)
    on_strongest = strongest_polarisation(strongest, codebook)
    pmi = Pmi(
        rotation=i11[:, 0],
        beams=subset(i12[:, 0], codebook.columns * codebook.rows, codebook.beams),
        window=window,
        delays=delays,
        strongest=strongest,
        references=np.where(on_strongest, FULL_REFERENCE, i23[..., None]),
        present=present,
        amplitudes=FULL_AMPLITUDE * present,
        phases=np.zeros(present.shape, np.int64),
    )
    reported, filled = _reported(present, strongest, order, codebook), _filled(counts, codebook)
    pmi.amplitudes.put(reported, i24[filled])
    pmi.phases.put(reported, i25[filled])
    return pmi


@lru_cache(maxsize=32)
def _fields(codebook: Codebook) -> Fields:
    """One variant for each K_NZ, from the rank up."""
    layers, bitmap = codebook.layers, prod(codebook.shape)
    choices = {name: allowed.stop for name, allowed in ranges(codebook).items()}
    counts = np.arange(layers, min(codebook.total_limit, bitmap) + 1)
    filled = _filled(counts, codebook)
    early_values = _filled(counts - counts // 2, codebook)
    early_bitmap = np.arange(bitmap) < bitmap - counts[:, None] // 2

    def group(values: Array, bits: Array) -> list[tuple[str, Index]]:
        sent = {"i24": values, "i25": values, "i17": bits}
        return [(name, np.where(mask, choices[name], 1)) for name, mask in sent.items()]

    return Fields(
        [
            ("K_NZ − 1", _count_choices(codebook)),
            ("i11", codebook.rotations),
            ("i12", choices["i12"]),
            ("i18", counts[:, None] if layers == 1 else [choices["i18"]] * layers),
            ("i23", [choices["i23"]] * layers),
            ("i15", choices["i15"]),
            ("i16", [choices["i16"]] * layers),
            *group(early_values, early_bitmap),
            *group(filled & ~early_values, ~early_bitmap),
        ],
        variants=len(counts),
    )


def _count_choices(codebook: Codebook) -> int:
    return min(codebook.max_rank, 2) * codebook.layer_limit


def _read_counts(payloads: Sequence[str], codebook: Codebook) -> Index:
    """K_NZ [batch]."""
    bits = count_bits(codebook)
    least, most = codebook.layers, min(codebook.total_limit, prod(codebook.shape))
    counts = []
    for payload in payloads:
        if len(payload) < bits:
            raise InputError(f"the payload's {len(payload)} bits end before K_NZ does")
        counts.append(int("0" + payload[:bits], 2) + 1)
        if not least <= counts[-1] <= most:
            raise InputError(f"K_NZ is {counts[-1]}, and rank {least} has {least} to {most}")
    return np.array(counts)


def _filled(counts: Index, codebook: Codebook) -> Array:
    """Which entries of i24 or i25 are in use with this many coefficients, [batch, entry]."""
    filled: Array = np.arange(codebook.layers, codebook.total_limit) < counts[:, None]
    return filled


def _by_priority(delays: Index, codebook: Codebook) -> Index:
    """Each sample's coefficients, most important first, as flat indices of [batch, layer, f, i].

    Pri(l, i, f) = 2L·υ·π(f) + υ·i + l, where π orders the delays 0, −1, 1, −2, 2 and so on
    (TS 38.214 §5.2.3).
    """
    layers, _, size = codebook.shape
    distance = np.minimum(2 * delays, 2 * (codebook.subbands - delays) - 1)
    within_delay = layers * np.arange(size) + np.arange(layers)[:, None, None]
    priority = (size * layers * distance[..., None] + within_delay).reshape(len(delays), -1)
    order: Index = priority.argsort() + priority.shape[1] * np.arange(len(delays))[:, None]
    return order


def _reported(present: Array, strongest: Index, order: Index, codebook: Codebook) -> Index:
    """Those of `order` whose amplitude and phase are sent: non-zero, and not the strongest."""
    sent = present & ~strongest_coefficient(strongest, codebook)
    reported: Index = order[sent.take(order)]
    return reported
