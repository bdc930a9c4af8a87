"""A MIMO channel in, a report out."""

import math
from collections.abc import Sequence

import numpy as np

import semcsi
from semcsi.api.effort import encoding_seconds
from semcsi.api.limits import check_batch, check_sample, report_batch
from semcsi.api.report_parts import arguments_for
from semcsi.errors import ShapeError
from semcsi.radio.axes import ByteOrder, split_names
from semcsi.radio.types import Array, Complex
from semcsi.reports.inputs import read_inputs
from semcsi.reports.message import Report
from semcsi.serving.exchange import Operation
from semcsi.serving.jobs import Fields, Job
from semcsi.serving.report_jobs import report_job
from semcsi.serving.schemas import RawReportQuery, ReportBody, ReportRequest
from semcsi.serving.warmup import warm_up_reports


def report_operation(schemes: Sequence[str]) -> Operation:
    channel, made = warm_up_reports(schemes)
    example = {"channel": channel, "config": made.fields()["config"], "noise_power": 0.1}
    arrays = "channel", "interference"
    return Operation(
        report, ReportRequest, ReportBody, example, arrays, RawReportQuery, _check_bytes
    )


def _check_bytes(_: tuple[int, ...], order: ByteOrder | None, request: ReportRequest) -> None:
    """Read in the wrong order, bytes are a valid channel of noise."""
    usual = "layer" if request.eigenvectors else "tone"
    if order is None and split_names(request.axes or "")[-1:] not in ([usual], []):
        raise ShapeError(
            f"with the {usual}s not last, state the order of the bytes: add order=F for MATLAB's "
            "fwrite and Fortran, or order=C for NumPy's tofile"
        )


def report(request: ReportRequest, channel: Array, interference: Array | None = None) -> Job:
    """Make a report

    Send JSON, or little-endian complex numbers with `shape` and the configuration's fields in the
    query. Post the reply to the gNB's `/v1/precoders` as it is. The bundle plays no part.
    """
    config = request.config
    inputs = read_inputs(
        _as_complex(channel, "channel"),
        config,
        noise_power=request.noise_power,
        estimate_noise=request.estimate_noise,
        interference=None if interference is None else _as_complex(interference, "interference"),
        eigenvectors=request.eigenvectors,
        axes=request.axes,
    )
    found = inputs.axes
    check_batch(found.samples, report_batch(config))
    check_sample(math.prod(found.sample_shape))

    def run(span: range) -> Report:
        return semcsi.report(config=config, workers=1, **arguments_for(inputs, span))

    def join(parts: list[Report]) -> Fields:
        return Report.assemble(parts, found.batch_shape).fields()

    seconds = encoding_seconds(config, receivers=found.sample_shape[1])
    return report_job(run, found.samples, join, config, seconds)


def _as_complex(values: Array, name: str) -> Complex:
    if values.dtype.kind == "c":
        return values
    if values.shape[-1:] != (2,):
        raise ShapeError(
            f"{name} has shape {list(values.shape)} and is real; it needs a last axis of 2 "
            "(real, imaginary)"
        )
    return values.view(np.result_type(values, 1j))[..., 0]
