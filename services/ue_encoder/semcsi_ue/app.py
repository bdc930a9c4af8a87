"""The UE's routes."""

from functools import lru_cache

import numpy as np

from semcsi.api import wire
from semcsi.api.limits import MAX_UE_BODY_BYTES, check_batch
from semcsi.api.schemas import EncodeOptions, EncodeQuery, EncodeRequest, FeedbackBody, validate
from semcsi.errors import InputError
from semcsi.feedback.bundle import Model
from semcsi.feedback.encoder import Encoder
from semcsi.feedback.message import Feedback
from semcsi.radio.codebook import codebook
from semcsi.radio.shapes import find_axes
from semcsi.radio.types import Array, as_pairs
from semcsi.serving.exchange import Reply, Request, Shared, json_reply, parse_query
from semcsi.serving.oip import add_models
from semcsi.serving.pipeline import Limits
from semcsi.serving.service import Service
from semcsi.serving.tensors import OipModel, Parameters, Tensors
from semcsi_ue.coalesce import Coalescer, ignores_the_batch

LIMITS = Limits(MAX_UE_BODY_BYTES, inline_bytes=2**18)


@lru_cache(maxsize=256)
def binary_options(query: bytes) -> tuple[tuple[int, ...], EncodeOptions]:
    options = validate(EncodeQuery, parse_query(query))
    if options.shape is None:
        raise InputError(
            "a binary body needs ?shape=batch,antennas,pilots: "
            "complex128 or transposed bytes would look just as valid"
        )
    return wire.parse_shape(options.shape), options


def create_app(
    model: Model = "default", api_key: str | None = None, limits: Limits = LIMITS
) -> Service:
    encoder = Encoder(model)
    manifest, grid = encoder.manifest, encoder.manifest.grid
    service = Service("semcsi UE", manifest, limits, api_key)
    plane_wave = codebook(grid)[grid.beams // 5, :, None].repeat(grid.pilots, axis=1)
    for bits in (*manifest.bits, None):  # warm-up
        encoder.encode(plane_wave, bits=bits)

    coalescer = Coalescer(encoder) if ignores_the_batch(encoder) else None
    one_sample = (grid.antennas, grid.pilots), (1, grid.antennas, grid.pilots)

    def run(pilots: Array, layout: str, bits: int | None, axes: str | None) -> Feedback:
        check_batch(find_axes(pilots.shape, pilots.dtype, grid, axes).samples)
        return encoder.encode(pilots, layout=layout, bits=bits, axes=axes)

    def encode(request: Request) -> Reply | Shared:
        """Encode pilots

        Send JSON, or little-endian complex64 in C order with `shape` and the options in the query.
        Post the reply to the gNB as it is.
        """
        if request.says_binary(b"content-type"):
            shape, options = binary_options(request.query)
            pilots = wire.read_binary(request.body, shape)
        else:
            pilots, fields = wire.read_pilots(request.body)
            options = validate(EncodeOptions, request.with_query(fields))
        usual = pilots.shape in one_sample and pilots.dtype.kind == "c" and options.axes is None
        if coalescer and usual and len(request.body) <= limits.inline_bytes:
            result = coalescer.add(pilots, options.layout, options.bits)
            return Shared(lambda: _reply(result()))
        return _reply(run(pilots, options.layout, options.bits, options.axes))

    def infer(tensors: Tensors, parameters: Parameters) -> Tensors:
        feedback = run(tensors["pilots"], parameters.layout or "3gpp", None, parameters.axes)
        embedding = np.reshape(np.asarray(feedback.embedding), (len(feedback), -1))
        return {"embedding": embedding, "power_db": np.asarray(feedback.power_db).reshape(-1)}

    example = as_pairs(plane_wave).astype(float).round(3)
    query = EncodeQuery.model_json_schema()["properties"]
    service.add_inference(
        "/v1/encode",
        encode,
        body=EncodeRequest,
        example={"pilots": {"real": example[..., 0].tolist(), "imag": example[..., 1].tolist()}},
        reply=FeedbackBody,
        parameters=tuple({"name": name, "in": "query", "schema": s} for name, s in query.items()),
        binary_body=True,
    )
    outputs = {
        "embedding": ("FP32", [-1, len(manifest.embedding_range)]),
        "power_db": ("FP32", [-1]),
    }
    inputs = {"pilots": [-1, grid.antennas, grid.pilots, 2]}
    add_models(service, [OipModel("encoder", inputs, outputs, infer, example[None])])
    return service


def _reply(feedback: Feedback) -> Reply:
    return json_reply(wire.feedback_json(feedback), len(feedback))
