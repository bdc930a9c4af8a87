"""A report in, its precoders out."""

from collections.abc import Sequence

import semcsi
from semcsi.api.limits import check_batch, report_batch
from semcsi.api.schemas import PrecodersReply, PrecodersRequest
from semcsi.reports.message import Report
from semcsi.reports.registry import BUILT_IN
from semcsi.serving.exchange import Fields, Job, Operation
from semcsi.serving.warmup import warm_up_reports

INLINE_ENTRIES = 2**11  # 32 ports, 13 subbands and four layers


def precoders_operation(schemes: Sequence[str]) -> Operation:
    sent = warm_up_reports(schemes)[1].to_json()
    example = {name: sent[name] for name in ("format", "config", "payload")}
    return Operation(
        precoders, PrecodersRequest, PrecodersReply, example, bulk="precoders", heavy=True
    )


def precoders(request: PrecodersRequest) -> Job:
    """Decode a report

    Takes the reply of the UE's `/v1/report` as it is; `format`, `config` and `payload` are enough.
    With `Accept: application/octet-stream` the answer is little-endian complex64 in C order, and
    `X-Shape` states its shape. The bundle plays no part.
    """
    config = request.config
    report = Report(request.format, config, request.payload)
    check_batch(samples := len(report), report_batch(config))

    def run() -> Fields:
        weights = semcsi.precoders(report, as_specified=request.as_specified)
        return {"layout": config.layout, "precoders": weights}

    entries = samples * config.subbands * config.ports * config.layers
    # A user's scheme may take any time, and need not be safe to call from two threads.
    short = samples == 1 and entries <= INLINE_ENTRIES and config.scheme in BUILT_IN
    return Job(run, samples, long=not short, entries=entries)
