"""The ways of answering that an evaluation compares, all on the same noisy pilots."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from semcsi.evaluation.codebooks import ETypeII, best_etype_ii, type_i, type_i_bits
from semcsi.evaluation.metrics import eigenvectors
from semcsi.feedback.decoder import Candidates
from semcsi.feedback.manifest import Manifest
from semcsi.feedback.message import Feedback
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.grid import Grid
from semcsi.radio.types import Complex, Index, Real

TOP_K = 5
ETYPE_II_BUDGETS = (32, 64, 128, 256)


class Ue(Protocol):
    """An `Encoder` or a `Client`."""

    @property
    def manifest(self) -> Manifest: ...
    def encode(self, pilots: Any, *, bits: int | None = None) -> Feedback: ...


class Gnb(Protocol):
    """A `Decoder` or a `Client`."""

    @property
    def manifest(self) -> Manifest: ...
    def candidates(self, feedback: Feedback, top_k: int) -> Candidates: ...
    def csi(self, feedback: Feedback) -> Complex: ...
    def rank(self, feedback: Feedback) -> Any: ...


@dataclass(frozen=True)
class Trial:
    """A batch of users at one SNR."""

    noisy: Complex
    gains: Real
    """The clean channel's [user, beam]; only the ideal beam may look."""

    @cached_property
    def vectors(self) -> Complex:
        return eigenvectors(self.noisy)


@dataclass(frozen=True)
class Answer:
    """What the gNB ends up with. A method leaves out what it does not give."""

    vectors: Complex
    """Unit precoding directions [user, antenna, subband or 1]."""
    ranking: Index | None = None
    """Beams [user, TOP_K], best first."""
    csi: Complex | None = None
    timed: bool = False
    """Whether `csi` keeps the pilots' timing; otherwise NMSE is aligned in delay."""
    rank: Index | None = None


@dataclass(frozen=True)
class Method:
    name: str
    feedback: str
    bits: int
    answer: Callable[[Trial], Answer]


def model_methods(name: str, ue: Ue, gnb: Gnb, *, payloads: bool) -> Iterator[Method]:
    """The embedding; with `payloads`, also that rounded to 8 bits a value, and each payload."""
    manifest = gnb.manifest
    lowest, highest = np.array(manifest.embedding_range, np.float32).T

    def answer(trial: Trial, bits: int | None = None, rounded: bool = False) -> Answer:
        feedback = ue.encode(trial.noisy, bits=bits)
        if rounded:
            step = (highest - lowest) / 255
            levels = np.rint((feedback.embedding - lowest) / step)
            feedback = replace(feedback, embedding=lowest + step * levels)
        csi = gnb.csi(feedback)
        ranking = gnb.candidates(feedback, TOP_K).beams
        rank = gnb.rank(feedback) if "rank" in manifest.tasks else None
        return Answer(
            eigenvectors(csi), ranking, csi, manifest.timing(feedback) == "absolute", rank
        )

    size = len(lowest)
    yield Method(name, f"{size} floats", 32 * size, answer)
    if payloads:
        yield Method(name, f"{size} bytes", 8 * size, partial(answer, rounded=True))
        yield from (Method(name, "payload", n, partial(answer, bits=n)) for n in manifest.bits)


def beam_methods(grid: Grid, gains: Real, ranks: Index) -> list[Method]:
    """The ideal beam, the sweep, and the commonest answers among the very users being scored."""

    def by(scores: Real) -> Answer:
        ranking = np.argsort(-scores, axis=1, kind="stable")[:, :TOP_K]
        vectors = codebook(grid)[ranking[:, 0], :, None]
        return Answer(vectors, ranking, vectors.repeat(grid.pilots, axis=2))

    def commonest(trial: Trial) -> Answer:
        users = len(trial.noisy)
        return replace(
            by(np.tile(wins, (users, 1))), rank=np.full(users, np.bincount(ranks).argmax())
        )

    wins = np.bincount(gains.argmax(axis=1), minlength=grid.beams).astype(float)
    return [
        Method("ideal beam", "beam", grid.beam_bits, lambda trial: by(trial.gains)),
        Method("sweep", "beam", grid.beam_bits, lambda trial: by(beam_powers(trial.noisy, grid))),
        Method("commonest", "none", 0, commonest),
    ]


def codebook_methods(grid: Grid, example: Trial) -> Iterator[Method]:
    """The codebooks, with the parameters that suit `example` best at each budget."""

    def answer(trial: Trial, compress: ETypeII | Callable[[Complex, Grid], Complex]) -> Answer:
        return Answer(compress(trial.vectors, grid))

    yield Method("Type I-style", "beam", type_i_bits(grid), partial(answer, compress=type_i))
    for budget in ETYPE_II_BUDGETS:
        if best := best_etype_ii(example.vectors, grid, budget):
            setting = f"L={best.beams} M={best.delays} K={best.kept}"
            yield Method("eType II-style", setting, best.bits(grid), partial(answer, compress=best))
