"""The `paper` recipe: pilots, angular-delay, semantic; with floats, or 4 bits for each value."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semcsi.evaluation.truth import MAX_RANK
from semcsi.radio.grid import EARLIEST_DELAY, Grid
from semcsi.radio.types import Index
from semcsi_training.algebra import QUADRATURE, Constants, real_matrix
from semcsi_training.feed import Batch
from semcsi_training.loop import Schedule
from semcsi_training.model import Link, Model
from semcsi_training.paper.inputs import angle_transform
from semcsi_training.paper.networks import (
    EMBEDDING_SIZE,
    RECONSTRUCTION_WEIGHT,
    PaperNetwork,
    dense_head,
    fast_math,
)

VALUE_BITS = 4
LEVELS = 1 << VALUE_BITS


def quantise(embedding: Tensor) -> Tensor:
    """Values in [−1, 1] to the index of their even step."""
    return ((embedding + 1) * (LEVELS / 2)).floor().clamp(0, LEVELS - 1).long()


def dequantise(fields: Tensor) -> Tensor:
    return (fields.float() + 0.5) * (2 / LEVELS) - 1


class PaperLink(Link, Constants):
    to_antennas: Tensor
    delays: Tensor
    quadrature: Tensor

    def __init__(
        self, grid: Grid, network: PaperNetwork, rank_head: nn.Module, quantised: bool
    ) -> None:
        super().__init__()
        self.grid, self.network, self.rank_head = grid, network, rank_head
        if quantised:
            self.fields = {f"value_{i}": VALUE_BITS for i in range(network.embedding_size)}
        delays = (np.arange(grid.pilots) / grid.pilots - EARLIEST_DELAY) % 1 + EARLIEST_DELAY
        self.table("to_antennas", real_matrix(angle_transform(grid).conj().T))
        self.table("delays", delays[:, None, None, None])
        self.table("quadrature", QUADRATURE[:, None, :])

    def tables(self) -> dict[str, Tensor]:
        return {"value": dequantise(torch.arange(LEVELS))} if self.fields else {}

    def _embedding(self, message: Tensor) -> Tensor:
        return dequantise(message) if self.fields else message

    def encode(self, pilots: Tensor) -> Tensor:
        embedding: Tensor = self.network.encoder(self.network.view(pilots))
        return quantise(embedding) if self.fields else embedding

    def scores(self, message: Tensor) -> Tensor:
        """Each beam's probability of being the best."""
        return self.network.classify(self._embedding(message)) * float(10 / np.log(10))

    def beam(self, message: Tensor) -> Tensor:
        return self.scores(message).argmax(1)

    def csi(self, message: Tensor, subcarriers: Tensor) -> Tensor:
        grid = self.grid
        image = self.network.decoder(self._embedding(message))
        taps = image.transpose(1, 2).flatten(2) @ self.to_antennas
        taps = taps.reshape(-1, grid.pilots, grid.antennas, 2).transpose(1, 2).flatten(2)
        angle = self.delays * (subcarriers[:, None] * (-2 * np.pi / grid.pilot_spacing))
        result: Tensor = taps @ torch.cos(angle + self.quadrature).flatten(2).flatten(0, 1)
        return result

    def rank_logits(self, message: Tensor) -> Tensor:
        logits: Tensor = self.rank_head(self._embedding(message))
        return logits


class PaperModel(Model):
    recipe = "paper"
    schedule = Schedule()
    payload_timing = "absolute"
    portable = False

    def __init__(self, grid: Grid, embedding_size: int = EMBEDDING_SIZE) -> None:
        super().__init__(grid)
        self.embedding_range = [(-1.0, 1.0)] * embedding_size
        self.network = PaperNetwork(grid, "pilots", "AD", "Semantic", embedding_size)
        self.rank_head = dense_head(embedding_size, MAX_RANK)
        # In a plain dict, so that the weights that they share are saved once.
        self._links: dict[int | None, Link] = {
            bits: PaperLink(grid, self.network, self.rank_head, quantised=bits is not None)
            for bits in (None, VALUE_BITS * embedding_size)
        }

    def links(self) -> dict[int | None, Link]:
        return self._links

    def encoder_parameters(self) -> Iterator[nn.Parameter]:
        return self.network.encoder.parameters()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if not next(self.encoder_parameters()).requires_grad:
            self.network.encoder.eval()  # or its batch statistics would move
        return self

    def prepare(self, beams: Index) -> None:
        self.network.admit(beams)

    def loss(self, batch: Batch) -> Tensor:
        with fast_math(batch):
            image = self.network.view(batch.noisy)
            exact = self.network.encoder(image).float()
            # Every other sample is quantised, so that one gNB half learns to read both forms.
            rounding = (dequantise(quantise(exact)) - exact).detach()
            rounding[::2] = 0
            embedding = exact + rounding
            total = self.network.embedding_loss(embedding, image, batch.beam, RECONSTRUCTION_WEIGHT)
            if self.with_rank:
                total = total + functional.cross_entropy(
                    self.rank_head(embedding.detach()), batch.rank - 1
                )
            return total
