"""Scores methods on a set of channels."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from semcsi.data.channels import Channels
from semcsi.errors import InputError
from semcsi.evaluation.intervals import Bootstrap
from semcsi.evaluation.methods import (
    Answer,
    Gnb,
    Trial,
    Ue,
    beam_methods,
    codebook_methods,
    model_methods,
)
from semcsi.evaluation.metrics import (
    aligned_nmse,
    eigenvectors,
    gain_loss_db,
    retimed,
    sgcs,
    spectral_efficiency,
)
from semcsi.evaluation.truth import ground_truth
from semcsi.radio.codebook import codebook
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise, normalize
from semcsi.radio.types import Array, Complex, Index, Real

PAPER_SNRS_DB = (-5.0, 5.0, 10.0, 15.0, 30.0, math.inf)
BATCH = 256
SHARES = ("top1", "top3", "top5", "within_1db", "rank_accuracy")
Row = dict[str, Any]


def evaluate(
    models: Mapping[str, tuple[Ue, Gnb]],
    channels: Channels,
    snr_db: float,
    *,
    seed: int = 0,
    payloads: bool = False,
    codebooks: bool = False,
) -> list[Row]:
    """One row for each model and baseline. Every SNR sees the same noise, scaled.

    Args:
        payloads: also score each payload size.
        codebooks: also score the 3GPP-style codebooks.
    """
    grids = {half.manifest.grid for halves in models.values() for half in halves}
    if len(grids) != 1:
        raise InputError("the models to compare must share one array and OFDM grid")
    grid = grids.pop()
    gains, ranks = ground_truth(channels, grid)

    def trial(users: Index, rng: np.random.Generator) -> tuple[Complex, Trial]:
        clean = normalize(channels.take(users).pilots(grid))
        return clean, Trial(add_noise(clean, snr_db, rng), gains[users])

    methods = [
        m
        for name, (ue, gnb) in models.items()
        for m in model_methods(name, ue, gnb, payloads=payloads)
    ]
    methods += beam_methods(grid, gains, ranks)
    everyone = np.arange(len(channels))
    if codebooks:
        spread = everyone[:: -(-len(everyone) // (2 * BATCH))]
        methods += codebook_methods(grid, trial(spread, np.random.default_rng([seed, 9]))[1])

    rng = np.random.default_rng([seed, 8])
    samples: list[dict[str, list[Array]]] = [defaultdict(list) for _ in methods]
    for users in np.split(everyone, range(BATCH, len(everyone), BATCH)):
        clean, batch = trial(users, rng)
        vectors = eigenvectors(clean)
        for method, collected in zip(methods, samples, strict=True):
            answer = method.answer(batch)
            for name, values in _measure(
                answer, clean, vectors, batch.gains, ranks[users], grid, snr_db
            ):
                collected[name].append(values)

    bootstrap = Bootstrap(channels, seed)
    return [
        {"method": method.name, "feedback": method.feedback, "bits": method.bits}
        | {"snr_db": snr_db if math.isfinite(snr_db) else "inf"}
        | _summarise({name: np.concatenate(parts) for name, parts in collected.items()}, bootstrap)
        for method, collected in zip(methods, samples, strict=True)
    ]


def _measure(
    answer: Answer,
    clean: Complex,
    vectors: Complex,
    gains: Real,
    ranks: Index,
    grid: Grid,
    snr_db: float,
) -> Iterator[tuple[str, Array]]:
    if answer.ranking is not None:
        beam, hits = answer.ranking[:, 0], answer.ranking == gains.argmax(axis=1)[:, None]
        for k in (1, 3, 5):
            yield f"top{k}", hits[:, :k].any(axis=1)
        loss_db = gain_loss_db(gains, beam)
        yield "within_1db", loss_db <= 1
        yield "gain_loss_db", loss_db
        if math.isfinite(snr_db):
            yield "beam_se", spectral_efficiency(clean, codebook(grid)[beam, :, None], snr_db)
    if math.isfinite(snr_db):
        yield "subband_se", spectral_efficiency(clean, answer.vectors, snr_db)
    yield "sgcs", sgcs(vectors, answer.vectors)
    if answer.csi is not None:
        yield (
            "nmse_db",
            aligned_nmse(clean, answer.csi if answer.timed else retimed(clean, answer.csi)),
        )
    if answer.rank is not None:
        yield "rank_accuracy", answer.rank == ranks


def _summarise(samples: dict[str, Array], bootstrap: Bootstrap) -> Row:
    row: Row = {}
    for name, values in samples.items():
        if name == "nmse_db":
            row[name] = bootstrap.mean(values, lambda mean: 10 * np.log10(mean.clip(1e-10)))
        else:
            row[name] = bootstrap.mean(values * (100.0 if name in SHARES else 1.0))
        if name == "gain_loss_db":
            row["gain_loss_p95_db"] = bootstrap.percentile(values, 95)
    return row
