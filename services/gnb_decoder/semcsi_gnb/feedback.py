"""A bundle's feedback in; a beam, a channel or a rank out."""

from collections.abc import Callable

import numpy as np

from semcsi.api.limits import MAX_BATCH, MAX_REPLY_ENTRIES, check_batch
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.message import Feedback
from semcsi.serving import schemas
from semcsi.serving.exchange import Operation
from semcsi.serving.jobs import FEEDBACK_LANE, Fields, Job

# Up to these sizes a job is quicker than handing it to another thread and back.
INLINE_SAMPLES = 16
INLINE_ENTRIES = 2**15  # one sample on all subcarriers


def feedback_operations(
    decoder: Decoder, report_csi: Operation
) -> tuple[Operation, Operation, Operation]:
    manifest, grid, stamp = decoder.manifest, decoder.manifest.grid, decoder.manifest.stamp()
    middle = np.mean(manifest.embedding_range, axis=1).round(1)
    sample = Feedback(manifest.model_id, "3gpp", embedding=middle)
    _warm_up(decoder, sample)

    def beam(request: schemas.BeamRequest) -> Job:
        """Choose the beam

        Takes the UE's reply as it is. The beam is 16·p + q, the same direction in every layout.
        """
        feedback = request.feedback()
        check_batch(samples := len(feedback))

        def run(_: range) -> Fields:
            result = stamp | {"beam": decoder.beam(feedback)}
            if request.top_k is not None:
                result["candidates"], result["scores"] = decoder.candidates(feedback, request.top_k)
            if request.precoder or request.subbands:
                result["precoder"] = decoder.precoder(feedback, subbands=request.subbands)
                result["layout"] = feedback.layout
            return result

        entries = samples * grid.antennas * (grid.pilots if request.subbands else 1)
        return _job(run, samples, samples <= (1 if request.subbands else INLINE_SAMPLES), entries)

    def csi(request: schemas.CsiRequest) -> Job:
        """Reconstruct the channel

        Takes the UE's reply as it is: a bundle's feedback, or a report with `objective` channel.
        With `Accept: application/octet-stream` the answer is little-endian complex64 in C order,
        and `X-Shape` states its shape.
        """
        feedback, tones = request.feedback(), request.subcarriers
        entries = grid.antennas * (grid.subcarriers if tones == "all" else grid.pilots)
        check_batch(samples := len(feedback), min(MAX_BATCH, MAX_REPLY_ENTRIES // entries))
        about = stamp | {"layout": feedback.layout, "timing": manifest.timing(feedback)}
        return _job(
            lambda _: about | {"csi": decoder.csi(feedback, subcarriers=tones)},
            samples,
            inline=samples * entries <= INLINE_ENTRIES,
            entries=samples * entries,
        )

    def rank(request: schemas.FeedbackBody) -> Job:
        """Estimate the spatial rank

        The number of eigenmodes that hold 90% of the wideband spatial covariance, at most 4. It is
        not NR's rank indicator: a single-antenna UE still receives one layer.
        """
        feedback = request.feedback()
        check_batch(samples := len(feedback))
        inline = samples <= INLINE_SAMPLES
        return _job(lambda _: stamp | {"rank": decoder.rank(feedback)}, samples, inline)

    example = sample.fields()
    return (
        Operation(beam, schemas.BeamRequest, schemas.BeamReply, example, bulk="precoder"),
        Operation(
            csi, schemas.CsiRequest, schemas.CsiReply, example, bulk="csi", for_reports=report_csi
        ),
        Operation(rank, schemas.FeedbackBody, schemas.RankReply, example),
    )


def _job(run: Callable[[range], Fields], samples: int, inline: bool, entries: int = 0) -> Job:
    """In one step: a whole batch is decoded in about the time that a step of reports takes."""
    return Job(run, samples, lane=None if inline else FEEDBACK_LANE, entries=entries)


def _warm_up(decoder: Decoder, example: Feedback) -> None:
    """Load, check and run every graph."""
    manifest = decoder.manifest
    payloads = [
        Feedback(example.model_id, "3gpp", payload="0" * -(-bits // 4), bits=bits)
        for bits in manifest.bits
    ]
    for feedback in (*payloads, example):
        decoder.candidates(feedback, 1)
        decoder.csi(feedback)
        if "rank" in manifest.tasks:
            decoder.rank(feedback)
