"""The ways of answering that an evaluation compares, all on the same noisy pilots."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from semcsi.evaluation.bundles.codebooks import ETypeIIStyle, best_etype_ii, type_i, type_i_bits
from semcsi.evaluation.bundles.trial import Answer, Trial
from semcsi.evaluation.metrics import eigenvectors, sgcs
from semcsi.evaluation.results import Row
from semcsi.evaluation.scorer import Method
from semcsi.feedback.interface import Gnb, Ue
from semcsi.feedback.message import Feedback
from semcsi.radio.axes import MAX_PORTS
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.grid import PILOTS_PER_SUBBAND, Grid
from semcsi.radio.types import Complex, Index, Real
from semcsi.reports.config import MAX_SUBBANDS, ReportConfig
from semcsi.reports.gnb import csi, precoders
from semcsi.reports.message import Report
from semcsi.reports.ue import predict, report

TOP_K = 5
BUDGETS = (32, 64, 128, 256)
"""Of eType II-style, and of the precoders of `paths`."""
CHANNEL_BUDGETS = (128, 256)
BASELINES = ("ideal beam", "sweep", "commonest", "Type I-style", "eType II-style", "paths")

noisy_pilots = attrgetter("noisy")


def denoised_pilots(trial: Trial) -> Complex:
    """As for a report, within a report's limits. A model removes noise too, by fitting paths."""
    config = report_config(trial.grid)
    if config is None:
        return trial.noisy
    variance = 10 ** (-trial.snr_db / 10)
    return predict(trial.noisy[:, None], config, estimate_noise=variance, workers=1)[:, 0]


def report_config(grid: Grid) -> ReportConfig | None:
    """The grid as a report sees it: one polarisation, and a tone for each pilot."""
    if grid.antennas > MAX_PORTS or grid.subbands > MAX_SUBBANDS:
        return None
    array = {"columns": grid.columns, "rows": grid.rows, "polarisations": 1, "layout": "3gpp"}
    return ReportConfig(**array, tones=grid.pilots, subband=PILOTS_PER_SUBBAND)


def _labels(method: str, feedback: str, bits: int | None, series: str = "") -> Row:
    """`bits` is None for analog feedback, and `series` names the row alike at every SNR."""
    return {"method": method, "feedback": feedback, "bits": bits, "series": series or method}


def model_methods(
    name: str, ue: Ue, gnb: Gnb, *, payloads: bool, feedback_snrs_db: Sequence[float], seed: int
) -> Iterator[Method]:
    """The embedding, and that with noise at each of `feedback_snrs_db`. With `payloads`, also the
    embedding rounded to 8 bits a value, and each payload.
    """
    manifest = gnb.manifest
    lowest, highest = np.array(manifest.embedding_range, np.float32).T
    size, width = len(lowest), highest - lowest

    def send_bytes(pilots: Complex) -> Feedback:
        feedback, step = ue.encode(pilots), width / 255
        levels = np.rint((feedback.embedding - lowest) / step)
        return replace(feedback, embedding=lowest + step * levels)

    def send_analog(pilots: Complex, snr_db: float, rng: np.random.Generator) -> Feedback:
        """The signal's power is that of a value spread evenly over its range, width² / 12."""
        feedback = ue.encode(pilots)
        noise = rng.standard_normal((len(feedback), size), np.float32) * 10 ** (-snr_db / 20)
        return replace(feedback, embedding=feedback.embedding + noise * width / 12**0.5)

    def receive(feedback: Feedback) -> Answer:
        channel = gnb.csi(feedback)
        return Answer(
            vectors=eigenvectors(channel),
            ranking=gnb.candidates(feedback, TOP_K).beams,
            csi=channel,
            full_csi=lambda users: gnb.csi(feedback[users], subcarriers="all"),
            timed=manifest.timing(feedback) == "absolute",
            rank=np.asarray(gnb.rank(feedback)) if "rank" in manifest.tasks else None,
        )

    def method(feedback: str, bits: int | None, send: Callable[[Complex], Feedback]) -> Method:
        series = f"{name}, {bits} bits" if feedback == "payload" else f"{name}, {feedback}"
        return Method(_labels(name, feedback, bits, series), noisy_pilots, send, receive)

    yield method(f"{size} floats", 32 * size, ue.encode)
    for snr_db in feedback_snrs_db:
        analog = partial(send_analog, snr_db=snr_db, rng=np.random.default_rng([seed, 10]))
        yield method(f"analog, {snr_db:g} dB", None, analog)
    if payloads:
        yield method(f"{size} bytes", 8 * size, send_bytes)
        yield from (method("payload", n, partial(ue.encode, bits=n)) for n in manifest.bits)


def report_methods(grid: Grid) -> Iterator[Method]:
    """`paths` reports of the precoders and of the channel, if the grid is within their limits."""
    base = report_config(grid)
    if base is None:
        return

    def send(pilots: Complex, config: ReportConfig) -> Report:
        return report(pilots[:, None], config, workers=1)

    def receive(sent: Report) -> Answer:
        if sent.config.objective == "channel":
            channel = csi(sent, workers=1)[:, 0]
            return Answer(eigenvectors(channel), csi=channel, timed=True)
        # A precoder is the conjugate of the direction that it sends along.
        return Answer(precoders(sent, workers=1)[..., 0].conj().swapaxes(1, 2))

    kinds = ("precoders", "sgcs", BUDGETS), ("channel", "channel", CHANNEL_BUDGETS)
    for feedback, objective, budgets in kinds:
        for bits in budgets:
            config = base.replace(scheme="paths", objective=objective, bits=bits)
            labels = _labels("paths", feedback, bits, f"paths, {feedback}, {bits} bits")
            yield Method(labels, denoised_pilots, partial(send, config=config), receive)


def beam_methods(grid: Grid, gains: Real, ranks: Index) -> Iterator[Method]:
    """The ideal beam, the sweep, and the commonest answers among the very users being scored."""
    wins = np.bincount(gains.argmax(axis=1), minlength=grid.beams).astype(float)

    def best(powers: Real) -> Index:
        return np.argsort(-powers, axis=1, kind="stable")[:, :TOP_K]

    def sweep(pilots: Complex) -> Index:
        return best(beam_powers(pilots, grid))

    def receive(ranking: Index) -> Answer:
        vectors = codebook(grid)[ranking[:, 0], :, None]
        return Answer(vectors, ranking, vectors.repeat(grid.pilots, axis=2))

    def commonest(users: int) -> Answer:
        rank = np.full(users, np.bincount(ranks).argmax())
        return replace(receive(best(np.tile(wins, (users, 1)))), rank=rank)

    yield Method(_labels("ideal beam", "beam", grid.beam_bits), attrgetter("gains"), best, receive)
    yield Method(_labels("sweep", "beam", grid.beam_bits), noisy_pilots, sweep, receive)
    yield Method(_labels("commonest", "none", 0), noisy_pilots, len, commonest)


def codebook_methods(example: Trial) -> Iterator[Method]:
    """The codebooks. At each budget, eType II takes the setting that brings the noisy `example`
    closest to its clean pilots, with or without denoising.
    """
    grid = example.grid

    def send(pilots: Complex, compress: Callable[[Complex, Grid], Complex]) -> Complex:
        return compress(eigenvectors(pilots), grid)

    labels = _labels("Type I-style", "beam", type_i_bits(grid))
    yield Method(labels, noisy_pilots, partial(send, compress=type_i), Answer)

    name, true = "eType II-style", eigenvectors(example.clean)
    seen = {False: eigenvectors(example.noisy), True: eigenvectors(denoised_pilots(example))}
    # A larger budget may also take a smaller one's setting, as it does under strong noise.
    scores: dict[tuple[ETypeIIStyle, bool], float] = {}
    for budget in BUDGETS:
        if found := best_etype_ii(seen[True], grid, budget, true):
            for denoised, vectors in seen.items():
                scores[found, denoised] = float(sgcs(true, found(vectors, grid)).mean())
            best, denoised = max(scores, key=scores.__getitem__)
            setting = f"L={best.beams} M={best.delays} K={best.kept}" + " denoised" * denoised
            labels = _labels(name, setting, best.bits(grid), f"{name}, ≤ {budget} bits")
            prepare = denoised_pilots if denoised else noisy_pilots
            yield Method(labels, prepare, partial(send, compress=best), Answer, is_baseline=True)
