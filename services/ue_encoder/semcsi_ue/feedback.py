"""Pilots in, a bundle's feedback out."""

from semcsi.api.limits import check_batch
from semcsi.feedback.encoder import SLICE, Encoder
from semcsi.feedback.message import Feedback
from semcsi.radio.axes import ByteOrder, find_axes, find_raw_axes
from semcsi.radio.codebook import codebook
from semcsi.radio.types import Array
from semcsi.serving.exchange import Operation
from semcsi.serving.jobs import FEEDBACK_LANE, Fields, Job
from semcsi.serving.schemas import EncodeRequest, FeedbackBody
from semcsi_ue.coalesce import Coalescer, ignores_the_batch

FIRST_STEP = 16 * SLICE


def encode_operation(encoder: Encoder) -> Operation:
    manifest, grid = encoder.manifest, encoder.manifest.grid
    plane_wave = codebook(grid)[grid.beams // 5, :, None].repeat(grid.pilots, axis=1)
    for bits in (*manifest.bits, None):  # warm-up
        encoder.encode(plane_wave, bits=bits)
    coalescer = Coalescer(encoder) if ignores_the_batch(encoder) else None
    one_sample = plane_wave.shape, (1, *plane_wave.shape)

    def check_bytes(
        shape: tuple[int, ...], order: ByteOrder | None, request: EncodeRequest
    ) -> None:
        found = find_raw_axes(shape, grid, request.axes, order)
        if order == "F":
            request.axes = found.names

    def encode(request: EncodeRequest, pilots: Array) -> Job:
        """Encode pilots

        Send JSON, or little-endian complex64 with `shape` and the options in the query. Post the
        reply to the gNB as it is.
        """
        layout, bits, axes = request.layout, request.bits, request.axes
        if coalescer and pilots.shape in one_sample and pilots.dtype.kind == "c" and axes is None:
            return Job(coalescer.add(pilots, layout, bits), 1)
        found = find_axes(pilots.shape, pilots.dtype, grid, axes)
        check_batch(found.samples)

        def run(span: range) -> Feedback:
            if len(span) == found.samples:
                return encoder.encode(pilots, layout=layout, bits=bits, axes=axes)
            assert found.batch is not None
            part = pilots[(slice(None),) * found.batch + (slice(span.start, span.stop),)]
            return encoder.encode(found.pilots(part, grid), layout=found.layout(layout), bits=bits)

        def join(parts: list[Feedback]) -> Fields:
            return Feedback.assemble(parts, () if found.single else (found.samples,)).fields()

        lane = FEEDBACK_LANE if found.samples > SLICE else None
        return Job(run, found.samples, join, lane, FIRST_STEP)

    example = {"pilots": plane_wave.astype(complex).round(3)}
    return Operation(
        encode, EncodeRequest, FeedbackBody, example, ("pilots",), check_bytes=check_bytes
    )
