"""An eType II PMI as the indices of TS 38.214 §5.2.2.2.5.

| Index | Meaning |
|---|---|
| i11, i12 | The rotation [q1, q2], and the subset of beams |
| i15, i16 | The window, and each layer's subset of delays |
| i17, i18 | The bitmap, and each layer's strongest coefficient |
| i23, i24, i25 | The polarisations' amplitudes, and the coefficients' amplitudes and phases |
"""

from collections.abc import Sequence
from math import comb

import numpy as np

from semcsi.errors import InputError
from semcsi.radio.types import Array, Index
from semcsi.reports.named_indices import Indices, Range, by_name, by_sample, read_index
from semcsi.reports.standard.beams import oversampling
from semcsi.reports.standard.etype2_codebook import (
    AMPLITUDES,
    PHASES,
    REFERENCE_AMPLITUDES,
    Codebook,
    Pmi,
)
from semcsi.reports.standard.fields import subset, subset_index

FULL_REFERENCE, FULL_AMPLITUDE = len(REFERENCE_AMPLITUDES) - 1, len(AMPLITUDES) - 1
"""k⁽¹⁾ and k⁽²⁾ for an amplitude of 1, which the strongest coefficient has."""
ELEMENTS = {"i23": "k1", "i24": "k2", "i25": "c"}
"""The specification's names for the entries of an index, which other programs use for all of it."""


def ranges(codebook: Codebook) -> dict[str, Range]:
    """What each index may be, with i11 as its two halves."""
    layers, delays, size = codebook.shape
    each_layer = {"layer": layers}
    each_coefficient = {"layer": layers, "delay": delays, "2L": size}
    return {
        "q1": Range(oversampling(codebook.columns)),
        "q2": Range(oversampling(codebook.rows)),
        "i12": Range(comb(codebook.columns * codebook.rows, codebook.beams)),
        "i15": Range(2 * delays if codebook.windowed else 1),
        "i16": Range(comb(codebook.reach - 1, delays - 1), each_layer),
        "i17": Range(2, each_coefficient),
        "i18": Range(size, each_layer),
        "i23": Range(len(REFERENCE_AMPLITUDES), {"layer": layers, "polarisation": 2}, start=1),
        "i24": Range(len(AMPLITUDES), each_coefficient),
        "i25": Range(len(PHASES), each_coefficient),
    }


def to_indices(pmi: Pmi, codebook: Codebook) -> list[Indices]:
    """A dict for each sample. It has i15 only if there is a window."""
    i15, i16 = delay_indices(pmi, codebook)
    batch = {
        "i11": np.stack(np.divmod(pmi.rotation, oversampling(codebook.rows)), axis=1),
        "i12": subset_index(pmi.beams, codebook.columns * codebook.rows),
        **({"i15": i15} if codebook.windowed else {}),
        "i16": i16,
        "i17": pmi.present.astype(int),
        "i18": strongest_index(pmi, codebook),
        "i23": pmi.references,
        "i24": pmi.amplitudes,
        "i25": pmi.phases,
    }
    return by_sample(batch)


def from_indices(samples: Sequence[Indices], codebook: Codebook) -> Pmi:
    """The inverse of `to_indices`. It refuses what the standard does not have."""
    given = by_name([_one_spelling(sample) for sample in samples], ranges(codebook))
    window, delays = find_delays(given["i15"], given["i16"], codebook)
    present = given["i17"].astype(bool)
    check_bitmap(present, codebook)
    pmi = Pmi(
        rotation=given["q1"] * oversampling(codebook.rows) + given["q2"],
        beams=subset(given["i12"], codebook.columns * codebook.rows, codebook.beams),
        window=window,
        delays=delays,
        strongest=find_strongest(given["i18"], present),
        references=given["i23"],
        present=present,
        amplitudes=given["i24"],
        phases=given["i25"],
    )
    _check_what_is_not_sent(pmi, codebook)
    return pmi


def delay_indices(pmi: Pmi, codebook: Codebook) -> tuple[Index, Index]:
    """i15 [batch], and i16 [batch, layer].

    Delay 0 is always used, so i16 numbers a subset of the others within reach. The window's
    negative delays, which n3 holds as N3 + delay, come last among those.
    """
    reach, others = codebook.reach, pmi.delays[..., 1:]
    negative = others >= reach + pmi.window[:, None, None]
    members = others - 1 - negative * (codebook.subbands - reach)
    return pmi.window % reach, subset_index(members, reach - 1)


def find_delays(i15: Index, i16: Index, codebook: Codebook) -> tuple[Index, Index]:
    """The inverse of `delay_indices`: M_initial [batch], and n3 [batch, layer, f]."""
    reach = codebook.reach
    window = -(-i15 % reach)
    delays = np.zeros((*i16.shape, codebook.delays), np.int64)
    delays[..., 1:] = subset(i16, reach - 1, codebook.delays - 1) + 1
    negative = delays >= reach + window[:, None, None]
    return window, delays + negative * (codebook.subbands - reach)


def strongest_index(pmi: Pmi, codebook: Codebook) -> Index:
    """i18 [batch, layer]. At rank 1 it counts only the non-zero coefficients."""
    if codebook.layers > 1:
        return pmi.strongest
    earlier = np.arange(2 * codebook.beams) < pmi.strongest[..., None]
    i18: Index = (pmi.present[:, :, 0] & earlier).sum(axis=-1)
    return i18


def find_strongest(i18: Index, present: Array) -> Index:
    """The inverse of `strongest_index`: i* [batch, layer]."""
    at_delay_0 = present[:, :, 0]
    one_layer = present.shape[1] == 1
    numbers = at_delay_0.cumsum(axis=-1) - 1 if one_layer else np.arange(present.shape[-1])
    named = at_delay_0 & (numbers == i18[..., None])
    if not named.any(axis=-1).all():
        raise InputError("i18 names a coefficient that the bitmap i17 leaves out")
    strongest: Index = named.argmax(axis=-1)
    return strongest


def strongest_polarisation(strongest: Index, codebook: Codebook) -> Array:
    """True for the polarisation of each layer's strongest coefficient, [batch, layer, 2]."""
    mask: Array = np.arange(2) == strongest[..., None] // codebook.beams
    return mask


def strongest_coefficient(strongest: Index, codebook: Codebook) -> Array:
    """True for each layer's strongest coefficient, [batch, layer, f, i]."""
    _, delays, size = codebook.shape
    mask: Array = np.arange(delays * size).reshape(delays, size) == strongest[..., None, None]
    return mask


def check_bitmap(present: Array, codebook: Codebook) -> None:
    counts = present.sum(axis=(2, 3))
    if (most := counts.max()) > codebook.layer_limit:
        raise InputError(f"i17 gives a layer {most} coefficients; K0 is {codebook.layer_limit}")
    if (most := counts.sum(axis=1).max()) > codebook.total_limit:
        raise InputError(f"i17 has {most} coefficients in all; 2·K0 is {codebook.total_limit}")


def _one_spelling(sample: Indices) -> Indices:
    """The sample under the names of `ranges`."""
    for index, element in (("i11", "q1"), ("i11", "q2"), *ELEMENTS.items()):
        if index in sample and element in sample:
            raise InputError(f"{index} and {element} are the same index; give one of them")
    indices = {element: index for index, element in ELEMENTS.items()}
    spelt = {indices.get(name, name): value for name, value in sample.items()}
    if "q1" not in spelt and "q2" not in spelt:
        both = Range(oversampling(2), {"q1 and q2": 2})
        spelt["q1"], spelt["q2"] = read_index("i11", spelt.pop("i11", None), both)
    return spelt


def _check_what_is_not_sent(pmi: Pmi, codebook: Codebook) -> None:
    """These values have no bits, so any other than the standard's would be lost without a sign."""
    if (pmi.references[strongest_polarisation(pmi.strongest, codebook)] != FULL_REFERENCE).any():
        raise InputError(f"i23 must be {FULL_REFERENCE} on the polarisation that i18 names")
    strongest = strongest_coefficient(pmi.strongest, codebook)
    for name, values, fixed in (("i24", pmi.amplitudes, FULL_AMPLITUDE), ("i25", pmi.phases, 0)):
        if (values[strongest] != fixed).any():
            raise InputError(f"{name} must be {fixed} for the coefficient that i18 names")
        if values[~pmi.present].any():
            raise InputError(f"{name} must be 0 where the bitmap i17 is 0")
