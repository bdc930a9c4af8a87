"""Scores bundles and their baselines on a set of channels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from semcsi.data.channels import Channels
from semcsi.data.files import StoredChannels
from semcsi.errors import InputError
from semcsi.evaluation.bundles import methods
from semcsi.evaluation.bundles.trial import Trial
from semcsi.evaluation.results import Result, Row, describe_run
from semcsi.evaluation.scorer import Advance, score
from semcsi.evaluation.standings import Standings
from semcsi.evaluation.truth import ground_truth
from semcsi.feedback.interface import Gnb, Ue
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from semcsi.radio.types import Index

BATCH = 256
TUNING_USERS = 512
"""The most on which a codebook's settings are chosen."""
OF_A_MODEL = {"model_id", "decoder_id", "recipe", "site_specific"}
Models = Mapping[str, tuple[Ue, Gnb]]


def evaluate(models: Models, channels: Channels, snr_db: float, **options: Any) -> list[Row]:
    """The rows of `evaluate_snrs` at one SNR."""
    return evaluate_snrs(models, channels, [snr_db], **options).rows


def evaluate_snrs(
    models: Models,
    channels: Channels,
    snrs_db: Sequence[float],
    *,
    seed: int = 0,
    payloads: bool = False,
    reports: bool = False,
    codebooks: bool = False,
    full_band: bool = False,
    feedback_snrs_db: Sequence[float] = (),
    advance: Advance | None = None,
) -> Result:
    """Score each model beside the beam baselines. Every SNR sees the same noise, scaled.

    Args:
        payloads: also score each payload size.
        reports: also score `paths` reports.
        codebooks: also score the 3GPP-style codebooks.
        full_band: also score the CSI on all subcarriers, if the channels have them.
        feedback_snrs_db: also score the embedding as analog feedback, at these SNRs.
    """
    grids = {half.manifest.grid for halves in models.values() for half in halves}
    if len(grids) != 1:
        raise InputError("the models to compare must share one array and OFDM grid")
    grid = grids.pop()
    gains, ranks = ground_truth(channels, grid)
    if isinstance(channels, StoredChannels):
        full_band &= channels.file.axes.full_band

    def trial(users: Index, snr_db: float, rng: np.random.Generator) -> Trial:
        taken = channels.take(users)
        clean = normalize(taken.pilots(grid))
        return Trial(
            grid=grid,
            snr_db=snr_db,
            noisy=add_noise(clean, snr_db, rng),
            clean=clean,
            gains=gains[users],
            ranks=ranks[users],
            full_band=taken if full_band else None,
        )

    everyone, results = np.arange(len(channels)), []
    for snr_db in snrs_db:
        scored = [
            method
            for name, (ue, gnb) in models.items()
            for method in methods.model_methods(
                name, ue, gnb, payloads=payloads, feedback_snrs_db=feedback_snrs_db, seed=seed
            )
        ]
        if reports:
            scored += methods.report_methods(grid)
        scored += methods.beam_methods(grid, gains, ranks)
        if codebooks:
            some = everyone[:: math.ceil(len(everyone) / TUNING_USERS)]
            scored += methods.codebook_methods(
                trial(some, snr_db, np.random.default_rng([seed, 9]))
            )

        example = trial(everyone[:1], snr_db, np.random.default_rng(seed))
        rng = np.random.default_rng([seed, 8])
        trials = (trial(everyone[n : n + BATCH], snr_db, rng) for n in everyone[::BATCH])
        for scores in score(scored, example, trials, advance):
            scores.labels["snr_db"] = snr_db if math.isfinite(snr_db) else "inf"
            if "nmse" in scores.users:
                scores.labels["nmse_kind"] = "aligned"
            results.append(scores)

    about = describe_run(channels, seed) | {"site": channels.site}
    about["models"] = {
        n: gnb.manifest.model_dump(include=OF_A_MODEL) for n, (_, gnb) in models.items()
    }
    rows = Standings(results, channels.positions, seed).rows()
    return Result(about, rows, [], results, channels.ids)
