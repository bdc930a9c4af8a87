"""A report as the indices of its codebook and as the two parts of CSI, and indices as a report.

This works for any scheme that has these two methods, whose `config` has a numeric rank:

- `indices(payloads, config)`, a dict for each payload. Its `part1` and `part2` are the scheme's
  bits in each part of CSI;
- `from_indices(indices, config)`, which gets such dicts without the parts and returns the bits.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from semcsi.errors import InputError, ShapeError, UnsupportedError
from semcsi.plugins import call
from semcsi.radio.types import Array
from semcsi.reports import cqi_fields
from semcsi.reports.config import MAX_RANK, ReportConfig
from semcsi.reports.framing import Frame, Framing, framing_for, framing_of
from semcsi.reports.inputs import check_config
from semcsi.reports.message import MAX_BATCH_AXES, Report
from semcsi.reports.named_indices import Indices, Range, read_index

COMMON = "rank", "cqi", "subband_cqi", "part1", "part2"
"""What a sample's dict holds beside its scheme's indices."""
CQI_VALUES = 2**cqi_fields.WIDEBAND_BITS
CHUNK = 256


def indices(report: Report) -> Any:
    """Each sample's indices, under the names of TS 38.214: a dict, or lists of them for a batch.

    A dict also has `rank`; `cqi` and `subband_cqi` if the report has those; and `part1` and
    `part2`, the two parts of CSI as strings of 0 and 1 in the order of TS 38.212.
    """
    if not isinstance(report, Report):
        raise InputError(f"indices takes a Report, not {type(report).__name__}")
    framing = framing_for(report.format, report.config)
    read = _by_rank(framing, "indices")
    flat = report.reshape((-1,))
    samples = [{"payload": payload} for payload in flat.payloads()]
    for name in ("cqi", "subband_cqi"):
        if (values := getattr(flat, name)) is not None:
            for sample, value in zip(samples, values.tolist(), strict=True):
                sample[name] = value

    def convert(part: Sequence[Indices]) -> list[Indices]:
        frames = [framing.unpack(sample["payload"]) for sample in part]
        named = read([frame.choice for frame in frames], [frame.bits for frame in frames])
        results = []
        for sample, frame, own in zip(part, frames, named, strict=True):
            quality = _read_cqi(sample, framing.config)
            part1 = _bits(frame.choice, framing.rank_bits) + _cqi_bits(quality) + own["part1"]
            results.append({"rank": framing.ranks[frame.choice]} | quality | own | {"part1": part1})
        return results

    return np.array(_naming_the_sample(convert, samples), object).reshape(report.shape).tolist()


def from_indices(config: ReportConfig, indices: Any) -> Report:
    """The report that has these indices: one dict as `semcsi.indices` gives it, or lists of them.

    `rank` may be left out unless it is `auto` in `config`. `part1` and `part2` are not read, since
    they follow from the rest.
    """
    check_config(config)
    framing = framing_of(config)
    write, samples = _by_rank(framing, "from_indices"), as_batch(indices)

    def convert(part: Sequence[Indices]) -> list[Indices]:
        choices = [_read_rank(sample, framing) for sample in part]
        own = [{name: sample[name] for name in sample if name not in COMMON} for sample in part]
        return [
            {
                "payload": framing.pack(Frame(choice, bits)),
                "bits": framing.rank_bits + len(bits),
                "rank": framing.ranks[choice],
            }
            | _read_cqi(sample, framing.config)
            for sample, choice, bits in zip(part, choices, write(choices, own), strict=True)
        ]

    made = _naming_the_sample(convert, samples.ravel().tolist())
    if len({"cqi" in sample for sample in made}) > 1:
        raise InputError("only some of the samples have `cqi`")
    fields: dict[str, Any] = {name: [sample[name] for sample in made] for name in made[0]}
    if "cqi" in fields:
        fields["cqi_bits"] = cqi_fields.cqi_bits(framing.config.cqi_subbands)
    return Report(framing.format, framing.config, **fields).reshape(samples.shape)


def _by_rank(framing: Framing, method: str) -> Callable[[list[int], list[Any]], list[Any]]:
    """The scheme's method, for samples that each have their own choice of rank."""
    scheme = framing.scheme
    if framing.holds_channel or not hasattr(scheme.gnb, method):
        raise UnsupportedError(f"scheme {scheme} has no indices; the standard's codebooks do")

    def apply(choices: list[int], samples: list[Any]) -> list[Any]:
        results: dict[int, Any] = {}
        for choice in set(choices):
            places = [place for place, each in enumerate(choices) if each == choice]
            arguments = [samples[place] for place in places], framing.configs[choice]
            returned = call(f"{scheme}.{method}", getattr(scheme.gnb, method), *arguments)
            results.update(zip(places, returned, strict=True))
        return [results[place] for place in range(len(samples))]

    return apply


def _naming_the_sample(
    convert: Callable[[Sequence[Indices]], list[Indices]], samples: Sequence[Indices]
) -> list[Indices]:
    results = []
    for start in range(0, len(samples), CHUNK):
        part = samples[start : start + CHUNK]
        try:
            results += convert(part)
        except InputError:
            for number, sample in enumerate(part, start):
                try:
                    convert([sample])
                except InputError as error:
                    raise type(error)(f"sample {number}: {error}") from None
            raise
    return results


def as_batch(indices: Any) -> Array:
    """Nested lists of dicts as an array of them."""
    try:
        samples = np.array(indices, object)
    except ValueError:
        raise ShapeError("indices is ragged") from None
    if not samples.size or samples.ndim > MAX_BATCH_AXES:
        raise ShapeError(f"indices is empty, or has more than {MAX_BATCH_AXES} axes")
    if not all(isinstance(sample, Mapping) for sample in samples.flat):
        raise InputError("indices must be a dict such as {'i11': ...}, or lists of equally many")
    return samples


def _read_rank(sample: Indices, framing: Framing) -> int:
    """The place of the sample's rank among those that may be reported."""
    given = sample.get("rank", None if framing.config.rank == "auto" else framing.config.rank)
    rank = int(read_index("rank", given, Range(MAX_RANK + 1, start=1)))
    if rank not in framing.ranks:
        allowed = ", ".join(map(str, framing.ranks))
        raise InputError(f"rank is {rank}, but this configuration has rank {allowed}")
    return framing.ranks.index(rank)


def _read_cqi(sample: Indices, config: ReportConfig) -> dict[str, Any]:
    """`cqi` and `subband_cqi`, or neither."""
    if sample.get("cqi") is None and sample.get("subband_cqi") is None:
        return {}
    wideband = int(read_index("cqi", sample.get("cqi"), Range(CQI_VALUES)))
    below, above = cqi_fields.SUBBAND_OFFSETS if config.cqi_subbands > 1 else (0, 0)
    least, most = max(wideband + below, 0), min(wideband + above, CQI_VALUES - 1)
    allowed = Range(most + 1, {"subband": config.cqi_subbands}, start=least)
    given = sample.get("subband_cqi", [wideband] if config.cqi_subbands == 1 else None)
    return {"cqi": wideband, "subband_cqi": read_index("subband_cqi", given, allowed).tolist()}


def _cqi_bits(quality: dict[str, Any]) -> str:
    """The wideband CQI, and each subband's offset from it by TS 38.214 Table 5.2.2.1-1."""
    if not quality:
        return ""
    wideband, subbands = quality["cqi"], quality["subband_cqi"]
    bits = _bits(wideband, cqi_fields.WIDEBAND_BITS)
    if len(subbands) > 1:
        # The table writes −1 as 3.
        codes = ((subband - wideband) % 2**cqi_fields.SUBBAND_BITS for subband in subbands)
        bits += "".join(_bits(code, cqi_fields.SUBBAND_BITS) for code in codes)
    return bits


def _bits(value: int, width: int) -> str:
    return np.binary_repr(value, width) if width else ""
