"""The gNB's half, in process."""

import numpy as np

from semcsi.errors import InputError, ModelMismatchError
from semcsi.feedback.analog import EmbeddingRange
from semcsi.feedback.bundle import Bundle, BundleSource, shipped_name
from semcsi.feedback.encoder import SLICE
from semcsi.feedback.interface import Candidates
from semcsi.feedback.manifest import graph_file
from semcsi.feedback.message import POWER_LIMIT_DB, Feedback
from semcsi.radio.codebook import codebook
from semcsi.radio.grid import PILOTS_PER_SUBBAND, Grid
from semcsi.radio.layout import check_layout
from semcsi.radio.panel import Panel
from semcsi.radio.subbands import eigenmodes
from semcsi.radio.types import Array, Complex, Index, from_pairs


def select_subcarriers(grid: Grid, subcarriers: str) -> Index:
    if subcarriers not in ("pilots", "all"):
        raise InputError(f"subcarriers is {subcarriers!r:.40}; it must be pilots or all")
    return grid.all_subcarriers if subcarriers == "all" else grid.pilot_subcarriers


def _checked(feedback: Feedback) -> Feedback:
    if not isinstance(feedback, Feedback):
        remedy = (
            "make one from a service's reply with semcsi.Feedback(**reply)"
            if isinstance(feedback, dict)
            else "pass what `encode` returned, or semcsi.Feedback(model_id, layout, embedding=...)"
        )
        raise InputError(
            f"the decoder takes a semcsi.Feedback, which names its model, and got "
            f"{type(feedback).__name__}; {remedy}"
        )
    return feedback


class Decoder:
    """Turns feedback into a beam, a precoder, a channel or a rank. Safe to share between threads.

    Results have a leading batch axis, unless the feedback is `single`.

    Args:
        model: `default`, `paper`, or a bundle's folder.
    """

    def __init__(self, model: BundleSource = "default") -> None:
        self.bundle = Bundle.open(model)
        self.manifest = self.bundle.manifest
        self._panel = Panel.of(self.manifest.grid)
        self._range = EmbeddingRange(self.manifest.embedding_range, self.manifest.periods())
        self.bundle.graph(graph_file("beam", None))

    def beam(self, feedback: Feedback) -> int | Index:
        """The codebook index: an int, or an array [batch]."""
        beams = self._run("beam", feedback)
        return int(beams[0]) if feedback.single else beams

    def candidates(self, feedback: Feedback, top_k: int) -> Candidates:
        """The `top_k` best beams. The first is always `beam`."""
        if not 1 <= top_k <= self.manifest.grid.beams:
            raise InputError(f"top_k must be from 1 to {self.manifest.grid.beams}")
        scores, best = self._run("scores", feedback), self._run("beam", feedback)[:, None]
        scores = (scores - np.take_along_axis(scores, best, 1)).clip(max=0)
        # The UE measured the best beam, whereas the scores come from what little it sent.
        ranking = -scores
        np.put_along_axis(ranking, best, -1, 1)
        beams = np.ascontiguousarray(ranking.argsort(kind="stable")[:, :top_k])
        scores = np.take_along_axis(scores, beams, 1)
        return Candidates(beams[0], scores[0]) if feedback.single else Candidates(beams, scores)

    def precoder(self, feedback: Feedback, *, subbands: bool = False) -> Complex:
        """conj(a) of the beam, [batch, antenna] of unit norm: the UE receives `h @ precoder`.

        Args:
            subbands: give [batch, antenna, subband] instead, the conjugate of each subband's
                dominant eigenvector in the CSI. These are the precoders whose SGCS we report.
        """
        grid, layout = self.manifest.grid, check_layout(_checked(feedback).layout)
        if subbands:
            tones = grid.pilot_subcarriers.astype(np.float32)
            channel = from_pairs(self._run("csi", feedback, subcarriers=tones))
            weights = eigenmodes(channel[:, None], PILOTS_PER_SUBBAND, 1)[0][..., 0].swapaxes(1, 2)
        else:
            weights = codebook(grid)[self._run("beam", feedback)].conj()
        weights = np.ascontiguousarray(self._panel.to_layout(weights, layout, 1))
        return weights[0] if feedback.single else weights

    def csi(self, feedback: Feedback, *, subcarriers: str = "pilots") -> Complex:
        """The channel [batch, antenna, subcarrier] up to a common phase, at `power_db` or else 1.

        Args:
            subcarriers: `pilots` or `all`.
        """
        grid, layout = self.manifest.grid, check_layout(_checked(feedback).layout)
        tones = select_subcarriers(grid, subcarriers).astype(np.float32)
        power_db = np.reshape(0.0 if feedback.power_db is None else feedback.power_db, (-1, 1, 1))
        pairs = self._run("csi", feedback, subcarriers=tones)
        # Through float32, as the encoder made it, so that a trip through JSON changes nothing.
        level_db = power_db[..., None].astype(np.float32).astype(np.float64)
        pairs *= (10 ** (level_db / 20)).astype(np.float32)
        channel = self._panel.to_layout(from_pairs(pairs), layout, 1)
        return channel[0] if feedback.single else channel

    def rank(self, feedback: Feedback) -> int | Index:
        """Eigenmodes that hold 90% of the wideband covariance, 1 to 4: an int or [batch].

        It describes the channel of one UE antenna, and is not NR's rank indicator.
        """
        self.manifest.check_task("rank")
        ranks = self._run("rank", feedback)
        return int(ranks[0]) if feedback.single else ranks

    def _run(self, role: str, feedback: Feedback, **extra: Array) -> Array:
        if _checked(feedback).model_id != self.manifest.model_id:
            raise self._mismatch(feedback.model_id)
        power_db = feedback.power_db
        furthest = (
            np.abs(power_db).max() if isinstance(power_db, np.ndarray) else abs(power_db or 0)
        )
        if not furthest <= POWER_LIMIT_DB:
            raise InputError(f"power_db must be a number within ±{POWER_LIMIT_DB}")
        message: Array
        if feedback.embedding is not None:
            bits, name, message = None, "embedding", self._range.restore(feedback.embedding)
        else:
            name, (bits, message) = "fields", self._fields(feedback)
        graph = self.bundle.graph(graph_file(role, bits))
        size = SLICE if role in ("csi", "scores") else 64 * SLICE
        first = graph({name: message[:size], **extra})[0]
        if len(message) <= size:
            return first
        results = np.empty((len(message), *first.shape[1:]), first.dtype)
        results[:size] = first
        for i in range(size, len(message), size):
            results[i : i + size] = graph({name: message[i : i + size], **extra})[0]
        return results

    def _fields(self, feedback: Feedback) -> tuple[int, Index]:
        payloads = (
            [feedback.payload] if isinstance(feedback.payload, str) else feedback.payload or []
        )
        self.manifest.check_bits(feedback.bits)
        formats, digits = self.bundle.formats, len(payloads[0])
        bits = feedback.bits or next((n for n in formats if formats[n].digits == digits), None)
        if bits is None:
            raise InputError(
                f"the payload has {4 * digits} bits; this model offers {self.manifest.bits}"
            )
        fields = formats[bits].unpack(payloads)
        # Where the number of beams is no power of two, the field can name one too many.
        if (
            self.manifest.payload_fields[bits][0][0] == "beam"
            and fields[:, 0].max() >= self.manifest.grid.beams
        ):
            raise InputError(
                f"a payload names a beam beyond the {self.manifest.grid.beams} of this model"
            )
        return bits, fields

    def _mismatch(self, model_id: str) -> ModelMismatchError:
        name = shipped_name(model_id)
        remedy = f"that is the shipped `--model {name}`" if name else "use the bundle that made it"
        return ModelMismatchError(
            f"the feedback is from model {model_id!r:.40}, but this decoder reads "
            f"{self.manifest.model_id!r}; {remedy}"
        )
