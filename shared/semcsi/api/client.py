"""The two services, with the methods and results of the library's own halves."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import orjson

from semcsi.api import effort, limits, transport, wire
from semcsi.api.endpoint import Endpoint
from semcsi.api.report_parts import arguments_for, config_json, most_in_a_query, report_request
from semcsi.api.transport import Response
from semcsi.errors import InputError, ModelMismatchError
from semcsi.feedback.decoder import select_subcarriers
from semcsi.feedback.interface import Candidates, Gnb, Ue
from semcsi.feedback.manifest import Manifest
from semcsi.feedback.message import Feedback
from semcsi.messages import Message, each_part, spans, stack
from semcsi.radio.axes import AxisNames, as_array, find_axes
from semcsi.radio.types import Array, Complex, Index
from semcsi.reports.config import ReportConfig
from semcsi.reports.indices import as_batch
from semcsi.reports.inputs import check_config, read_inputs
from semcsi.reports.message import Report
from semcsi.reports.workers import thread_count

UE_URL, GNB_URL = "http://127.0.0.1:8001", "http://127.0.0.1:8002"
PART_BYTES = 2**22  # of the arrays in one request or reply; larger ones are no faster
PART_S = 3.0  # of work in one request, which keeps it far from the time-out
TEXT_BYTES = limits.MAX_GNB_BODY_BYTES // 2  # of the samples in one request to the gNB
INDICES_BATCH = 256  # reports with their CQI, which for 275 subbands fills a quarter of a body


class Client(Ue, Gnb):
    """Keeps its connections open, splits large batches, and raises what the service reported.

    It is safe to share between threads, to use on both sides of a fork, and to pickle. `workers` is
    taken so that a client can stand in for the library; a service uses one core for a request.

    Args:
        api_key: by default `SEMCSI_API_KEY`.
        timeout: seconds that each request may take. A large batch is several requests.
        retries: further tries after a lost connection or a 503. By default there are 4, but a
            service that has answered before and is now down is tried until `timeout`. No route
            changes any state, so that is safe. A time-out is not tried again, since that would
            only add to the load.
    """

    def __init__(
        self,
        ue_url: str = UE_URL,
        gnb_url: str = GNB_URL,
        *,
        api_key: str | None = None,
        timeout: float = 30.0,
        retries: int | None = None,
    ) -> None:
        if not timeout > 0:
            raise InputError(f"timeout is {timeout}; it must be a positive number of seconds")
        self._ue = Endpoint("UE", ue_url, api_key, timeout, retries)
        self._gnb = Endpoint("gNB", gnb_url, api_key, timeout, retries)
        self.ue_url, self.gnb_url = self._ue.url, self._gnb.url

    def close(self) -> None:
        """Close the idle connections. A later call opens new ones."""
        transport.close_idle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def manifest(self) -> Manifest:
        """What the gNB runs now."""
        return self._gnb.fetch_manifest()

    @property
    def ue_manifest(self) -> Manifest:
        """What the UE runs now."""
        return self._ue.fetch_manifest()

    def encode(
        self,
        pilots: Any,
        *,
        layout: str | None = None,
        bits: int | None = None,
        axes: str | None = None,
    ) -> Feedback:
        """As `Encoder.encode`, with the model that the UE runs now."""
        array, known = as_array(pilots), self._ue.last_manifest()
        # The manifest decides how the array is read. If the UE has come back with another model,
        # neither a refusal nor an answer that rests on the old one can be trusted.
        try:
            return self._encode(known, array, layout, bits, axes)
        except InputError as error:
            current = self._ue.fetch_manifest()
            if current.model_id == known.model_id and not isinstance(error, ModelMismatchError):
                raise
        return self._encode(current, array, layout, bits, axes)

    def beam(self, feedback: Feedback) -> int | Index:
        """As `Decoder.beam`."""
        return self._integers("beam", feedback)

    def rank(self, feedback: Feedback) -> int | Index:
        """As `Decoder.rank`."""
        return self._integers("rank", feedback)

    def candidates(self, feedback: Feedback, top_k: int) -> Candidates:
        """As `Decoder.candidates`."""

        def read(samples: int, response: Response) -> tuple[Array, Array]:
            fields, shape = orjson.loads(response.body), (samples, top_k)
            beams = np.array(fields["candidates"], np.int64).reshape(shape)
            return beams, np.array(fields["scores"], np.float32).reshape(shape)

        _check_feedback(feedback)
        parts = self._ask("beam", feedback, limits.MAX_BATCH, read, wire.JSON, top_k=top_k)
        return Candidates(*(stack(arrays, feedback.shape) for arrays in zip(*parts, strict=True)))

    def precoder(self, feedback: Feedback, *, subbands: bool = False) -> Complex:
        """As `Decoder.precoder`."""
        _check_feedback(feedback)
        options = {"precoder": True, "subbands": bool(subbands)}
        return self._array("beam", feedback, limits.MAX_BATCH, **options)

    def csi(
        self,
        feedback: Feedback | Report,
        *,
        subcarriers: str = "pilots",
        workers: int | None = None,
    ) -> Complex:
        """As `Decoder.csi` for a bundle's feedback, and as `semcsi.csi` for a report."""
        if isinstance(feedback, Report):
            if subcarriers != "pilots":
                raise InputError(
                    "subcarriers is for a bundle; a report gives the tones it was given"
                )
            report = _bare(feedback, "csi", workers)
            entries = limits.channel_entries(report.config)
            size = min(_text_batch(report), _part_size(limits.COMPLEX_BYTES * entries))
            return self._array("csi", report, size)
        _check_feedback(feedback)
        manifest = self._gnb.last_manifest()
        if manifest.model_id != feedback.model_id:
            manifest = self._gnb.fetch_manifest()
        entries = manifest.grid.antennas * len(select_subcarriers(manifest.grid, subcarriers))
        size = _part_size(limits.COMPLEX_BYTES * entries)
        return self._array("csi", feedback, size, subcarriers=subcarriers)

    def report(
        self,
        channel: Any,
        config: ReportConfig,
        *,
        noise_power: Any = None,
        estimate_noise: Any = None,
        interference: Any = None,
        eigenvectors: bool = False,
        axes: AxisNames = None,
        workers: int | None = None,
    ) -> Report:
        """As `semcsi.report`. A scheme of your own is named by its class, and both services must
        have been started with it.
        """
        inputs = read_inputs(
            channel,
            config,
            noise_power=noise_power,
            estimate_noise=estimate_noise,
            interference=interference,
            eigenvectors=eigenvectors,
            axes=axes,
        )
        _check_remote(config, workers)
        limits.check_sample(math.prod(inputs.axes.sample_shape))
        sample_bytes = inputs.array.nbytes // inputs.axes.samples
        sample_bytes += 0 if inputs.interference is None else inputs.interference[0].nbytes
        seconds = effort.encoding_seconds(config, receivers=inputs.axes.sample_shape[1])
        size = min(
            _report_batch(config, seconds), _part_size(sample_bytes), most_in_a_query(inputs)
        )

        def send(span: range) -> Report:
            path, body = report_request(config, **arguments_for(inputs, span))
            return self._ue.post(path, body, partial(_message, Report, span), wire.BINARY)

        return _made_in_parts(self._ue, inputs.axes.batch_shape, size, send)

    def precoders(
        self, report: Report, *, as_specified: bool = False, workers: int | None = None
    ) -> Complex:
        """As `semcsi.precoders`."""
        report = _bare(report, "precoders", workers)
        return self._array(
            "precoders", report, _text_batch(report), as_specified=bool(as_specified)
        )

    def indices(self, report: Report) -> Any:
        """As `semcsi.indices`."""

        def read(samples: int, response: Response) -> Array:
            return as_batch(orjson.loads(response.body)["indices"]).reshape(samples)

        size = min(_text_batch(_bare(report, "indices", None)), INDICES_BATCH)
        return stack(self._ask("indices", report, size, read, wire.JSON), report.shape).tolist()

    def from_indices(self, config: ReportConfig, indices: Any) -> Report:
        """As `Report.from_indices`."""
        check_config(config)
        _check_remote(config, None)
        batch = as_batch(indices)
        try:
            texts = [wire.dumps(dict(sample)) for sample in batch.flat]
        except TypeError:
            raise InputError("indices must hold integers, and lists of them") from None
        size = min(limits.report_batch(config), max(1, TEXT_BYTES // max(map(len, texts))))

        def send(span: range) -> Report:
            part = list(map(orjson.Fragment, texts[span.start : span.stop]))
            body = wire.dumps({"config": config_json(config), "indices": part})
            return self._gnb.post("/v1/from_indices", body, partial(_message, Report, span))

        return _made_in_parts(self._gnb, batch.shape, size, send)

    def _encode(
        self,
        manifest: Manifest,
        array: Array,
        layout: str | None,
        bits: int | None,
        axes: str | None,
    ) -> Feedback:
        manifest.check_bits(bits)
        found = find_axes(array.shape, array.dtype, manifest.grid, axes)
        options = f"layout={found.layout(layout)}" + ("" if bits is None else f"&bits={bits}")
        samples = found.pilots(array, manifest.grid)

        def send(span: range) -> Feedback:
            part = samples[0] if found.single else samples[span.start : span.stop]
            path = f"/v1/encode?{options}&shape={wire.commas(part.shape)}"
            made = self._ue.post(
                path, part.tobytes(), partial(_message, Feedback, span), wire.BINARY
            )
            if made.model_id != manifest.model_id:
                raise _rolling_update(self._ue)
            return made

        shape = () if found.single else (len(samples),)
        return _made_in_parts(self._ue, shape, _part_size(samples[0].nbytes), send)

    def _integers(self, route: str, feedback: Feedback) -> int | Index:
        def read(samples: int, response: Response) -> Array:
            return np.array(orjson.loads(response.body)[route], np.int64).reshape(samples)

        _check_feedback(feedback)
        values = stack(
            self._ask(route, feedback, limits.MAX_BATCH, read, wire.JSON), feedback.shape
        )
        return int(values) if feedback.single else values

    def _array(self, route: str, message: Message, size: int, **options: object) -> Complex:
        """A route's binary replies as one array, with the batch axes of the message."""

        def read(samples: int, response: Response) -> Complex:
            shape = wire.parse_shape(response.header(wire.SHAPE_HEADER))
            batch_axes = 1 if message.shape else 0
            return wire.read_binary(response.body, shape).reshape(samples, *shape[batch_axes:])

        return stack(self._ask(route, message, size, read, wire.BINARY, **options), message.shape)

    def _ask[Result](
        self,
        route: str,
        message: Message,
        size: int,
        read: Callable[[int, Response], Result],
        accept: str,
        **options: object,
    ) -> Iterator[Result]:
        """What `read` makes of the gNB's reply to each part, given the part's number of samples."""

        def send(part: Message) -> Result:
            body = wire.dumps(part.fields() | options)
            return self._gnb.post(f"/v1/{route}", body, partial(read, len(part)), accept=accept)

        return each_part(message.split(size) if message.shape else [message], send)


def _made_in_parts[AnyMessage: Message](
    service: Endpoint, shape: tuple[int, ...], size: int, send: Callable[[range], AnyMessage]
) -> AnyMessage:
    """The message for a batch of `shape`, from requests of at most `size` samples."""
    parts = list(each_part(spans(math.prod(shape), size), send))
    try:
        return parts[0].assemble(parts, shape)
    except ModelMismatchError:
        raise _rolling_update(service) from None


def _message[AnyMessage: Message](
    kind: type[AnyMessage], span: range, response: Response
) -> AnyMessage:
    message = kind.from_json(orjson.loads(response.body))
    if len(message) != len(span):
        raise ValueError("the reply has another number of samples")
    return message


def _rolling_update(service: Endpoint) -> ModelMismatchError:
    return ModelMismatchError(
        f"{service} answers with more than one model or format, as in a rolling update; "
        "try again when that is over"
    )


def _part_size(sample_bytes: int) -> int:
    return min(limits.MAX_BATCH, max(1, PART_BYTES // max(sample_bytes, 1)))


def _report_batch(config: ReportConfig, sample_seconds: float) -> int:
    return min(limits.report_batch(config), math.ceil(PART_S / sample_seconds))


def _text_batch(report: Report) -> int:
    """How many of these reports go into one request to the gNB."""
    longest = max(map(len, report.payloads())) + len('"",')
    most = _report_batch(report.config, effort.decoding_seconds(report.config))
    return max(1, min(most, TEXT_BYTES // longest))


def _bare(report: Report, call: str, workers: int | None) -> Report:
    """Only what the gNB decodes."""
    if not isinstance(report, Report):
        raise InputError(f"{call} takes a Report, not {type(report).__name__}")
    _check_remote(report.config, workers)
    return Report(report.format, report.config, report.payload)


def _check_feedback(feedback: object) -> None:
    if not isinstance(feedback, Feedback):
        raise InputError(f"feedback must be what `encode` returned, not {type(feedback).__name__}")


def _check_remote(config: ReportConfig, workers: int | None) -> None:
    """A service's scheme of the same name need not have the settings of the caller's object."""
    thread_count(workers)  # refuses what the library would
    if not isinstance(config.scheme, str):
        raise InputError(
            "a scheme's object cannot be sent to a service; start both services with "
            f'--scheme FILE.py:{config.scheme}, and give scheme="{config.scheme}"'
        )
