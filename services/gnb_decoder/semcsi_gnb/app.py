"""The gNB's operations, and their routes."""

from collections.abc import Sequence

from semcsi.api.limits import MAX_GNB_BODY_BYTES
from semcsi.feedback.bundle import BundleSource
from semcsi.feedback.decoder import Decoder
from semcsi.serving import oip, rest
from semcsi.serving.pipeline import Limits
from semcsi.serving.service import Service
from semcsi_gnb.feedback import feedback_operations
from semcsi_gnb.reports import report_operations

LIMITS = Limits(MAX_GNB_BODY_BYTES, inline_bytes=2**16, large_bytes=64 * 2**20)


def create_app(
    model: BundleSource = "default",
    api_key: str | None = None,
    limits: Limits = LIMITS,
    schemes: Sequence[str] = (),
) -> Service:
    """The gNB service. `schemes` adds the user's own, each as FILE.py:Class."""
    decoder = Decoder(model)
    manifest, antennas = decoder.manifest, decoder.manifest.grid.antennas
    service = Service("semcsi gNB", manifest, limits, api_key)
    precoders, channel, indices, from_indices = report_operations(schemes)
    beam, csi, rank = feedback_operations(decoder, channel)
    for operation in (beam, csi, rank, precoders, indices, from_indices):
        rest.add_route(service, operation)

    payload = {"payload": oip.STRINGS}
    embedding = "FP32", [-1, len(manifest.embedding_range)]
    feedback = {"embedding": embedding, "power_db": oip.REALS} | payload
    candidates = {"candidates": ("INT64", [-1, -1]), "scores": ("FP32", [-1, -1])}
    weights = {"precoder": ("FP32", [-1, antennas, 2])}
    by_subband = {"precoder": ("FP32", [-1, antennas, -1, 2])}
    models = [
        oip.V2Model("beam", beam, feedback, {"beam": oip.COUNTS} | candidates, {"subbands": False}),
        oip.V2Model("precoder", beam, feedback, weights, {"precoder": True, "subbands": False}),
        oip.V2Model("subband_precoder", beam, feedback, by_subband, {"subbands": True}),
        oip.V2Model("csi", csi, feedback, {"csi": ("FP32", [-1, antennas, -1, 2])}),
        oip.V2Model("precoders", precoders, payload, {"precoders": oip.COMPLEX_4D}),
        oip.V2Model("channel", channel, payload, {"csi": oip.COMPLEX_4D}),
        oip.V2Model("indices", indices, payload | oip.CQI, {"indices": oip.STRINGS}),
        oip.V2Model("from_indices", from_indices, {"indices": oip.STRINGS}, oip.REPORT),
    ]
    if "rank" in manifest.tasks:
        models.append(oip.V2Model("rank", rank, feedback, {"rank": oip.COUNTS}))
    oip.add_models(service, models)
    return service
