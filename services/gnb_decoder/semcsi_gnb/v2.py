"""The gNB's models in the Open Inference Protocol."""

from functools import partial

from semcsi.api.limits import check_batch
from semcsi.errors import ShapeError
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.message import Feedback
from semcsi.radio.types import Real, as_pairs
from semcsi.serving.oip import add_models
from semcsi.serving.service import Service
from semcsi.serving.tensors import OipModel, Parameters, Tensors
from semcsi_gnb.sizes import csi_is_long


def add_v2(service: Service, decoder: Decoder, example: Real) -> None:
    manifest, grid = decoder.manifest, decoder.manifest.grid
    size = len(manifest.embedding_range)

    def feedback(tensors: Tensors, parameters: Parameters) -> Feedback:
        embedding = tensors["embedding"]
        if embedding.ndim != 2:
            raise ShapeError(f"embedding has shape {list(embedding.shape)}, not [batch, {size}]")
        check_batch(len(embedding))
        return Feedback(manifest.model_id, parameters.layout, tensors.get("power_db"), embedding)

    def beam(tensors: Tensors, parameters: Parameters) -> Tensors:
        return {"beam": decoder.beam(feedback(tensors, parameters))}

    def precoder(tensors: Tensors, parameters: Parameters) -> Tensors:
        return {"precoder": as_pairs(decoder.precoder(feedback(tensors, parameters)))}

    def csi(tensors: Tensors, parameters: Parameters) -> Tensors:
        channel = decoder.csi(feedback(tensors, parameters), subcarriers=parameters.subcarriers)
        return {"csi": as_pairs(channel)}

    def is_long(tensors: Tensors, parameters: Parameters) -> bool:
        return csi_is_long(grid, len(feedback(tensors, parameters)), parameters.subcarriers)

    inputs = {"embedding": [-1, size], "power_db": [-1]}
    model = partial(OipModel, inputs=inputs, example=example, takes_feedback=True)
    add_models(
        service,
        [
            model("beam", outputs={"beam": ("INT64", [-1])}, run=beam),
            model("precoder", outputs={"precoder": ("FP32", [-1, grid.antennas, 2])}, run=precoder),
            model(
                "csi",
                outputs={"csi": ("FP32", [-1, grid.antennas, -1, 2])},
                run=csi,
                is_long=is_long,
            ),
        ],
    )
