"""Some samples of a batch of channels: as arguments of `semcsi.report`, and as a request."""

from typing import Any
from urllib.parse import urlencode

import numpy as np

from semcsi.api import wire
from semcsi.radio.axes import CHANNEL_AXES, EIGENVECTOR_AXES
from semcsi.radio.types import Array
from semcsi.reports.config import ReportConfig
from semcsi.reports.inputs import Inputs

VARIANCES = "noise_power", "estimate_noise"
QUERY_NUMBERS = 256  # keeps a query under the 8 KiB that proxies commonly allow


def arguments_for(inputs: Inputs, span: range) -> dict[str, Any]:
    """Those of `semcsi.report`, but for `config`, that make the report of these samples."""
    channel = inputs.axes.take(inputs.array, span.start, span.stop)
    axes = ["batch", *(EIGENVECTOR_AXES if inputs.eigenvectors else CHANNEL_AXES)]
    if not inputs.axes.batch_shape:
        channel, axes = channel[0], axes[1:]
    arguments = {"channel": channel, "axes": ",".join(axes), "eigenvectors": inputs.eigenvectors}
    for name in (*VARIANCES, "interference"):
        if (values := getattr(inputs, name)) is not None:
            arguments[name] = values[:1] if _is_shared(values) else values[span.start : span.stop]
    return arguments


def most_in_a_query(inputs: Inputs) -> int:
    """How many samples' variances one query can list."""
    given = (getattr(inputs, name) for name in VARIANCES)
    lists = sum(values is not None and not _is_shared(values) for values in given)
    return QUERY_NUMBERS // lists if lists else inputs.axes.samples


def report_request(config: ReportConfig, channel: Array, **arguments: Any) -> tuple[str, bytes]:
    """The path with its query, and the binary body, that ask what `semcsi.report` would be asked.

    Arrays keep their precision. Rounding complex128 would change the odd bit of a report.
    """
    query: dict[str, Any] = {"config": wire.dumps(config_json(config)), "order": "C"}
    body = []
    for prefix, values in (("", channel), ("interference_", arguments.pop("interference", None))):
        if values is not None:
            dtype = "complex64" if np.can_cast(values.dtype, np.complex64) else "complex128"
            query |= {f"{prefix}shape": wire.commas(values.shape), f"{prefix}dtype": dtype}
            body.append(np.ascontiguousarray(values, wire.DTYPES[dtype]))
    for name, value in arguments.items():
        query[name] = wire.commas(np.ravel(value).tolist()) if name in VARIANCES else value
    return f"/v1/report?{urlencode(query, safe=',:')}", b"".join(array.data for array in body)


def config_json(config: ReportConfig) -> dict[str, Any]:
    """Without its defaults, some of which only a service that knows the scheme can settle."""
    return config.model_dump(exclude_none=True, exclude_unset=True)


def _is_shared(values: Array) -> bool:
    """Whether one value was broadcast to all the samples."""
    return values.strides[0] == 0
