"""The gNB's REST routes."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from semcsi.api import schemas, wire
from semcsi.api.limits import MAX_GNB_BODY_BYTES, check_batch
from semcsi.feedback.bundle import Model
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.message import Feedback
from semcsi.radio.types import Complex
from semcsi.serving.exchange import BINARY_TYPE, Deferred, Reply, Request, json_reply
from semcsi.serving.pipeline import Limits
from semcsi.serving.service import Service
from semcsi_gnb.sizes import INLINE_SAMPLES, csi_is_long
from semcsi_gnb.v2 import add_v2

Body = TypeVar("Body", bound=schemas.FeedbackBody)
LIMITS = Limits(MAX_GNB_BODY_BYTES, inline_bytes=2**16)


def create_app(
    model: Model = "default", api_key: str | None = None, limits: Limits = LIMITS
) -> Service:
    decoder = Decoder(model)
    manifest = decoder.manifest
    service = Service("semcsi gNB", manifest, limits, api_key)
    stamp = manifest.stamp()
    middle = np.mean(manifest.embedding_range, axis=1).round(1)
    example = Feedback(manifest.model_id, "3gpp", embedding=middle)
    _warm_up(decoder, example)

    def beam(request: Request) -> Reply | Deferred:
        """Choose the beam

        Takes the UE's reply as it is. The beam is 16·p + q, the same direction in every layout.
        """
        body, feedback = _parse(schemas.BeamRequest, request)

        def finish() -> Reply:
            content = stamp | {"beam": decoder.beam(feedback)}
            if body.top_k is not None:
                content["candidates"], content["scores"] = decoder.candidates(feedback, body.top_k)
            if body.precoder:
                content["precoder"] = wire.complex_json(decoder.precoder(feedback))
                content["layout"] = feedback.layout
            return json_reply(content, len(feedback))

        return finish if len(feedback) > INLINE_SAMPLES else finish()

    def csi(request: Request) -> Reply | Deferred:
        """Reconstruct the channel

        Takes the UE's reply as it is. With `Accept: application/octet-stream` the answer is
        little-endian complex64 in C order, and `X-Shape` states its shape.
        """
        body, feedback = _parse(schemas.CsiRequest, request)
        about = stamp | {"layout": feedback.layout, "timing": manifest.timing(feedback)}

        def finish() -> Reply:
            channel = decoder.csi(feedback, subcarriers=body.subcarriers)
            if not request.says_binary(b"accept"):
                return Reply(list(_csi_json(about, channel)), len(feedback))
            stated = about | {"shape": ",".join(map(str, channel.shape))}
            headers = [
                (f"x-{k.replace('_', '-')}".encode(), str(v).lower().encode())
                for k, v in stated.items()
            ]
            return Reply(
                [channel.reshape(-1).view(np.uint8).data], len(feedback), BINARY_TYPE, headers
            )

        return finish if csi_is_long(manifest.grid, len(feedback), body.subcarriers) else finish()

    def rank(request: Request) -> Reply:
        """Estimate the spatial rank

        The number of eigenmodes that hold 90% of the wideband spatial covariance, at most 4.
        A single-antenna UE still receives one layer.
        """
        _, feedback = _parse(schemas.FeedbackBody, request)
        return json_reply(stamp | {"rank": decoder.rank(feedback)}, len(feedback))

    sent = wire.loads(wire.dumps(wire.feedback_json(example)))
    service.add_inference(
        "/v1/beam", beam, body=schemas.BeamRequest, example=sent, reply=schemas.BeamReply
    )
    service.add_inference(
        "/v1/csi",
        csi,
        body=schemas.CsiRequest,
        example=sent,
        reply=schemas.CsiReply,
        binary_reply=True,
    )
    service.add_inference(
        "/v1/rank", rank, body=schemas.FeedbackBody, example=sent, reply=schemas.RankReply
    )
    add_v2(service, decoder, middle[None])
    return service


def _parse(schema: type[Body], request: Request) -> tuple[Body, Feedback]:
    body = schemas.validate(schema, request.with_query(wire.loads(request.body)))
    feedback = body.feedback()
    check_batch(len(feedback))
    return body, feedback


def _warm_up(decoder: Decoder, example: Feedback) -> None:
    """Load, check and run every graph."""
    manifest = decoder.manifest
    payloads = [Feedback(example.model_id, "3gpp", payload="0" * (n // 4)) for n in manifest.bits]
    for feedback in (*payloads, example):
        decoder.candidates(feedback, 1)
        decoder.csi(feedback)
        if "rank" in manifest.tasks:
            decoder.rank(feedback)


def _csi_json(about: dict[str, Any], channel: Complex) -> Iterator[bytes]:
    """A few samples at a time: one call for a whole batch would hold the interpreter for long."""
    yield wire.dumps(about)[:-1] + b',"csi":{'
    rows = INLINE_SAMPLES // 4 if channel.ndim == 3 else len(channel)
    for opening, part in ((b'"real":[', channel.real), (b'],"imag":[', channel.imag)):
        for start in range(0, len(part), rows):
            text = wire.dumps(np.ascontiguousarray(part[start : start + rows]))
            yield (b"," if start else opening) + text[1:-1]
    yield b"]}}"
