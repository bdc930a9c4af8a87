"""What a recipe trains, and what export turns into graphs."""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor, nn
from torch.nn import functional

from semcsi.data.channels import Channels
from semcsi.feedback.manifest import Timing
from semcsi.radio.grid import Grid
from semcsi.radio.types import Index
from semcsi_training.feed import Batch
from semcsi_training.loop import Schedule


class Link(nn.Module):
    """One kind of message, the UE's way to make it and the gNB's ways to read it.

    A message is an embedding [batch, value], or a payload's integer fields [batch, field].
    """

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, int] = {}
        """A payload's fields in order, and the bits of each. Empty for the embedding."""

    def tables(self) -> dict[str, Tensor]:
        """What a payload's fields index, for those who decode it elsewhere."""
        return {}

    def encode(self, pilots: Tensor) -> Tensor:
        """From pilots of unit power [batch, antenna, pilot · 2]."""
        raise NotImplementedError

    def beam(self, message: Tensor) -> Tensor:
        """[batch]."""
        raise NotImplementedError

    def scores(self, message: Tensor) -> Tensor:
        """[batch, beam] in dB, up to a common offset."""
        raise NotImplementedError

    def csi(self, message: Tensor, subcarriers: Tensor) -> Tensor:
        """[batch, antenna, subcarrier · 2], at any scale."""
        raise NotImplementedError

    def rank_logits(self, message: Tensor) -> Tensor:
        """[batch, rank − 1]."""
        raise NotImplementedError

    def rank_loss(self, message: Tensor, batch: Batch) -> Tensor:
        return functional.cross_entropy(self.rank_logits(message.detach()), batch.rank - 1)


class Model(nn.Module):
    """A recipe's networks."""

    recipe: ClassVar[str]
    schedule: ClassVar[Schedule]
    payload_timing: ClassVar[Timing]
    portable: ClassVar[bool]
    """Whether it can be trained to hold at any site."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        self.with_rank = False
        self.embedding_range: list[tuple[float, float]] = []

    def links(self) -> dict[int | None, Link]:
        """By payload size in bits; None is the embedding."""
        raise NotImplementedError

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        """All that gives the feedback its meaning."""
        raise NotImplementedError

    def freeze_encoder(self) -> None:
        for parameter in self.encoder_parameters():
            parameter.requires_grad = False

    def prepare(self, beams: Index) -> None:
        """See the best beams of the training users, before training."""

    def finish(self, users: Channels) -> None:
        """Do what gradients cannot, with the training users, after both halves have trained."""

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError
