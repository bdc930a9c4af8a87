"""The UE's operations, and their routes."""

from collections.abc import Sequence

from semcsi.api.limits import MAX_UE_BODY_BYTES
from semcsi.api.report_parts import VARIANCES
from semcsi.feedback.bundle import BundleSource
from semcsi.feedback.encoder import Encoder
from semcsi.serving import oip, rest
from semcsi.serving.pipeline import Limits
from semcsi.serving.service import Service
from semcsi_ue.feedback import encode_operation
from semcsi_ue.reports import report_operation

# Parsing a body, or making a report, takes up to twice as much again.
LIMITS = Limits(MAX_UE_BODY_BYTES, inline_bytes=2**18, large_bytes=36 * 2**20)


def create_app(
    model: BundleSource = "default",
    api_key: str | None = None,
    limits: Limits = LIMITS,
    schemes: Sequence[str] = (),
) -> Service:
    """The UE service. `schemes` adds the user's own, each as FILE.py:Class."""
    encoder = Encoder(model)
    manifest, grid = encoder.manifest, encoder.manifest.grid
    service = Service("semcsi UE", manifest, limits, api_key)
    encode, report = encode_operation(encoder), report_operation(schemes)
    rest.add_route(service, encode)
    rest.add_route(service, report)
    embedding = "FP32", [-1, len(manifest.embedding_range)]
    models = [
        oip.V2Model(
            "encoder",
            encode,
            inputs={"pilots": ("FP32", [-1, grid.antennas, grid.pilots, 2])},
            outputs={"embedding": embedding, "power_db": oip.REALS, "payload": oip.STRINGS},
        ),
        oip.V2Model(
            "report",
            report,
            inputs=dict.fromkeys(report.arrays, oip.COMPLEX_4D)
            | dict.fromkeys(VARIANCES, oip.REALS),
            outputs=oip.REPORT,
        ),
    ]
    oip.add_models(service, models)
    return service
