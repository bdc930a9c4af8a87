"""A report in; its precoders, its channel or its indices out. And indices in, their report out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import semcsi
from semcsi.api import limits
from semcsi.api.effort import decoding_seconds
from semcsi.messages import stack
from semcsi.radio.types import Array
from semcsi.reports import indices as named
from semcsi.reports.message import Report
from semcsi.reports.registry import BUILT_IN
from semcsi.serving import schemas
from semcsi.serving.exchange import Operation
from semcsi.serving.jobs import Fields, Job
from semcsi.serving.report_jobs import report_job
from semcsi.serving.warmup import warm_up_reports

INLINE_S = 0.001  # a shorter job is quicker than handing it to another thread and back


class ReportOperations(NamedTuple):
    precoders: Operation
    csi: Operation
    indices: Operation
    from_indices: Operation


def report_operations(schemes: Sequence[str]) -> ReportOperations:
    channel, made = warm_up_reports(schemes)
    of_channel = semcsi.report(channel, made.config.replace(objective="channel"))
    standard = semcsi.report(channel, made.config.replace(scheme="type1"))
    to_write = {"config": standard.fields()["config"], "indices": named.indices(standard)}

    def example(report: Report) -> Fields:
        return {name: report.fields()[name] for name in Report.REQUIRED}

    return ReportOperations(
        Operation(
            precoders,
            schemas.PrecodersRequest,
            schemas.PrecodersReply,
            example(made),
            bulk="precoders",
        ),
        Operation(csi, schemas.ReportBody, schemas.ChannelReply, example(of_channel), bulk="csi"),
        Operation(indices, schemas.ReportBody, schemas.IndicesReply, example(standard)),
        Operation(from_indices, schemas.IndicesRequest, schemas.ReportBody, to_write),
    )


def precoders(request: schemas.PrecodersRequest) -> Job:
    """Decode a report

    Takes the reply of the UE's `/v1/report` as it is; `format`, `config` and `payload` are enough.
    With `Accept: application/octet-stream` the answer is little-endian complex64 in C order, and
    `X-Shape` states its shape. The bundle plays no part.
    """
    config, as_specified = request.config, request.as_specified
    return _decoding(
        Report(request.format, config, request.payload),
        "precoders",
        lambda part: semcsi.precoders(part, as_specified=as_specified, workers=1),
        limits.precoder_entries(config),
    )


def csi(request: schemas.ReportBody) -> Job:
    """Reconstruct the channel from a report

    A report with `objective` channel gives [..., rx, port, tone], at the caller's scale, phase and
    timing.
    """
    report = Report(request.format, request.config, request.payload)
    entries = limits.channel_entries(report.config)
    limits.check_sample(entries)
    limits.check_batch(
        len(report), min(limits.MAX_BATCH, limits.MAX_REPLY_ENTRIES // (entries or 1))
    )
    return _decoding(report, "csi", lambda part: semcsi.csi(part, workers=1), entries)


def indices(request: schemas.ReportBody) -> Job:
    """Read a standard report's indices

    Takes the reply of the UE's `/v1/report` as it is. Each sample gets its indices under the names
    of TS 38.214, and the bits of CSI parts 1 and 2.
    """
    report = Report(
        request.format,
        request.config,
        request.payload,
        cqi=request.cqi,
        subband_cqi=request.subband_cqi,
    )
    limits.check_batch(len(report), limits.report_batch(report.config))

    def run(span: range) -> Array:
        return np.array(named.indices(report.part(span)), object).reshape(-1)

    def join(parts: list[Array]) -> Fields:
        return {"indices": stack(parts, report.shape).tolist()}

    return report_job(run, len(report), join, report.config, decoding_seconds(report.config))


def from_indices(request: schemas.IndicesRequest) -> Job:
    """Make the report that has these indices

    The reply is as that of the UE's `/v1/report`, so `/v1/precoders` gives the codebook's matrices.
    """
    config, batch = request.config, named.as_batch(request.indices)
    limits.check_batch(batch.size, limits.report_batch(config))
    return report_job(
        lambda span: named.from_indices(config, batch.ravel()[span.start : span.stop].tolist()),
        batch.size,
        lambda parts: Report.assemble(parts, batch.shape).fields(),
        config,
        decoding_seconds(config),
    )


def _decoding(report: Report, name: str, decode: Callable[[Report], Array], entries: int) -> Job:
    """A job whose reply is the array `name`, with so many entries for each sample."""
    config, samples = report.config, len(report)
    limits.check_sample(limits.channel_entries(config))
    limits.check_batch(samples, limits.report_batch(config))

    def join(parts: list[Array]) -> Fields:
        whole = parts[0] if len(parts) == 1 else stack(parts, report.shape)
        return {"layout": config.layout, name: whole}

    seconds = decoding_seconds(config)
    job = report_job(lambda span: decode(report.part(span)), samples, join, config, seconds)
    job.entries = samples * entries
    if samples * seconds <= INLINE_S and config.scheme in BUILT_IN:
        job.lane = None
    return job
