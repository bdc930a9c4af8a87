"""What `semcsi train` trains: ours, and anyone's."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from semcsi.data.channels import Channels
from semcsi.evaluation.truth import MAX_RANK
from semcsi.feedback.manifest import Timing
from semcsi.radio.grid import Grid
from semcsi_training.algebra import Interleaved, real_matrix, unit_power
from semcsi_training.augment import anywhere
from semcsi_training.feed import Batch, Feed
from semcsi_training.links import Link, TapResponse, dense_head
from semcsi_training.loop import Schedule
from semcsi_training.losses import aligned_error
from semcsi_training.paths.survey import Survey, Surveyor

# The range of a plain embedding is what the training users gave, and this share more on each side.
RANGE_MARGIN = 0.25


class Recipe(nn.Module):
    """An encoder and a decoder, and how to train them.

    A subclass sets two modules in `__init__(self, grid, embedding_size)`:

    - `self.encoder`, from pilots [batch, antenna, pilot, 2] of unit mean power to
      [batch, embedding_size]; the last axis is (real, imaginary);
    - `self.decoder`, from that back to [batch, antenna, pilot, 2], at any scale and phase.

    The beams, the other subcarriers and the rank follow from those. `loss`, `schedule` and
    `portable` may be replaced too.
    """

    schedule: ClassVar[Schedule] = Schedule()
    portable: ClassVar[bool] = False
    """Whether to train on shifted and random channels, so that the model holds at any site."""
    payload_timing: ClassVar[Timing] = "absolute"
    encoder: nn.Module
    decoder: nn.Module

    def __init__(self, grid: Grid, embedding_size: int) -> None:
        super().__init__()
        self.grid, self.embedding_size = grid, embedding_size
        self.surveyor = Surveyor(grid)

    def loss(self, batch: Batch) -> Tensor:
        """The NMSE from `batch.noisy` to `batch.clean`, after the best complex factor."""
        pilots = unit_power(batch.noisy)[0].reshape(batch.noisy.shape)
        rebuilt = self.decoder(self.encoder(pilots))
        return aligned_error(rebuilt.flatten(2), batch.clean.flatten(2))

    # The rest is for recipes that have payloads, or heads of their own.

    @property
    def links(self) -> Mapping[int | None, Link]:
        """By payload size in bits; None is the embedding."""
        return {None: self._plain}

    @cached_property
    def _plain(self) -> PlainLink:
        """Made late, since a subclass sets its modules after our `__init__`."""
        link = PlainLink(self)
        # Only the link's own parts are registered, so that the two halves are saved once.
        self.plain_parts = nn.ModuleList([link.limits, link.rank_head])
        return link

    @property
    def embedding_range(self) -> list[tuple[float, float]]:
        return [(lowest, highest) for lowest, highest in self._plain.limits.values.T.tolist()]

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        """All that gives the feedback its meaning."""
        return self.encoder.parameters()

    def freeze_encoder(self, payload_fields: Mapping[int, Sequence[tuple[str, int]]]) -> None:
        """Keep the meaning of a bundle's feedback. Its weights are loaded after this."""
        for parameter in self.encoder_parameters():
            parameter.requires_grad = False

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            own = list(module.parameters())
            if own and not any(parameter.requires_grad for parameter in own):
                module.eval()  # or a frozen part's batch statistics would move
        return self

    def prepare(self, feed: Feed) -> None:
        """See the training users, before training."""

    def finish(self, users: Channels, *, trained: bool) -> None:
        """Do what gradients cannot, with the training users. With no epochs, not `trained`."""
        sources = anywhere(users, 0, self.grid) if self.portable else [users]
        self._plain.measure_range(Feed(sources, self.grid, self.grid.pilot_subcarriers))


class Limits(nn.Module):
    """The range of an embedding. It is clipped to it, so the gNB can tell what is no embedding."""

    values: Tensor
    """[lowest or highest, value]."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("values", torch.tensor([[-1.0], [1.0]]).repeat(1, size))


class PlainLink(Link):
    """The embedding of a recipe's `encoder` and `decoder`."""

    to_taps: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe.grid)
        self.encoder, self.decoder = recipe.encoder, recipe.decoder
        self.response = TapResponse(self.grid)
        self.rank_head = dense_head(recipe.embedding_size, MAX_RANK)
        self.table("to_taps", real_matrix(np.fft.ifft(np.eye(self.grid.pilots))))
        self.limits = Limits(recipe.embedding_size)

    def _unclipped(self, pilots: Interleaved) -> Tensor:
        embedding: Tensor = self.encoder(torch.unflatten(pilots, 2, (-1, 2)))
        return embedding

    @torch.no_grad()
    def measure_range(self, feed: Feed) -> None:
        batches = feed.batches(np.random.default_rng(0))
        values = torch.cat([self._unclipped(unit_power(batch.noisy)[0]) for batch in batches])
        lowest, highest = values.aminmax(dim=0)
        margin = (RANGE_MARGIN * (highest - lowest)).clamp(min=1e-3)
        self.limits.values = torch.stack([lowest - margin, highest + margin])

    def encode(self, survey: Survey) -> Tensor:
        lowest, highest = self.limits.values
        return self._unclipped(survey.pilots).maximum(lowest).minimum(highest)

    def scores(self, message: Tensor) -> Tensor:
        return self.beam_scores(self.decoder(message).flatten(2))

    def csi(self, message: Tensor, subcarriers: Tensor) -> Interleaved:
        return self.response.forward(self.decoder(message).flatten(2) @ self.to_taps, subcarriers)

    def rank_features(self, message: Tensor) -> Tensor:
        lowest, highest = self.limits.values
        centred: Tensor = (2 * message - lowest - highest) / (highest - lowest)
        return centred
