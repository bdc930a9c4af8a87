"""What each half of the link offers, whether it runs in this process or as a service.

`Encoder` is a `Ue`, `Decoder` is a `Gnb`, and `Client` is both. Results have a leading batch axis,
unless the feedback is `single`.
"""

from typing import Any, NamedTuple, Protocol

from semcsi.feedback.manifest import Manifest
from semcsi.feedback.message import Feedback
from semcsi.radio.types import Complex, Index, Real


class Candidates(NamedTuple):
    beams: Index
    """[batch, top_k], best first."""
    scores: Real
    """In dB relative to the best, so 0 and then negative."""


class Ue(Protocol):
    @property
    def manifest(self) -> Manifest: ...

    def encode(
        self,
        pilots: Any,
        *,
        layout: str | None = None,
        bits: int | None = None,
        axes: str | None = None,
    ) -> Feedback: ...


class Gnb(Protocol):
    @property
    def manifest(self) -> Manifest: ...

    def beam(self, feedback: Feedback) -> int | Index: ...

    def candidates(self, feedback: Feedback, top_k: int) -> Candidates: ...

    def precoder(self, feedback: Feedback, *, subbands: bool = False) -> Complex: ...

    def csi(self, feedback: Feedback, *, subcarriers: str = "pilots") -> Complex: ...

    def rank(self, feedback: Feedback) -> int | Index: ...
