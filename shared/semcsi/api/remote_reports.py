"""`Client.report` and `Client.precoders`."""

import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

import numpy as np

from semcsi.api import wire
from semcsi.api.endpoint import Endpoint, Reply
from semcsi.api.limits import MAX_GNB_BODY_BYTES, report_batch
from semcsi.api.parts import commas, gather, part_size
from semcsi.errors import InputError, ModelMismatchError
from semcsi.radio.types import Complex, Real
from semcsi.reports.axes import AxisNames
from semcsi.reports.config import ReportConfig
from semcsi.reports.inputs import read_inputs
from semcsi.reports.message import Report

NOISE_POWERS = 256  # in one query, which keeps it under the 8 KiB that proxies commonly allow
HEAVIEST_NOISE = 1e300


def report_path(config: ReportConfig, shape: tuple[int, ...], noise: Real | None) -> str:
    """The route and query for complex64 bytes of `shape`, with a noise power for each sample."""
    query = config.model_dump(exclude_none=True) | {"shape": commas(shape)}
    if noise is not None:
        query["noise_power"] = commas(noise[: 1 if (noise == noise[0]).all() else None].tolist())
    return f"/v1/report?{urlencode(query, safe=',')}"


def remote_report(
    ue: Endpoint, channel: Any, config: ReportConfig, noise_power: Any, axes: AxisNames
) -> Report:
    inputs = read_inputs(channel, config, noise_power=noise_power, axes=axes)
    array, found, noise = inputs.array, inputs.axes, inputs.noise_power
    _check_scheme(config)
    size = min(report_batch(config), part_size(math.prod(found.sample_shape)))
    size = size if noise is None else min(size, NOISE_POWERS)
    parts = []
    for start in range(0, found.samples, size):
        samples, levels = _narrowed(
            found.take(array, start, start + size),
            None if noise is None else noise[start : start + size],
        )
        samples = samples if config.history > 1 else samples[:, 0]
        try:
            path = report_path(config, samples.shape, levels)
            reply = ue.post(path, samples.tobytes(), wire.BINARY)
        except InputError as error:
            raise error.counted_from(start) from None
        parts.append(Report.from_json(ue.json(reply)))
        if parts[-1].format != parts[0].format:
            raise ModelMismatchError(
                f"{ue} answers in more than one format, as in a rolling update; "
                "try again when that is over"
            )
    return (parts[0] if len(parts) == 1 else Report.join(parts)).reshape(found.batch_shape)


def remote_precoders(gnb: Endpoint, report: Report, as_specified: bool) -> Complex:
    if not isinstance(report, Report):
        raise InputError(f"precoders takes a Report, not {type(report).__name__}")
    config, payloads = report.config, report.payloads()
    _check_scheme(config)
    fitting = MAX_GNB_BODY_BYTES // 2 // (max(map(len, payloads)) + len('"",'))
    size = max(1, min(report_batch(config), fitting))

    def replies() -> Iterator[Reply]:
        for start in range(0, len(payloads), size):
            part = Report(report.format, config, payloads[start : start + size])
            body = wire.dumps(part.to_json() | {"as_specified": bool(as_specified)})
            try:
                yield gnb.post("/v1/precoders", body, accept=wire.BINARY)
            except InputError as error:
                raise error.counted_from(start) from None

    weights = gather(replies(), len(payloads), sample_axes=3)
    return weights.reshape(report.shape + weights.shape[1:])


def _check_scheme(config: ReportConfig) -> None:
    """A service's scheme of the same name need not have the settings of the caller's object."""
    if not isinstance(config.scheme, str):
        raise InputError(
            "a scheme's object cannot be sent to a service; start both services with "
            f'--scheme FILE.py:{config.scheme}, and give scheme="{config.scheme}"'
        )


def _narrowed(samples: Complex, noise: Real | None) -> tuple[Complex, Real | None]:
    """As complex64. A wider type may lie outside its range, so each sample is first brought near 1
    by a power of two, with its noise. No report depends on the scale.
    """
    if samples.dtype.itemsize > np.dtype(np.complex64).itemsize:
        peak = np.abs(samples).max(axis=(1, 2, 3, 4))
        scale = np.ldexp(0.5, np.frexp(peak)[1])
        with np.errstate(invalid="ignore", over="ignore"):  # the service names a sample with NaN
            samples = (samples / scale[:, None, None, None, None]).astype(np.complex64)
            noise = None if noise is None else (noise / scale / scale).clip(max=HEAVIEST_NOISE)
    return np.asarray(samples, np.complex64), noise
